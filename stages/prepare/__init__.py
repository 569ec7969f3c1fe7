"""What a job does to clips beside augmenting them: classes, tiles, resizing, balance and filters."""

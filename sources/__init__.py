"""Input: finding it, and reading each kind of it as clips."""

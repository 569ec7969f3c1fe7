"""From a job file's `steps` or `recipe` to an imgaug augmenter."""

"""Output: each format, and how a dataset is published."""

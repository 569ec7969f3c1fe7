"""Reading a dataset, and augmenting it, inside a trainer."""

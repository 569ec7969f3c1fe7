"""Video files as input. PyAV is imported only when one is opened."""

"""The sections of a job file, one to a file."""

"""Annotation formats, one to a file."""

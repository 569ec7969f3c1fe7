"""Annotation formats. A new one is a file in this folder with a subclass of `reader.Reader`."""

"""Folders of images: finding their labels, and pairing the two."""

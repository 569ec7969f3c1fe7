"""Annotation files: the interface and the parsing that all formats share. The formats themselves are in `formats`."""

"""Sequences of frames: their keys, which frames to keep, and cutting them into windows."""

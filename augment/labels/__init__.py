"""Moves boxes, masks and keypoints as their pixels moved."""

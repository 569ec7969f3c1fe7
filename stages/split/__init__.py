"""Divides clips into splits: first into groups that must stay together, and then the groups by their shares."""

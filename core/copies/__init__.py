"""Tells from their pixels which pictures are copies of one another."""

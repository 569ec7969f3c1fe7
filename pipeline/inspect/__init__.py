"""`augbeam inspect`: what is in an input."""

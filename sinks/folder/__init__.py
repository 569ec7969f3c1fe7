"""What the formats that write each image to a file of its own have in common."""

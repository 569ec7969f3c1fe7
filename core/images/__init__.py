"""Pictures and masks, and their encodings."""

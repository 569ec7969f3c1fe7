"""TFRecord framing, Examples, and the codec between their features and frames."""

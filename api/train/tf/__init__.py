"""The same for tf.data."""

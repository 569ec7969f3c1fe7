"""The multi-core runner for one machine."""

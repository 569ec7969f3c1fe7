"""The model of a frame, and what every other folder shares: counts, the manifest, settings and errors."""

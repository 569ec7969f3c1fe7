"""report.html, and the parts that the preview's page shares with it."""

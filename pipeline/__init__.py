"""One job: its file, the checks before launch, and its graph."""

"""The plain function behind each transform. Nothing here imports Beam."""

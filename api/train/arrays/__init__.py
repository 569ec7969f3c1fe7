"""Reading a dataset by index, as NumPy arrays. Nothing here imports TensorFlow, Beam or PyTorch."""

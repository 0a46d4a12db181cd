"""Search kernels on NumPy arrays."""

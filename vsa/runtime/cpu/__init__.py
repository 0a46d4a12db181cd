"""What Numba kernels are written with. Nothing imports it until a kernel is needed."""

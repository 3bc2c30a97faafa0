"""The CPU back end: Numba kernels on explicit vectors."""

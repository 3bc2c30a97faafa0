"""The CUDA back end: fused kernels, compiled by CuPy for the shapes at hand."""

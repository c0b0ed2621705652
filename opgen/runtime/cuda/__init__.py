"""The CUDA back end: kernels compiled by numba-cuda, and launched through cuda.core."""

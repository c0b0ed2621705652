"""The CPU back end: SIMD kernels for NumPy arrays, on a pool of threads."""

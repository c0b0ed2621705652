"""The native code between a Python call and its kernels.

Numba's dispatcher takes longer than a small kernel, and its threading layers either abort under
two calling threads or die after a fork. So these functions, which Numba compiles, do the work of
both. Every argument is an integer, and most are the addresses of what `tables` describes.
"""

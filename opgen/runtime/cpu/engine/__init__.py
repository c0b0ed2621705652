"""The native code between a Python call and its kernels.

Numba's dispatcher takes longer than a small kernel, and its threading layers either abort under two
calling threads or die after a fork. These functions, which Numba compiles, replace both. Every
argument is an integer, and most are the addresses of the arrays that `tables` describes.
"""

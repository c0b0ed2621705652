"""The compiler that both devices share: formulas to LLVM instructions, inside Numba kernels.

Only `cache` and `variant` are imported when every kernel is already on disk.
"""

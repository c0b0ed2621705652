"""The compiler that both devices share: formulas to LLVM instructions, inside Numba kernels.

Only `cache`, `source`, `undisturbed` and `variant` are imported when every kernel is on disk.
"""

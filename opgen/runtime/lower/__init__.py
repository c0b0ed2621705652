"""Turns primitives into LLVM instructions, for both devices.

When every kernel is already on disk, only `access` and `cache` are imported.
"""

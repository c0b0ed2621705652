"""Writes the LLVM instructions of a kernel, from its graph and its variant."""

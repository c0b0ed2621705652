"""Emits the LLVM instructions of a CPU kernel's loops. A call imports this only on a cache miss."""

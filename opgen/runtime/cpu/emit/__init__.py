"""The LLVM instructions of a CPU kernel's loops. Only a cache miss imports these."""

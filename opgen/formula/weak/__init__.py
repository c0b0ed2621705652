"""Keeps weak integers from wrapping: Python integers, attributes, `m.index()` and `m.size()`.

A kernel compares them exactly (see `opgen.runtime.lower.weak`), but it cannot raise an error. So
the host works out the range of each weak integer before the kernel runs, and refuses a call in
which one would be converted to a dtype that cannot hold it.
"""

"""A bounded pool of large output buffers.

The system hands out large blocks as fresh pages, and faulting those in takes longer than a simple
kernel does. A result from the pool is a view of one of its blocks, which is free again once
nothing else refers to it.
"""

import os
import sys
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.runtime.cpu.frame import PAGE_BYTES

# Below this size, malloc recycles memory itself.
LEAST_BYTES = 8 << 20
_DEFAULT_MEGABYTES = 256
# A large array from malloc starts 16 bytes into a page. If a result started a little later in its
# own page, each of a kernel's loads would wait for the store before it.
_ALIGNMENT = PAGE_BYTES


def _limit() -> int:
    text = os.getenv("OPGEN_POOL_MB", "").strip() or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise ValueError(f"OPGEN_POOL_MB must be a whole number, not {text!r}")
    return int(text) << 20


def _references(blocks: list[NDArray[Any]], position: int) -> int:
    return sys.getrefcount(blocks[position])


_UNUSED = _references([np.empty(0)], 0)
# The least recently used block is first. Blocks in use count toward the limit, as any may go idle.
_blocks: list[NDArray[np.uint8]] = []
_lock = threading.Lock()


def empty(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> NDArray[Any]:
    """Returns an uninitialised array of `size` bytes, from the pool if possible."""
    limit = _limit()
    if size > limit or not _lock.acquire(blocking=False):
        return np.empty(shape, dtype)
    try:
        block = _take(size + _ALIGNMENT)
        _blocks.append(block)
        while sum(kept.size - _ALIGNMENT for kept in _blocks) > limit:
            del _blocks[0]
        return np.ndarray(shape, dtype, block, -block.ctypes.data % _ALIGNMENT)
    finally:
        _lock.release()


def _take(size: int) -> NDArray[np.uint8]:
    for position in reversed(range(len(_blocks))):
        # A much larger block would stay alive for as long as a small result does.
        fits = size <= _blocks[position].size <= size + size // 8
        if fits and _references(_blocks, position) == _UNUSED:
            return _blocks.pop(position)
    return np.empty(size, np.uint8)

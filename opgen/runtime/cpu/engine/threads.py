"""The state of the thread pool, and its size."""

import ctypes
import operator
import os

import numpy as np

from opgen.runtime.cpu.engine import tables
from opgen.runtime.cpu.engine.cores import usable_cores

_MOST_THREADS = 1024
_CACHE_LINE_WORDS = 8


def _allocate() -> np.ndarray[tuple[int], np.dtype[np.int64]]:
    size = tables.POOL_HEADER + _MOST_THREADS * tables.SEAT
    words = np.zeros(size + _CACHE_LINE_WORDS, np.int64)
    # Workers watch this array until the process ends, so it is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(words))
    return words[-words.ctypes.data // 8 % _CACHE_LINE_WORDS :][:size]


POOL = _allocate()
_is_wanted = False


def get_num_threads() -> int:
    """Returns the most threads that a CPU kernel runs on."""
    if not POOL[tables.THREADS]:
        POOL[tables.THREADS] = _default()
    return int(POOL[tables.THREADS])


def set_num_threads(count: int) -> None:
    """Sets the most threads that a CPU kernel runs on, for every generated package."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"set_num_threads: count must be an integer, not {count!r}")
    if count < 1:
        raise ValueError(f"set_num_threads: count must be at least 1, not {count}")
    POOL[tables.THREADS] = min(operator.index(count), _MOST_THREADS)
    if _is_wanted:
        prepare()


def _default() -> int:
    text = os.getenv("OPGEN_NUM_THREADS", "").strip()
    if not text:
        return min(usable_cores(), _MOST_THREADS)
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"OPGEN_NUM_THREADS must be a whole number from 1 up, not {text!r}")
    return min(int(text), _MOST_THREADS)


def prepare() -> None:
    """Notes that a launch has several tasks, and loads the pool's code if threads are allowed."""
    global _is_wanted
    _is_wanted = True
    if get_num_threads() > 1 and not POOL[tables.SHARE]:
        from opgen.runtime.cpu.engine.native import engine_function

        POOL[tables.WORK] = engine_function("pool", "work")
        POOL[tables.WORKER] = engine_function("pool", "worker")
        POOL[tables.SHARE] = engine_function("pool", "share")


def _forget_workers() -> None:
    """Resets the pool in a forked child, which has no workers until its first large call."""
    POOL[[tables.STARTED, tables.BUSY, tables.OPEN, tables.ACTIVE]] = 0
    POOL[tables.POOL_HEADER :] = 0


os.register_at_fork(after_in_child=_forget_workers)

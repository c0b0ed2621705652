"""Shields imports and compilation from interrupts, and from the caller's floating-point mode."""

import ctypes
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType

# Larger than the fenv_t of any supported system.
_MODE_BYTES = 64
# Neither LLVM's context nor the import of a compiler may be entered by two threads, or be forked
# half way.
LOCK = threading.RLock()
os.register_at_fork(before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release)


@contextmanager
def signals_held() -> Iterator[None]:
    """Runs Python's signal handlers after its body, and not within it.

    A handler may raise, as Ctrl-C's does. A package whose import is cut short that way, such as
    Numba, can stay half imported for the life of the process.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # The stack unwinds in reverse, so every handler is back before the first of them runs.
    with ExitStack() as deliveries, ExitStack() as handlers:
        for number in range(1, signal.NSIG):
            if callable(handler := signal.getsignal(number)):
                handlers.callback(signal.signal, number, handler)
                signal.signal(number, lambda *args, run=handler: deliveries.callback(run, *args))
        yield


@cache
def import_whole(name: str) -> ModuleType:
    """Imports a module with signals held."""
    with signals_held():
        return importlib.import_module(name)


@contextmanager
def default_float_mode() -> Iterator[None]:
    """Rounds to nearest and keeps subnormals, so that cached code has the right constants."""
    c, saved = ctypes.CDLL(None), ctypes.create_string_buffer(_MODE_BYTES)
    # FE_DFL_ENV, as each system's fenv.h defines it.
    default = c._FE_DFL_ENV if sys.platform == "darwin" else ctypes.c_void_p(-1)
    c.fegetenv(saved)
    try:
        c.fesetenv(default)
        yield
    finally:
        c.fesetenv(saved)

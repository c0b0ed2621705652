"""What PyTorch's streams and events and CuPy's have in common."""

import itertools
import threading
import time

from standins import fake_driver

_handles = itertools.count(0x1000, 0x10)


class Current(threading.local):
    """A library's current stream. Both give their default stream the handle 0."""

    handle = 0


class Stream:
    def __init__(self, current):
        self.current, self.handle = current, next(_handles)

    def __enter__(self):
        self.before, self.current.handle = self.current.handle, self.handle
        return self

    def __exit__(self, *error):
        self.current.handle = self.before

    def query(self):
        return self.handle not in fake_driver.busy

    def synchronize(self):
        fake_driver.busy.discard(self.handle)


class Event:
    def __init__(self, enable_timing=False):
        self.at = None

    def record(self):
        self.at = time.perf_counter()

    def synchronize(self):
        assert self.at is not None

    def elapsed_time(self, end):
        return 1e3 * (end.at - self.at)

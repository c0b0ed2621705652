"""Times a call on the GPU and on the host at once."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

_BATCH = 8
# No GPU has a faster clock, so a wait that is counted at this rate is never too short.
_CYCLES_PER_SECOND = 3e9


class Time(NamedTuple):
    """In seconds per call."""

    kernel: float
    host: float


def measure(function: Callable[[], Any], repeats: int) -> Time:
    """The medians over several batches of calls.

    The GPU is kept busy while the host queues a batch. So the two events enclose only the kernels,
    however slow the host is, and the host's time includes no waiting.
    """
    times = [_batch(function, 0)]
    for _ in range(repeats):
        times.append(_batch(function, 2 * _BATCH * times[-1].host))
    return Time(*map(statistics.median, zip(*times[1:], strict=True)))


def _batch(function: Callable[[], Any], delay: float) -> Time:
    first, last = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(int(delay * _CYCLES_PER_SECOND) + 1)
    first.record()
    start = time.perf_counter()
    for _ in range(_BATCH):
        function()
    host = time.perf_counter() - start
    last.record()
    last.synchronize()
    return Time(first.elapsed_time(last) / 1e3 / _BATCH, host / _BATCH)


def copy_bandwidth(elements: int, repeats: int) -> float:
    """The bytes that a copy on the device reads and writes in a second."""
    source, target = (torch.rand(elements, device="cuda") for _ in range(2))
    return 2 * source.nbytes / measure(lambda: target.copy_(source), repeats).kernel

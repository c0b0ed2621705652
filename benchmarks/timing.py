"""Checks a case's results, and then takes the median of interleaved timings."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from benchmarks import libraries
from benchmarks.case import Case
from benchmarks.report import COMPILERS

# Quick cases get more rounds, since a neighbour on the machine can spoil several in a row.
_LEAST_ROUNDS, _MOST_ROUNDS, _CASE_SECONDS = 5, 21, 0.7
_BATCH_SECONDS = 0.003
# A peer this many times slower than another cannot be the fastest, and is timed only once.
_HOPELESS = 2.5


def _batch(call: Callable[[], Any], seconds: float) -> float:
    """The mean time of as many calls as fill `seconds`."""
    count, total, start = 1, 0, time.perf_counter()
    while True:
        for _ in range(count):
            call()
        total += count
        if (elapsed := time.perf_counter() - start) >= seconds:
            return elapsed / total
        count = total


def medians(
    calls: Mapping[str, Callable[[], Any]], threads: int = 1, hopeless: float = math.inf
) -> dict[str, float]:
    samples: dict[str, list[float]] = {label: [] for label in calls}
    # The last library's threads go on spinning for some milliseconds, and would be in the way.
    settle = 0.012 if threads > 1 else 0.001
    deadline = time.perf_counter() + _CASE_SECONDS
    for done in range(_MOST_ROUNDS):
        if done >= _LEAST_ROUNDS and time.perf_counter() > deadline:
            break
        eager = {k: min(t) for k, t in samples.items() if t and k not in ("opgen", *COMPILERS)}
        for label, call in calls.items():
            if label not in eager or eager[label] <= hopeless * min(eager.values()):
                _batch(call, settle)
                samples[label].append(_batch(call, _BATCH_SECONDS))
    return {label: statistics.median(times) for label, times in samples.items()}


def measure(case: Case, size: int, threads: int) -> dict[str, float]:
    """Seconds per call, by label. A peer with no kernel for the case is left out."""
    inputs = case.inputs(size)
    calls, results = {}, {}
    for label, prepare in case.runs.items():
        try:
            call = prepare(*(libraries.convert(label, array) for array in inputs))
            results[label] = libraries.sample(call())
        except (RuntimeError, NotImplementedError, TypeError, ValueError):
            if label == "opgen":
                raise
            continue
        calls[label] = call
    ours = results.pop("opgen")
    tolerance = 0.04 if min(array.itemsize for array in inputs) == 2 else 1e-3
    if case.is_random:
        if not all(_is_alike(ours[0], theirs[0]) for theirs in results.values()):
            raise AssertionError(f"{case.name}: opgen draws from another distribution than a peer")
    elif not any(_agrees(ours, theirs, tolerance) for theirs in results.values()):
        # A peer's long sums drift in a 16-bit type, so it is asked again in float32.
        label = next(iter(results))
        wide = (array.astype(np.float32) if array.itemsize == 2 else array for array in inputs)
        call = case.runs[label](*(libraries.convert(label, array) for array in wide))
        if not _agrees(ours, libraries.sample(call()), tolerance):
            raise AssertionError(f"{case.name}: opgen agrees with none of {', '.join(results)}")
    return medians(calls, threads, _HOPELESS)


def _agrees(ours: list[Any], theirs: list[Any], tolerance: float) -> bool:
    def close(a: Any, b: Any) -> bool:
        scale = np.median(np.abs(np.nan_to_num(a)))
        return a.shape == b.shape and np.isclose(a, b, tolerance, tolerance * scale, True).all()

    return len(ours) == len(theirs) and all(map(close, ours, theirs))


def _is_alike(ours: Any, theirs: Any) -> bool:
    allowed = 8 * theirs.std() / math.sqrt(theirs.size)
    return np.allclose((ours.mean(), ours.std()), (theirs.mean(), theirs.std()), 0, allowed)

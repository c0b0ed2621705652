"""Tests whether arrays on a GPU overlap, from their addresses alone."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from opgen.runtime.call.arrays import Run
from opgen.runtime.call.backend import Guard
from opgen.runtime.cuda.engine.view import View
from opgen.runtime.schedule.overlap import Guarded


class ByAddresses(Guard):
    """Bypasses the overlap guard when the arrays lie apart. `views` has an item for each slot.

    A plan's key fixes everything but the addresses, so one subtraction tests each pair.
    """

    def __init__(self, guarded: Guarded, views: Sequence[Any], address: Callable[[Any], int]):
        count = len(guarded.op.args)
        pairs = [(slot, count + position, is_safe) for slot, position, is_safe in guarded.hazards]
        pairs += [(count + a, count + b, False) for a, b in combinations(guarded.positions, 2)]
        self._tests = [(a, b, is_safe, *_gaps(views[a], views[b])) for a, b, is_safe in pairs]
        self._guarded, self._address = guarded, address

    def __call__(self, args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
        return self.decide(args, outs)(args, outs)

    def decide(self, args: tuple[Any, ...], outs: Any) -> Run:
        values, address = args + outs, self._address
        for first, second, is_safe, low, high in self._tests:
            gap = address(values[first]) - address(values[second])
            if low < gap < high and (gap or not is_safe):
                return self._guarded
        return self._guarded.run


def _gaps(first: View, second: View) -> tuple[int, int]:
    """Returns the limits of `first.address - second.address` between which the bounds overlap."""
    (low, high), (start, stop) = (view._replace(address=0).bounds for view in (first, second))
    return start - high, stop - low


def shares_memory(first: View, second: View) -> bool:
    """Runs NumPy's exact overlap test, on stand-ins that have these addresses and are not read."""
    return np.shares_memory(first.stand_in(), second.stand_in())

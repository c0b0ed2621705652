"""Counts what a call would cost on a GPU, while the emulator runs its kernels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgen.runtime.emulator.backend import EmulatedCuda
from opgen.runtime.emulator.ptx import SECTOR_BYTES


class Costs(NamedTuple):
    launches: int
    # This is the bytes of the sectors that warps touch, divided by the fewest that must move.
    traffic: float
    # Each PTX instruction that a warp issues counts once for each of its 32 lanes.
    instructions_per_element: float


def costs_of(
    gpu: EmulatedCuda,
    function: Callable[[], Any],
    elements: int,
    inputs: Sequence[Any],
    written: int,
    shared: Sequence[Any] = (),
) -> Costs:
    """Returns the costs of one call of `function`, which reads `inputs` and writes `written` bytes.

    The call must move at least the written bytes and the parts of the inputs that it touches. A
    sector of an input in `shared` counts once however often it is read, since it stays in cache.
    """
    with gpu.counting() as launches:
        function()
    none = np.zeros(0, np.uint64)
    sectors = np.sort(np.concatenate([none, *(s for counts in launches for s in counts.sectors)]))
    touched, least = sectors.size, written
    for array in {id(array): array for array in inputs}.values():
        start, stop = gpu.view(array).bounds
        ends = np.array([start // SECTOR_BYTES, -(-stop // SECTOR_BYTES)], np.uint64)
        own = sectors[slice(*np.searchsorted(sectors, ends))]
        distinct = np.unique(own).size
        least += min(array.nbytes, distinct * SECTOR_BYTES)
        if any(array is other for other in shared):
            touched -= own.size - distinct
    instructions = sum(counts.instructions for counts in launches)
    traffic = touched * SECTOR_BYTES / max(least, 1)
    return Costs(len(launches), traffic, instructions / max(elements, 1))

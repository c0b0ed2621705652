"""What a call costs a GPU, counted while the emulator runs its kernels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgen.runtime.emulator.backend import EmulatedCuda
from opgen.runtime.emulator.ptx import SECTOR_BYTES


class Costs(NamedTuple):
    launches: int
    # The bytes of the sectors that the warps touch, over the least that the call must move.
    traffic: float
    # The PTX instructions that the warps issue, times a warp's 32 lanes.
    instructions_per_element: float


def costs_of(
    gpu: EmulatedCuda,
    function: Callable[[], Any],
    elements: int,
    inputs: Sequence[Any],
    written: int,
    shared: Sequence[Any] = (),
) -> Costs:
    """Calls `function` once. It reads the arrays `inputs` and must write `written` bytes.

    The least that it must move is those bytes, and each input that it touches at all. A sector of
    an input in `shared` counts once however often it is read, since it stays in the cache.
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
    return Costs(
        len(launches), touched * SECTOR_BYTES / max(least, 1), instructions / max(elements, 1)
    )

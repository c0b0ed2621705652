"""Plans small copies and fills as runs of bytes, which need no kernel."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from opgen.runtime.cpu.engine import native
from opgen.runtime.cpu.plan.steps import Kept

# Past either limit, a kernel or NumPy is quicker than one thread that calls memcpy for each run.
_MOST_RUNS, _MOST_BYTES = 1024, 1 << 19


@dataclass(frozen=True)
class Copy:
    """Copies `size` bytes from slot 1 to slot 0, at each pair of offsets."""

    size: int
    offsets: list[tuple[int, int]]
    is_long = False

    def table(self, kept: Kept) -> list[int]:
        pairs = (offset for pair in self.offsets for offset in pair)
        return [native.engine_function("steps", "copy"), self.size, len(self.offsets), *pairs]


def plan_copy(target: NDArray[Any], strides: tuple[int, ...] | None) -> Copy | None:
    """Returns the step that copies a source with these strides, or None if that would be slow.

    With no strides, the source is one run of `size` bytes, which is repeated.
    """
    sources = strides or (0,) * target.ndim
    axes = sorted(zip(target.strides, sources, target.shape, strict=True), key=lambda a: abs(a[0]))
    size, outer = target.itemsize, []
    for step, source, length in axes:
        if step == size and (source == size or strides is None):
            size *= length
        elif length != 1:
            outer.append((step, source, length))
    if target.nbytes > _MOST_BYTES or math.prod(length for *_, length in outer) > _MOST_RUNS:
        return None
    offsets = [(0, 0)]
    for step, source, length in outer:
        offsets = [(a + k * step, b + k * source) for k in range(length) for a, b in offsets]
    return Copy(size, offsets)

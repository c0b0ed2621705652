"""A call's temporary memory: totals between stages, accumulators, and repeated lines."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.language.symbols import empty_total
from opgen.runtime.call.source import Snapshot
from opgen.runtime.cpu.engine.tables import SCRATCH
from opgen.runtime.cpu.frame import CpuVariant
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan import blocks
from opgen.runtime.cpu.plan.steps import CpuLaunch, Fill
from opgen.runtime.lower.access import Access, accumulator_of
from opgen.runtime.schedule.job import Axis, Placement

_CACHE_LINE = 64
_KERNELS = Snapshot("opgen.runtime.cpu.plan.assign", Path(__file__).with_name("assign.py"))
_SOURCE, _LOST, _TARGET = Operand.input("source"), Operand.input("lost"), Operand.output("target")


@dataclass
class Scratch:
    size: int = 0
    # This is what the size would be with only one copy of each accumulator.
    least: int = 0

    def place(self, placement: Placement, elements: int, copies: int = 1) -> Placement:
        """Reserves room for `copies` times `elements` elements, and returns a placement there."""
        offset, size = self.size, elements * dtypes.itemsize(placement.dtype)
        self.size += -(-copies * size // _CACHE_LINE) * _CACHE_LINE
        self.least += size
        return replace(placement, slot=SCRATCH, offset=offset, swapped=False)


def accumulator_bytes(target: Placement, combine: str) -> int:
    """Returns the bytes that an accumulator takes for one element of `target`."""
    dtype, planes = accumulator_of(combine, target.type, is_cuda=False)
    return planes * dtypes.itemsize(dtype)


class Partials:
    """Dense copies of the accumulators of `target`, which are combined in a fixed order.

    `kept` has the size and the target's stride for each axis that is not summed.
    """

    def __init__(
        self,
        scratch: Scratch,
        target: Placement,
        combine: str,
        kept: Sequence[tuple[int, int]],
        copies: int,
    ) -> None:
        self.target, self.combine, self.kept, self.copies = target, combine, kept, copies
        dtype, self.planes = accumulator_of(combine, target.type, is_cuda=False)
        size = math.prod(length for length, _ in kept)
        # Each plane holds all of the copies, one after another.
        wide = replace(target, dtype=dtype, step=copies * size * dtypes.itemsize(dtype))
        self.placement = scratch.place(wide, self.planes * size, copies)

    def start(self) -> Fill:
        placement = self.placement
        identity = empty_total(self.combine, placement.dtype)
        return Fill(placement.offset, self.planes * placement.step, placement.dtype, identity)

    def finish(self) -> CpuLaunch:
        """Returns the launch that combines the copies and rounds the result to the target."""
        source = replace(self.placement, type=self.placement.dtype, step=0)
        sources = {_SOURCE: source}
        if self.planes == 2:
            sources[_LOST] = replace(source, offset=source.offset + self.placement.step)
        axes: list[Axis] = []
        stride = dtypes.itemsize(source.dtype)
        for size, step in reversed(self.kept or [(1, dtypes.itemsize(self.target.dtype))]):
            axes.insert(0, Axis(size, {**dict.fromkeys(sources, stride), _TARGET: step}))
            stride *= size
        down = Axis(self.copies, {**dict.fromkeys(sources, stride), _TARGET: 0}, is_row=True)
        axes.insert(-1, down)
        return _assignment(sources, self.target, axes, self.combine)


def repeated(
    source: Placement, target: Placement, length: int, stride: int, times: int
) -> CpuLaunch:
    """Returns a launch that copies a line of `length` elements `times` times, end to end."""
    size = dtypes.itemsize(target.dtype)
    axes = [
        Axis(times, {_SOURCE: 0, _TARGET: length * size}),
        Axis(length, {_SOURCE: stride, _TARGET: size}),
    ]
    as_stored = replace(source, type=dtypes.computed_as(source.dtype))
    return _assignment({_SOURCE: as_stored}, target, axes, None)


def _assignment(
    sources: Mapping[Operand, Placement], target: Placement, axes: list[Axis], combine: str | None
) -> CpuLaunch:
    placements = {**sources, _TARGET: target}
    size = dtypes.itemsize(sources[_SOURCE].dtype)
    registers = 2 if combine else 1
    cut = blocks.whole(axes, max(2, registers * host().vector_bytes // size), bool(combine))
    accesses = []
    for operand, placement in placements.items():
        mode = placement.mode(axes[-1].strides[operand])
        accesses.append(Access(mode, placement.dtype, placement.type, placement.swapped))
    accesses[-1] = accesses[-1]._replace(combine=combine, is_written=True)
    sums = (len(sources),) if combine else ()
    variant = CpuVariant(
        tuple(accesses), cut.lanes, goes_down=cut.goes_down, running=sums, complete=sums
    )
    kernel = "compensating_kernel" if _LOST in sources else "kernel"
    return CpuLaunch(_KERNELS, kernel, variant, cut.shared(2 * size, {}), placements)

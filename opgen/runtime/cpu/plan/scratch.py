"""A call's temporary memory: totals between stages, accumulators, and repeated rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opgen.runtime import dtypes
from opgen.runtime.cpu.engine.tables import SCRATCH
from opgen.runtime.cpu.frame import Variant
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan import blocks
from opgen.runtime.cpu.plan.steps import Fill, Launch
from opgen.runtime.jit.source import read_source
from opgen.runtime.jit.variant import Access, accumulator_of, identity_of
from opgen.runtime.job import Axis, Operand

_CACHE_LINE = 64


@dataclass
class Scratch:
    size: int = 0
    # What it would take with no more than one copy of each accumulator.
    least: int = 0

    def place(self, operand: Operand, elements: int, copies: int = 1) -> Operand:
        """The operand, moved to new room for this many of its elements."""
        offset, size = self.size, elements * dtypes.itemsize(operand.dtype)
        self.size += -(-copies * size // _CACHE_LINE) * _CACHE_LINE
        self.least += size
        return replace(operand, slot=SCRATCH, offset=offset, swapped=False)


def accumulator_bytes(target: Operand, combine: str) -> int:
    """Of one element."""
    dtype, planes = accumulator_of(combine, target.type, is_cuda=False)
    return planes * dtypes.itemsize(dtype)


class Partials:
    """Dense copies of the accumulators of `target`, which are combined in a fixed order.

    `kept` has the size and the target's stride for each axis that is not summed.
    """

    def __init__(
        self,
        scratch: Scratch,
        target: Operand,
        combine: str,
        kept: Sequence[tuple[int, int]],
        copies: int,
    ) -> None:
        self.target, self.combine, self.kept, self.copies = target, combine, kept, copies
        dtype, self.planes = accumulator_of(combine, target.type, is_cuda=False)
        size = math.prod(length for length, _ in kept)
        # A plane has all the copies, one after another.
        wide = replace(target, dtype=dtype, step=copies * size * dtypes.itemsize(dtype))
        self.operand = scratch.place(wide, self.planes * size, copies)

    def start(self) -> Fill:
        operand = self.operand
        identity = identity_of(self.combine, operand.dtype)
        return Fill(operand.offset, self.planes * operand.step, operand.dtype, identity)

    def finish(self) -> Launch:
        """Rounds the combined copies to the target."""
        source = replace(self.operand, type=self.operand.dtype, step=0)
        sources = {"source": source}
        if self.planes == 2:
            sources["lost"] = replace(source, offset=source.offset + self.operand.step)
        axes: list[Axis] = []
        stride = dtypes.itemsize(source.dtype)
        for size, step in reversed(self.kept or [(1, dtypes.itemsize(self.target.dtype))]):
            axes.insert(0, Axis(size, {**dict.fromkeys(sources, stride), "target": step}))
            stride *= size
        down = Axis(self.copies, {**dict.fromkeys(sources, stride), "target": 0}, is_row=True)
        axes.insert(-1, down)
        return _assignment(sources, self.target, axes, self.combine)


def repeated(source: Operand, target: Operand, length: int, stride: int, times: int) -> Launch:
    """Copies a row of `length` elements to `target`, several times end to end."""
    size = dtypes.itemsize(target.dtype)
    axes = [
        Axis(times, {"source": 0, "target": length * size}),
        Axis(length, {"source": stride, "target": size}),
    ]
    as_stored = replace(source, type=dtypes.computed_as(source.dtype))
    return _assignment({"source": as_stored}, target, axes, None)


def _assignment(
    sources: Mapping[str, Operand], target: Operand, axes: list[Axis], combine: str | None
) -> Launch:
    operands = {**sources, "target": target}
    size = dtypes.itemsize(sources["source"].dtype)
    registers = 2 if combine else 1
    cut = blocks.whole(axes, max(2, registers * host().vector_bytes // size), bool(combine))
    accesses = [
        Access(operand.mode(axes[-1].strides[key]), operand.dtype, operand.type, operand.swapped)
        for key, operand in operands.items()
    ]
    accesses[-1] = accesses[-1]._replace(combine=combine, is_written=True)
    sums = (len(sources),) if combine else ()
    return Launch(
        read_source(Path(__file__).with_name("assign.py")),
        "compensating_kernel" if "lost" in sources else "kernel",
        Variant(tuple(accesses), cut.lanes, goes_down=cut.goes_down, running=sums, complete=sums),
        cut.shared(2 * size, {}),
        operands,
    )

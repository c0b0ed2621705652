"""From a stage to launches: which axes are walked, how wide a pack is, and the parameters."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from opgen.runtime import dtypes, spec
from opgen.runtime.cuda import frame
from opgen.runtime.cuda.frame import KEPT, SUMMED, THREADS, Variant
from opgen.runtime.cuda.grid import FULL_GRID, Grid
from opgen.runtime.cuda.launch import PACK_BYTES, Launch, encoder_of
from opgen.runtime.cuda.toolchain import Kernel
from opgen.runtime.jit.variant import Mode
from opgen.runtime.job import Axis, Job, Stage

# A thread may count a whole grid past the end before it stops.
_MOST_IN_32_BITS = 2**31 - FULL_GRID * THREADS


@dataclass(frozen=True)
class Plan:
    """One way to walk a stage."""

    job: Job
    stage: Stage
    # From the outermost to the innermost. Those marked `is_row` are summed.
    axes: tuple[Axis, ...]
    # Whether the kernel accumulates, which it may do over no axes at all.
    sums: bool
    # For each operand that the stage uses, its address modulo PACK_BYTES.
    phases: Mapping[str, int]
    # The elements in a pack, which lies along the innermost axis.
    lanes: int = 1
    # For a tail, the elements that the body covers.
    start: int = 0

    @property
    def grid(self) -> Grid:
        kept, summed = (math.prod(a.size for a in self._packed(space)) for space in (KEPT, SUMMED))
        return Grid(kept, summed, self._inner == SUMMED)

    @property
    def has_vectors(self) -> bool:
        return any(self._mode(key) == "unit" for key in self.phases)

    def lane_stride(self, key: str) -> int:
        return self.axes[-1].strides[key] if self.axes else 0

    def launch(self, chunks: int = 1) -> Launch:
        variant, operands = self._variant(), self.job.operands
        names = frame.parameters(variant)
        words = {"chunks": chunks, **dict(self._grid_words()), **dict(self._operand_words())}
        addresses, numbers = [], []
        for number, key in self._numbered():
            operand = operands[key]
            if key in (spec.INDEX, spec.SIZE):
                continue
            if operand.role == "number":
                encode = encoder_of(operand.dtype, is_weak=operand.type == "float")
                numbers.append((names.index((number, "low")), operand.slot, encode))
            else:
                addresses.append((names.index((number, "address")), operand.slot))
        return Launch(
            Kernel(self.job.source, self.job.case.kernel, variant),
            (self.grid.blocks, chunks),
            tuple(words[name] for name in names),
            tuple(addresses),
            tuple(numbers),
            frozenset(operands[key].slot for key in self.stage.writes),
        )

    @property
    def _inner(self) -> str:
        return SUMMED if self.axes and self.axes[-1].is_row else KEPT

    def _packed(self, space: str) -> list[Axis]:
        """The kept axes or the summed ones, as a thread counts: by packs along the innermost."""
        axes = [axis for axis in self.axes if axis.is_row == (space == SUMMED)]
        if axes and space == self._inner:
            strides = {key: stride * self.lanes for key, stride in axes[-1].strides.items()}
            axes[-1] = axes[-1]._replace(size=axes[-1].size // self.lanes, strides=strides)
        return axes

    def _numbered(self) -> list[tuple[int, str]]:
        """The operands in use, with their places among the kernel's."""
        return [(k, key) for k, key in enumerate(self.job.case.operands) if key in self.phases]

    def _mode(self, key: str) -> Mode:
        operand, stride = self.job.operands[key], self.lane_stride(key)
        if operand.role == "number":
            return "immediate"
        if operand.mode(stride) != "unit":
            return operand.mode(stride)
        # A vector access faults unless every pack is aligned to its whole width.
        width = self.lanes * stride
        first = self.phases[key] + self.start * stride
        steps = (first, *(axis.strides[key] for axis in self.axes[:-1]))
        is_aligned = width <= PACK_BYTES and all(step % width == 0 for step in steps)
        return "unit" if is_aligned else "strided"

    def _variant(self) -> Variant:
        reaches = (sum(abs(a.strides[key]) * a.size for a in self.axes) for key in self.phases)
        return Variant(
            self.job.accesses(self.stage, {key: self._mode(key) for key in self.phases}),
            self.lanes,
            kept_rank=len(self._packed(KEPT)),
            summed_rank=len(self._packed(SUMMED)) if self.sums else None,
            inner=self._inner,
            is_large=max(self.grid.kept, self.grid.summed, *reaches) >= _MOST_IN_32_BITS,
            is_fused=bool(self.stage.holds),
        )

    def _grid_words(self) -> Iterator[tuple[Any, int]]:
        grid = self.grid
        yield from ((KEPT, grid.kept), (SUMMED, grid.summed), ("group_bits", grid.group_bits))
        for space in (KEPT, SUMMED):
            for place, axis in enumerate(self._packed(space)):
                yield ("size", space, place), axis.size
                yield ("magic", space, place), frame.magic(axis.size)
                yield from (((k, space, place), axis.strides[key]) for k, key in self._numbered())

    def _operand_words(self) -> Iterator[tuple[Any, int]]:
        for number, key in self._numbered():
            operand, stride = self.job.operands[key], self.lane_stride(key)
            fields = {
                "address": self.start * stride,
                "lane": stride,
                "step": operand.step,
                "extent": self.job.row_length,
                "chunk": operand.size * dtypes.itemsize(operand.dtype),
                "low": self.job.row_length if key == spec.SIZE else 0,
                "high": 0,
            }
            yield from (((number, field), word) for field, word in fields.items())


def plan(
    job: Job, stage: Stage, summed: Collection[int] | None, phases: Mapping[int, int]
) -> list[Plan]:
    """One launch, a vector body and a scalar tail, or nothing. `phases` go by slot."""
    # The first operand that spans the space sets the order of the axes, so outputs come first.
    keys = sorted(
        dict.fromkeys((*stage.reads, *stage.writes)),
        key=lambda key: (key == spec.INDEX, key not in stage.writes),
    )
    axes = job.axes(stage.shape, {key: job.operands[key].strides for key in keys}, summed or ())
    by_key = {key: phases.get(job.operands[key].slot, 0) for key in keys}
    scalar = Plan(job, stage, tuple(axes), summed is not None, by_key)
    lanes = _most_lanes(scalar)
    # Less than a block of packs is not worth a second launch.
    is_flat = len(axes) == 1 and not scalar.sums and axes[0].size >= THREADS * lanes
    plans = _body_and_tail(scalar, lanes) if is_flat else [_widest_that_divides(scalar, lanes)]
    return [part for part in plans if part.grid.blocks]


def _most_lanes(scalar: Plan) -> int:
    """What fills 128 bits of the widest operand that streams through. A sum is written once."""
    job, stage = scalar.job, scalar.stage
    widths = [
        dtypes.itemsize(job.operands[key].dtype)
        for key in scalar.phases
        if scalar.lane_stride(key) and key != spec.INDEX
        if not (key in stage.writes and job.combine(stage, key))
    ]
    return PACK_BYTES // max(widths, default=PACK_BYTES)


def _body_and_tail(scalar: Plan, lanes: int) -> list[Plan]:
    (axis,) = scalar.axes
    rest = axis.size % lanes
    body = replace(scalar, axes=(axis._replace(size=axis.size - rest),), lanes=lanes)
    tail = replace(scalar, axes=(axis._replace(size=rest),), start=axis.size - rest)
    return [body, tail] if body.has_vectors else [scalar]


def _widest_that_divides(scalar: Plan, lanes: int) -> Plan:
    while lanes > 1:
        vector = replace(scalar, lanes=lanes)
        if scalar.axes[-1].size % lanes == 0 and vector.has_vectors:
            return vector
        lanes //= 2
    return scalar

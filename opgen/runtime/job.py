"""A formula's call with its strides known: what both devices plan their launches from."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from opgen.runtime import dtypes
from opgen.runtime.jit.source import KernelSource
from opgen.runtime.jit.variant import Access, Mode
from opgen.runtime.meta import Shape
from opgen.runtime.spec import Case, Pass

Role = Literal["tensor", "number", "index", "row", "output", "total"]


@dataclass(frozen=True)
class Operand:
    role: Role
    # Where its array is in the list of a call's values: arguments, outputs, then temporaries.
    slot: int
    dtype: str
    type: str
    # One size and one stride in bytes per axis of the space. A size of 1 has a stride of 0.
    shape: Shape
    strides: Shape
    swapped: bool = False
    # For a row that `m.take` reads, the stride along it.
    step: int = 0
    # In bytes, from the start of its slot's array.
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def mode(self, stride: int) -> Mode:
        """How a pack is reached along an axis that has this stride."""
        if self.role == "index" or self.role == "row":
            return self.role
        if stride == 0:
            return "broadcast"
        return "unit" if stride == dtypes.itemsize(self.dtype) else "strided"


class Layout(NamedTuple):
    # In bytes.
    strides: Shape
    swapped: bool = False


class Axis(NamedTuple):
    size: int
    # By operand key.
    strides: Mapping[str, int]
    is_row: bool = False


@dataclass(frozen=True)
class Stage:
    """One launch: the operands that it reads and writes, over a space of this shape."""

    shape: Shape
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    # In a fused stage, the totals, which stay in registers.
    holds: tuple[str, ...] = ()
    # In a fused stage, what is written once per row, as it is.
    per_row: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    source: KernelSource
    case: Case
    shape: Shape
    row_axes: tuple[int, ...]
    # The axes from the slowest in memory to the fastest, as new arrays have them.
    order: tuple[int, ...]
    # By key. An output that is not wanted is missing.
    operands: Mapping[str, Operand]
    # Whether the caller has an array for some output.
    has_given_outputs: bool = False
    # If it is a slab of a larger job, about how many of those there are.
    slabs: int = 1

    @property
    def rows(self) -> Shape:
        return tuple(1 if axis in self.row_axes else size for axis, size in enumerate(self.shape))

    @property
    def row_length(self) -> int:
        return math.prod(self.shape[axis] for axis in self.row_axes)

    @property
    def outputs(self) -> list[str]:
        return [key for key, operand in self.operands.items() if operand.role == "output"]

    @property
    def is_positional(self) -> bool:
        """Whether the formula knows where in its row an element is."""
        return any(operand.role in ("index", "row") for operand in self.operands.values())

    def _stage(self, step: Pass) -> Stage:
        writes = tuple(key for key in step.writes if key in self.operands)
        return Stage(self.rows if step.per_row else self.shape, step.reads, writes)

    def stages(self) -> list[Stage]:
        """A stage per pass that has something to write, with totals in memory between them."""
        return [stage for stage in map(self._stage, self.case.passes) if stage.writes]

    def fused(self) -> Stage | None:
        """All passes as one stage, unless there is only one, or a row's results need summing."""
        totals = self.case.totals
        per_row = [
            key for step in self.case.passes if step.per_row for key in self._stage(step).writes
        ]
        if not totals or any(self.operands[key].shape != self.rows for key in per_row):
            return None
        reads = dict.fromkeys(key for stage in self.stages() for key in stage.reads)
        return Stage(
            self.shape,
            tuple(key for key in reads if key not in totals),
            tuple(self.outputs),
            tuple(totals),
            tuple(per_row),
        )

    def summed_axes(self, stage: Stage, key: str) -> tuple[int, ...]:
        """The axes along which values that a stage writes fall on one element."""
        if key in stage.per_row:
            return ()
        sizes = zip(self.operands[key].shape, stage.shape, strict=True)
        return tuple(axis for axis, (own, whole) in enumerate(sizes) if own != whole)

    def combine(self, stage: Stage, key: str) -> str | None:
        return self.case.totals.get(key) or ("sum" if self.summed_axes(stage, key) else None)

    def accesses(self, stage: Stage, modes: Mapping[str, Mode]) -> tuple[Access, ...]:
        """How a stage that reaches its operands in these ways uses each of the kernel's."""

        def access(key: str) -> Access:
            if key not in self.operands:
                return Access("none", "bool", "bool")
            operand, is_written = self.operands[key], key in stage.writes + stage.holds
            return Access(
                modes.get(key, "none"),
                operand.dtype,
                operand.type,
                swapped=operand.swapped and key in modes,
                combine=self.combine(stage, key) if is_written else None,
                is_held=key in stage.holds,
                is_row=operand.role == "row",
                is_written=is_written,
            )

        return tuple(map(access, self.case.operands))

    def having(self, operands: Mapping[str, Operand]) -> "Job":
        return replace(self, operands={**self.operands, **operands})

    def without(self, keys: Iterable[str]) -> "Job":
        dropped = set(keys)
        return replace(self, operands={k: v for k, v in self.operands.items() if k not in dropped})

    def axes(
        self, shape: Shape, strides: Mapping[str, Shape], apart: Collection[int]
    ) -> list[Axis]:
        """The fewest axes that walk these operands, in the order in which memory has them.

        The axes in `apart` merge only with each other, and are marked `is_row`.
        """
        merged: list[Axis] = []
        for number in memory_order(shape, strides.values()) or self.order:
            along = {key: steps[number] for key, steps in strides.items()}
            axis = Axis(shape[number], along, number in apart)
            if axis.size == 1:
                continue
            if merged and _continues(merged[-1], axis):
                axis = axis._replace(size=merged.pop().size * axis.size)
            merged.append(axis)
        return merged


def _continues(outer: Axis, inner: Axis) -> bool:
    return outer.is_row == inner.is_row and all(
        outer.strides[key] == stride * inner.size for key, stride in inner.strides.items()
    )


def _orders(shape: Shape, strides: Iterable[Shape]) -> Iterator[tuple[int, ...]]:
    """The order in memory of the axes of each operand that spans the whole space."""
    long = [axis for axis, size in enumerate(shape) if size != 1]
    for steps in strides:
        if all(steps[axis] for axis in long):
            ranked = iter(sorted(long, key=lambda axis: -abs(steps[axis])))
            yield tuple(next(ranked) if axis in long else axis for axis in range(len(shape)))


def memory_order(shape: Shape, strides: Iterable[Shape]) -> tuple[int, ...] | None:
    return next(_orders(shape, strides), None)


def common_order(shape: Shape, strides: Iterable[Shape]) -> tuple[int, ...]:
    """The order that the inputs agree on, else C's: as NumPy lays out a ufunc's result."""
    orders = set(_orders(shape, strides))
    return orders.pop() if len(orders) == 1 else tuple(range(len(shape)))


def dense_strides(shape: Shape, order: Sequence[int], itemsize: int) -> Shape:
    strides, stride = [0] * len(shape), itemsize
    for axis in reversed(order):
        strides[axis] = 0 if shape[axis] == 1 else stride
        stride *= max(shape[axis], 1)
    return tuple(strides)


def aligned_strides(shape: Shape, strides: Shape, aligned: Shape) -> Shape:
    """An array's strides once axes of size 1 come and go, or its one long axis is unflattened."""
    long = [stride for size, stride in zip(shape, strides, strict=True) if size != 1]
    if len(long) != sum(size != 1 for size in aligned):
        return dense_strides(aligned, range(len(aligned)), long[0] if long else 0)
    remaining = iter(long)
    return tuple(0 if size == 1 else next(remaining) for size in aligned)

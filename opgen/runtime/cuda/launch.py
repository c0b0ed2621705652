"""One launch of a kernel: its variant, its grid and its parameters. No driver is involved."""

import math
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opgen.runtime import dtypes, spec
from opgen.runtime.cuda import frame
from opgen.runtime.cuda.frame import KEPT, SUMMED, THREADS, WARP, Variant
from opgen.runtime.cuda.toolchain import Kernel
from opgen.runtime.jit.variant import Mode
from opgen.runtime.job import Axis, Job, Operand, Stage

PACK_BYTES = 16
# Blocks that fill a large GPU several times over. The number is fixed, so that sums are too.
FULL_GRID = 1024
# Fewer steps than this per thread would not repay combining the threads' accumulators.
_LEAST_STEPS = 8


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    grid: tuple[int, int]
    # Every parameter, but with only an offset where an address or a number's bits will go.
    words: tuple[int, ...]
    # A parameter's position and the slot of its value, for addresses and then for numbers.
    addresses: tuple[tuple[int, int], ...]
    numbers: tuple[tuple[int, int, bool], ...]
    written: frozenset[int]

    def arguments(self, values: Sequence[Any], address_of: Callable[[Any], int]) -> list[int]:
        words = list(self.words)
        for position, slot in self.addresses:
            words[position] += address_of(values[slot])
        for position, slot, is_weak in self.numbers:
            words[position : position + 2] = _bits(values[slot], is_weak)
        return words


def _bits(number: Any, is_weak: bool) -> tuple[int, int]:
    """A number's two parts. Those of a weak float are its float64 and its float32 forms."""
    data = number.tobytes()
    if is_weak:
        with np.errstate(over="ignore"):
            first, second = data, number.astype(np.float32).tobytes()
    else:
        half = len(data) // 2 if number.dtype.kind == "c" else len(data)
        first, second = data[:half], data[half:]
    return struct.unpack("<qq", first.ljust(8, b"\0") + second.ljust(8, b"\0"))


@dataclass(frozen=True)
class Plan:
    """How a stage's axes go to threads. Sizes along the innermost axis are counted in packs."""

    job: Job
    stage: Stage
    axes: Mapping[str, list[Axis]]
    inner: str
    lanes: int
    # Whether any axes are summed, even if their size is 1.
    sums: bool
    # By key, the address modulo PACK_BYTES.
    phases: Mapping[str, int]
    # Elements of the one axis that an earlier launch covers.
    start: int = 0

    def count(self, space: str) -> int:
        return math.prod(axis.size for axis in self.axes[space]) // self._divisor(space)

    def _divisor(self, space: str) -> int:
        return self.lanes if space == self.inner else 1

    @property
    def group_bits(self) -> int:
        if not self.sums:
            return 0
        kept, summed = self.count(KEPT), self.count(SUMMED)
        busy = _bits_for(summed // _LEAST_STEPS)
        if self.inner == SUMMED:
            # A warp reads adjacent packs, if the row has that many.
            return min(max(busy, _bits_for(min(summed, WARP))), _bits_for(THREADS))
        needed = _bits_for(FULL_GRID * THREADS // max(kept, 1))
        return min(busy, needed, _bits_for(THREADS) - _bits_for(min(kept, WARP)))

    @property
    def blocks(self) -> int:
        return -(-self.count(KEPT) // (THREADS >> self.group_bits))

    @property
    def chunks(self) -> int:
        """The blocks that would share each sum, and leave partial sums for another launch."""
        steps = self.count(SUMMED) >> self.group_bits if self.sums else 0
        return max(1, min(FULL_GRID // max(self.blocks, 1), steps // _LEAST_STEPS))

    def _mode(self, key: str) -> Mode:
        operand = self.job.operands[key]
        if operand.role == "number":
            return "immediate"
        mode = operand.mode(self._inner_stride(key))
        width = self.lanes * dtypes.itemsize(operand.dtype)
        outer = [
            axis.strides[key]
            for space in self.axes.values()
            for axis in space
            if axis is not self._inner_axis
        ]
        first = self.phases[key] + self.start * self._inner_stride(key)
        return (
            "strided" if mode == "unit" and any(step % width for step in (first, *outer)) else mode
        )

    @property
    def _inner_axis(self) -> Axis | None:
        return self.axes[self.inner][-1] if self.axes[self.inner] else None

    def _inner_stride(self, key: str) -> int:
        return self._inner_axis.strides[key] if self._inner_axis else 0

    @property
    def has_vectors(self) -> bool:
        return any(self._mode(key) == "unit" for key in self.phases)

    def _is_large(self) -> bool:
        axes = [axis for space in self.axes.values() for axis in space]
        reach = (sum(abs(axis.strides[key]) * axis.size for axis in axes) for key in self.phases)
        return max(self.count(KEPT), self.count(SUMMED), *reach) >= 2**31 - FULL_GRID * THREADS

    def launch(self, chunks: int = 1) -> Launch:
        job, stage = self.job, self.stage
        variant = Variant(
            job.accesses(stage, {key: self._mode(key) for key in self.phases}),
            self.lanes,
            len(self.axes[KEPT]),
            len(self.axes[SUMMED]) if self.sums else None,
            self.inner,
            self._is_large(),
            is_fused=bool(stage.holds),
        )
        names = frame.parameters(variant)
        known = self._words(chunks)
        slots = {
            number: job.operands[key]
            for number, key in enumerate(job.case.operands)
            if key in self.phases
        }

        def find(field: str) -> list[tuple[int, Operand]]:
            found = (
                (names.index((n, field)), operand)
                for n, operand in slots.items()
                if (n, field) in names
            )
            return [(position, operand) for position, operand in found if operand.slot >= 0]

        return Launch(
            Kernel(job.source, job.case.kernel, variant),
            (self.blocks, chunks),
            tuple(known.get(name, 0) for name in names),
            tuple((position, operand.slot) for position, operand in find("address")),
            tuple(
                (position, operand.slot, operand.type == "float")
                for position, operand in find("low")
            ),
            frozenset(job.operands[key].slot for key in stage.writes),
        )

    def _words(self, chunks: int) -> dict[Any, int]:
        words: dict[Any, int] = {KEPT: self.count(KEPT), SUMMED: self.count(SUMMED)}
        words |= {"group_bits": self.group_bits, "chunks": chunks}
        numbers = {
            key: number for number, key in enumerate(self.job.case.operands) if key in self.phases
        }
        for space, axes in self.axes.items():
            for place, axis in enumerate(axes):
                lanes = self.lanes if axis is self._inner_axis else 1
                words["size", space, place] = axis.size // lanes
                words["magic", space, place] = frame.magic(axis.size // lanes)
                words |= {
                    (n, space, place): axis.strides[key] * lanes for key, n in numbers.items()
                }
        for key, number in numbers.items():
            operand = self.job.operands[key]
            words[number, "lane"] = self._inner_stride(key)
            words[number, "address"] = self.start * self._inner_stride(key)
            words[number, "step"], words[number, "extent"] = operand.step, self.job.row_length
            words[number, "chunk"] = operand.size * dtypes.itemsize(operand.dtype)
            words[number, "low"] = self.job.row_length if key == spec.SIZE else 0
        return words


def _bits_for(count: int) -> int:
    return max(count - 1, 0).bit_length()


def plan(
    job: Job, stage: Stage, summed: Collection[int] | None, phases: Mapping[int, int]
) -> list[Plan]:
    """One launch, or a vector body and a scalar tail. `phases` are addresses modulo 16."""
    keys = list(dict.fromkeys((*stage.reads, *stage.writes)))
    order = sorted(keys, key=lambda key: (key == spec.INDEX, key not in stage.writes))
    axes = job.axes(stage.shape, {key: job.operands[key].strides for key in order}, summed or ())
    by_space = {KEPT: [a for a in axes if not a.is_row], SUMMED: [a for a in axes if a.is_row]}
    inner = SUMMED if axes and axes[-1].is_row else KEPT
    by_key = {key: phases.get(job.operands[key].slot, 0) for key in keys}
    scalar = Plan(job, stage, by_space, inner, 1, summed is not None, by_key)
    moving = [
        job.operands[key] for key in keys if axes and axes[-1].strides[key] and key != spec.INDEX
    ]
    lanes = PACK_BYTES // max(
        (dtypes.itemsize(operand.dtype) for operand in moving), default=PACK_BYTES
    )
    if len(axes) == 1 and summed is None and axes[0].size >= THREADS * lanes:
        whole = axes[0].size - axes[0].size % lanes
        body = replace(scalar, lanes=lanes, axes={KEPT: [axes[0]._replace(size=whole)], SUMMED: []})
        tail = replace(
            scalar,
            start=whole,
            axes={KEPT: [axes[0]._replace(size=axes[0].size - whole)], SUMMED: []},
        )
        return [part for part in (body, tail) if part.blocks] if body.has_vectors else [scalar]
    while lanes > 1:
        if axes[-1].size % lanes == 0 and (vector := replace(scalar, lanes=lanes)).has_vectors:
            return [vector]
        lanes //= 2
    return [scalar] if scalar.blocks else []

"""Cuts a stage's axes into blocks that suit the caches, and into tasks for threads.

The cut depends on shapes and strides alone, never on the number of threads, so neither does a sum.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from opgen.runtime.job import Axis

# Work is counted in bytes moved plus instructions run. This much takes a few microseconds.
_TASK_WORK = 1 << 17
_MOST_TASKS = 256
# What it costs at least to combine copies of an accumulator.
_COMBINING_WORK = 1 << 19
# What the tasks' own copies of accumulators may take together, in bytes.
_COPIES_BYTES = 1 << 20
# A block of a long axis that has been moved inside a short one: it stays in the L1 cache.
_STRIP = 512
# Rows of a transposed block: a few cache lines of the operand that lies across it.
_TRANSPOSED_ROWS = 256
_TRANSPOSED_LENGTH = 32


@dataclass(frozen=True)
class Blocks:
    # At least two. The kernel covers a tile of the last two, and its packs run along the last.
    axes: list[Axis]
    tiles: list[int]
    task_axis: int
    piece: int

    @property
    def tasks(self) -> int:
        return -(-self.axes[self.task_axis].size // self.piece)

    def sums_columns(self, accumulators: Collection[str]) -> bool:
        """Whether every accumulator gathers several rows of a block, column by column."""
        rows, inner = self.axes[-2:]
        is_column = [rows.strides[key] == 0 != inner.strides[key] for key in accumulators]
        return rows.size > 1 and any(is_column) and all(is_column)

    def with_rows(self, count: int) -> "Blocks":
        return replace(self, tiles=[*self.tiles[:-2], min(count, self.tiles[-2]), self.tiles[-1]])


def cut(
    axes: list[Axis],
    lanes: int,
    work_per_element: int,
    accumulators: Mapping[str, int],
    memory: Collection[str],
) -> Blocks:
    """`accumulators` has the bytes of each, and `memory` the keys of the operands in arrays."""
    unit = Axis(1, dict.fromkeys(axes[0].strides, 0))
    axes, tiles = _arrange([unit] * (2 - len(axes)) + axes, lanes, memory)
    wanted = math.prod(axis.size for axis in axes) * work_per_element // _TASK_WORK
    wanted = max(1, min(wanted, _MOST_TASKS))

    def granule(number: int) -> int:
        if number == len(axes) - 1:
            return max(16 * lanes, 1 if tiles[number] == axes[number].size else tiles[number])
        return tiles[number] if tiles[number] < axes[number].size else 1

    def most_tasks(number: int) -> int:
        axis = axes[number]
        copied = sum(size for key, size in accumulators.items() if axis.strides[key] == 0)
        affordable = _COPIES_BYTES // copied if copied else wanted
        if any(axis.strides[key] == 0 for key in accumulators):
            # Each copy is cleared and then summed, which must stay a small part of the work.
            affordable = min(affordable, wanted * _TASK_WORK // (64 * copied + _COMBINING_WORK), 64)
        return 1 if axis.is_row else max(1, min(wanted, axis.size // granule(number), affordable))

    # The outermost axis that gives enough tasks keeps the longest runs of memory in each.
    split = max(range(len(axes)), key=lambda number: min(most_tasks(number), 16))
    tasks = most_tasks(split)
    if tasks > 2:
        tasks -= tasks % (4 if tasks >= 4 else 2)
    piece = -(-axes[split].size // (tasks * granule(split))) * granule(split)
    return Blocks(axes, tiles, split, piece)


def _arrange(axes: list[Axis], lanes: int, memory: Collection[str]) -> tuple[list[Axis], list[int]]:
    *outer, inner = axes
    sizes = (outer[-1].size, inner.size)
    if inner.is_row:
        return axes, [*[1] * (len(axes) - 2), *sizes]
    longest = max(reversed(outer), key=lambda axis: min(axis.size, _STRIP))
    across = _transposed_axis(outer, inner, memory)
    if 2 * inner.size <= lanes and longest.size > inner.size:
        # Rows this short would leave most lanes idle, so the packs run down the columns.
        axes, sizes = [*_without(outer, longest), inner, longest], (inner.size, _STRIP)
    elif across:
        axes = [*_without(outer, across), across, inner]
        sizes = (_TRANSPOSED_ROWS, max(_TRANSPOSED_LENGTH, lanes))
    return axes, [*[1] * (len(axes) - 2), *map(min, sizes, (axes[-2].size, axes[-1].size))]


def _without(axes: list[Axis], removed: Axis) -> list[Axis]:
    return [axis for axis in axes if axis is not removed]


def _transposed_axis(outer: list[Axis], inner: Axis, memory: Collection[str]) -> Axis | None:
    """The fastest axis of an operand whose neighbours along `inner` are on other cache lines."""
    for key in memory:
        moving = [axis for axis in outer if 0 < abs(axis.strides[key]) < abs(inner.strides[key])]
        if moving and abs(inner.strides[key]) >= 64:
            return min(moving, key=lambda axis: abs(axis.strides[key]))
    return None

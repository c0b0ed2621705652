"""Cuts a stage's axes into blocks that suit the registers and the caches, and into tasks.

The cut depends on shapes and strides alone, never on the number of threads, so neither does a sum.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from opgen.language.operands import Operand
from opgen.runtime.schedule.job import Axis

# The bytes that a launch must move to outgrow a core's own caches, and all of them.
_BEYOND_CORE, BEYOND_CACHES = 2 << 20, 32 << 20
# Work is counted in bytes moved plus instructions run. This much takes a few microseconds.
_TASK_WORK = 1 << 17
_MOST_TASKS = 256
# What it costs at least to combine copies of an accumulator.
_COMBINING_WORK = 1 << 17
# What the tasks' own copies of accumulators may take together, in bytes.
_COPIES_BYTES, _MOST_COPIES = 1 << 20, 64
# Fewer rows than this take too little time to be worth a kernel for their length.
_MANY_ROWS = 32
# Rows shorter than this leave so many lanes idle that packs run across them instead. Rows that are
# summed also pay for folding their lanes.
_SHORT_ROW, _SHORT_SUMMED_ROW = 8, 56
# A block of a long axis that has been moved inside a short one: it stays in the L1 cache.
_STRIP = 512
# Rows of a transposed block: a few cache lines of the operand that lies across it.
_TRANSPOSED_ROWS = 256
_TRANSPOSED_LENGTH = 32
# Each row that is summed at a time is a stream from memory, and prefetchers follow only so many.
# More of them will do if they are in a cache, or lie within so few elements that they are one.
_ROWS_AT_A_TIME, _MOST_STREAMS, _SHORT_COLUMN, _COMPACT = 8, 16, 64, 1 << 14
# A block that spans no more than this is prefetched whole, while the one before it runs.
_PREFETCHED_BYTES = 1 << 16
# The time per element in a pack that is a half or a quarter as wide, whose latencies overlap less.
_NARROWED = {1: 1.0, 2: 1.1, 4: 1.35}


@dataclass(frozen=True)
class Blocks:
    # At least two. The kernel covers a tile of the last two, and its packs run along the last.
    axes: list[Axis]
    tiles: list[int]
    lanes: int
    # Whether the kernel's inner loop goes down the rows of a tile, and not along them.
    goes_down: bool = False
    # A task has this much of this axis. Zero stands for all of it.
    task_axis: int = 0
    task_length: int = 0
    # Whether it takes long enough to be worth giving up the GIL.
    is_long: bool = False

    @property
    def piece(self) -> int:
        return self.task_length or self.axes[self.task_axis].size

    @property
    def tasks(self) -> int:
        return -(-self.axes[self.task_axis].size // self.piece)

    def is_compact(self, operand: Operand) -> bool:
        """Whether an operand's part of a block is so small that the next part follows in memory."""
        rows, inner = self.axes[-2:]
        along = abs(inner.strides[operand]) * (self.lanes - 1)
        return abs(rows.strides[operand]) * self.tiles[-2] + along <= _PREFETCHED_BYTES

    @property
    def _looped(self) -> int:
        """The axis that the kernel's inner loop walks."""
        return len(self.axes) - 1 - self.goes_down

    def stands_still(self, operand: Operand) -> bool:
        """Whether an operand stays where it is while the kernel's inner loop runs."""
        return self.axes[self._looped].strides[operand] == 0

    def completes(self, operand: Operand) -> bool:
        """Whether one run of the inner loop has all the terms of one of an operand's sums."""
        summed = [
            k for k, axis in enumerate(self.axes) if axis.size > 1 and not axis.strides[operand]
        ]
        is_shared = self.task_axis == self._looped and self.tasks > 1
        is_cut = is_shared or self.tiles[self._looped] < self.axes[self._looped].size
        return self.stands_still(operand) and {*summed} <= {self._looped} and not is_cut

    def copies(self, operand: Operand) -> int:
        """How many of an accumulator the tasks need, so that no two write to one element."""
        return 1 if self.axes[self.task_axis].strides[operand] else self.tasks

    def shared(self, work_per_element: int, accumulators: Mapping[Operand, int]) -> "Blocks":
        """The same blocks in tasks. `accumulators` has the bytes of each."""
        work = math.prod(axis.size for axis in self.axes) * work_per_element
        wanted = max(1, min(work // _TASK_WORK, _MOST_TASKS))
        # Threads that shared the few rows of such a block would share its cache lines too.
        is_turned = self.goes_down or self.tiles[-1] < self.axes[-1].size
        is_narrow = is_turned and self.axes[-2].size <= _SHORT_COLUMN

        def granule(number: int) -> int:
            tile = self.tiles[number] if self.tiles[number] < self.axes[number].size else 1
            return max(4 * self.lanes, tile) if number == len(self.axes) - 1 else tile

        def most_tasks(number: int) -> int:
            axis = self.axes[number]
            most = min(wanted, axis.size // granule(number))
            if copied := sum(
                size for operand, size in accumulators.items() if not axis.strides[operand]
            ):
                # Each copy is cleared and then summed, which must stay a small part of the work.
                affordable = work // (32 * copied + _COMBINING_WORK)
                most = min(most, _COPIES_BYTES // copied, affordable, _MOST_COPIES)
            return 1 if axis.is_row or (is_narrow and axis is self.axes[-2]) else max(1, most)

        # The outermost axis that gives enough tasks keeps the longest runs of memory in each.
        split = max(range(len(self.axes)), key=lambda number: min(most_tasks(number), 16))
        tasks = most_tasks(split)
        if tasks > 2:
            tasks -= tasks % (4 if tasks >= 4 else 2)
        length = -(-self.axes[split].size // (tasks * granule(split))) * granule(split)
        return replace(self, task_axis=split, task_length=length, is_long=wanted > 1)


def whole(axes: list[Axis], lanes: int, goes_down: bool = False) -> Blocks:
    """Blocks that each span the last two axes."""
    axes = [Axis(1, dict.fromkeys(axes[0].strides, 0))] * (2 - len(axes)) + axes
    return Blocks(axes, [*[1] * (len(axes) - 2), axes[-2].size, axes[-1].size], lanes, goes_down)


def is_short_column(column: Axis, inner: Axis, bytes_moved: int) -> bool:
    """Whether the inner loop may go all the way down it."""
    is_near = bytes_moved < _BEYOND_CORE or column.size * inner.size <= _COMPACT
    return column.size <= (_SHORT_COLUMN if is_near else _MOST_STREAMS)


def arrange(
    axes: list[Axis],
    lanes: int,
    sums: Collection[Operand],
    memory: Collection[Operand],
    bytes_moved: int,
    only_sums: bool,
) -> Blocks:
    """`axes` are in memory's order. `sums` are the operands that accumulate, of those in `memory`.

    Packs run along the last axis, and the inner loop does too, unless one of these cases applies.
    """
    plain = whole(axes, lanes)
    *outer, inner = plain.axes

    def is_summed(axis: Axis) -> bool:
        return axis.is_row or (axis.size > 1 and any(not axis.strides[operand] for operand in sums))

    def block(rows: Axis, packs: Axis, goes_down: bool, tiles: tuple[int, int]) -> Blocks:
        rest = [axis for axis in plain.axes if axis is not rows and axis is not packs]
        sizes = [*[1] * len(rest), min(tiles[0], rows.size), min(tiles[1], packs.size)]
        others = math.prod(axis.size for axis in (*rest, rows))
        width = _fitting(lanes, packs.size) if others >= _MANY_ROWS else lanes
        return Blocks([*rest, rows, packs], sizes, width, goes_down)

    if row := next((axis for axis in outer if axis.is_row), None):
        return block(row, inner, True, (row.size, inner.size))
    longest = max(
        reversed(outer),
        key=lambda axis: (axis.size >= _MANY_ROWS and not is_summed(axis), min(axis.size, _STRIP)),
    )
    is_short = inner.size < (_SHORT_SUMMED_ROW if is_summed(inner) else _SHORT_ROW)
    if is_short and longest.size >= _MANY_ROWS:
        if not is_summed(longest):
            return block(inner, longest, True, (inner.size, longest.size))
        if not inner.is_row and 2 * inner.size <= lanes:
            return block(inner, longest, False, (inner.size, _STRIP))
    if not is_summed(inner):
        column = next((axis for axis in reversed(outer) if is_summed(axis)), None)
        # Beyond the caches, a kernel that also stores its elements has too many streams for this.
        if column and (only_sums or bytes_moved < BEYOND_CACHES):
            height = column.size if is_short_column(column, inner, bytes_moved) else _ROWS_AT_A_TIME
            return block(column, inner, True, (height, inner.size))
    if not inner.is_row and (across := _transposed_axis(outer, inner, memory)):
        tiles = (_TRANSPOSED_ROWS, max(_TRANSPOSED_LENGTH, lanes))
        return block(across, inner, not is_summed(inner), tiles)
    return block(outer[-1], inner, False, (outer[-1].size, inner.size))


def _fitting(lanes: int, length: int) -> int:
    """The width of pack that covers a row soonest."""
    costs = {lanes // share: cost for share, cost in _NARROWED.items() if lanes >= 2 * share}
    # One that is wider than the row would always be partial.
    widths = [width for width in costs if width <= length] or [min(costs)]
    return min(widths, key=lambda width: -(-length // width) * width * costs[width])


def _transposed_axis(outer: list[Axis], inner: Axis, memory: Collection[Operand]) -> Axis | None:
    """The fastest axis of an operand whose neighbours along `inner` are on other cache lines."""
    for operand in memory:
        moving = [
            axis for axis in outer if 0 < abs(axis.strides[operand]) < abs(inner.strides[operand])
        ]
        if moving and abs(inner.strides[operand]) >= 64:
            return min(moving, key=lambda axis: abs(axis.strides[operand]))
    return None

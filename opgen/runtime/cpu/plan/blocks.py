"""Cuts a stage's axes into blocks that suit the registers and the caches, and into tasks.

The cut depends only on shapes and strides, so the number of threads never changes a sum.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from opgen.language.operands import Operand
from opgen.runtime.cpu.frame import PAGE_BYTES
from opgen.runtime.schedule.job import Axis

# A launch that moves this many bytes outgrows a core's own caches, or all of the caches.
_BEYOND_CORE, BEYOND_CACHES = 2 << 20, 32 << 20
# A line of this many elements is long enough to be a stream of its own.
LONG_LINE = 256
# Work is counted in bytes moved plus instructions run. A task of this size takes microseconds.
_TASK_WORK = 1 << 17
_MOST_TASKS = 256
# Combining the copies of an accumulator takes at least this much work.
_COMBINING_WORK = 1 << 17
# The tasks' copies of accumulators take at most this many bytes in all, and this many copies.
_COPIES_BYTES, _MOST_COPIES = 1 << 20, 64
# Fewer lines than this take too little time to be worth a kernel for their length.
_MANY_LINES = 32
# Lines shorter than this leave so many lanes idle that packs run across them instead. The limit is
# higher for lines that are summed, because their lanes must also be folded together.
_SHORT_LINE, _SHORT_SUMMED_LINE = 8, 56
# Running across reads memory in bursts, so from `_FAR` bytes on it pays only for shorter lines.
_FAR, _SHORT_FAR_LINE = 8 << 20, 24
# A long axis that is moved inside a short one is cut to this length, to stay in the L1 cache.
_STRIP = 512
# A transposed block has this many lines, which span a few cache lines of the transposed operand.
_TRANSPOSED_LINES = 256
_TRANSPOSED_LENGTH = 32
# Columns are summed `_SUMMED_LINES` lines at a time, since each line is a stream from memory, and
# prefetchers follow about `_MOST_STREAMS`. Up to `_SHORT_COLUMN` lines may be summed at once if
# they are in a cache, or if they lie within `_COMPACT` elements and so make one stream.
_SUMMED_LINES, _MOST_STREAMS, _SHORT_COLUMN, _COMPACT = 8, 16, 64, 1 << 14
# A block that spans at most this many bytes is prefetched whole, while the block before it runs.
_PREFETCHED_BYTES = 1 << 16
# A pack of half or quarter width takes longer per element, as its latencies overlap less.
_NARROWED = {1: 100, 2: 110, 4: 135}


@dataclass(frozen=True)
class Blocks:
    # There are at least two axes. A block is a tile of the last two, and packs run along the last.
    axes: list[Axis]
    tiles: list[int]
    lanes: int
    # This is true if the kernel's inner loop goes down the lines of a tile, and not along them.
    goes_down: bool = False
    # Each task covers `task_length` elements of the axis `task_axis`. Zero means the whole axis.
    task_axis: int = 0
    task_length: int = 0
    # This is true if the launch takes long enough to be worth releasing the GIL.
    is_long: bool = False

    @property
    def piece(self) -> int:
        return self.task_length or self.axes[self.task_axis].size

    @property
    def tasks(self) -> int:
        return -(-self.axes[self.task_axis].size // self.piece)

    def is_compact(self, operand: Operand) -> bool:
        """Returns whether an operand's part of a block spans few enough bytes to prefetch whole."""
        lines, inner = self.axes[-2:]
        along = abs(inner.strides[operand]) * (self.lanes - 1)
        return abs(lines.strides[operand]) * self.tiles[-2] + along <= _PREFETCHED_BYTES

    @property
    def _looped(self) -> int:
        """Returns the number of the axis that the kernel's inner loop walks."""
        return len(self.axes) - 1 - self.goes_down

    def stands_still(self, operand: Operand) -> bool:
        """Returns whether an operand's address stays the same while the inner loop runs."""
        return self.axes[self._looped].strides[operand] == 0

    def completes(self, operand: Operand) -> bool:
        """Returns whether one run of the inner loop sees all the terms of an operand's sum."""
        summed = {k for k, a in enumerate(self.axes) if a.size > 1 and not a.strides[operand]}
        is_shared = self.task_axis == self._looped and self.tasks > 1
        is_cut = is_shared or self.tiles[self._looped] < self.axes[self._looped].size
        return self.stands_still(operand) and summed <= {self._looped} and not is_cut

    def copies(self, operand: Operand) -> int:
        """Returns how many copies of an accumulator keep two tasks from writing to one element."""
        return 1 if self.axes[self.task_axis].strides[operand] else self.tasks

    def shared(self, work_per_element: int, accumulators: Mapping[Operand, int]) -> "Blocks":
        """Returns these blocks divided into tasks. `accumulators` gives each one's bytes."""
        work = math.prod(axis.size for axis in self.axes) * work_per_element
        wanted = max(1, min(work // _TASK_WORK, _MOST_TASKS))
        # If threads shared the few lines of such a block, they would share its cache lines too.
        is_turned = self.goes_down or self.tiles[-1] < self.axes[-1].size
        is_narrow = is_turned and self.axes[-2].size <= _SHORT_COLUMN

        def granule(number: int) -> int:
            tile = self.tiles[number] if self.tiles[number] < self.axes[number].size else 1
            return max(4 * self.lanes, tile) if number == len(self.axes) - 1 else tile

        def most_tasks(number: int) -> int:
            axis = self.axes[number]
            most = min(wanted, axis.size // granule(number))
            copied = sum(size for each, size in accumulators.items() if not axis.strides[each])
            if copied:
                # Each copy is cleared and then summed, which must stay a small part of the work.
                affordable = work // (64 * copied + _COMBINING_WORK)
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
    """Returns blocks that each span the whole of the last two axes."""
    axes = [Axis(1, dict.fromkeys(axes[0].strides, 0))] * (2 - len(axes)) + axes
    return Blocks(axes, [*[1] * (len(axes) - 2), axes[-2].size, axes[-1].size], lanes, goes_down)


def is_short_column(column: Axis, inner: Axis, bytes_moved: int) -> bool:
    """Returns whether the inner loop may go all the way down `column` in one run."""
    is_near = bytes_moved < _BEYOND_CORE or column.size * inner.size <= _COMPACT
    return column.size <= (_SHORT_COLUMN if is_near else _MOST_STREAMS)


def crowds_the_cache(column: Axis, bytes_moved: int) -> bool:
    """Returns whether lines that are in a core's cache lie whole pages apart.

    They then share a few sets of the L1 cache, and evict each other as a loop goes down them.
    """
    strides = column.strides.values()
    return bytes_moved < _BEYOND_CORE and any(step and not step % PAGE_BYTES for step in strides)


def _may_store_down(column: Axis, inner: Axis, bytes_moved: int) -> bool:
    """Returns whether a kernel that stores its elements gains by summing a column in registers."""
    if column.size <= _SUMMED_LINES or inner.size < LONG_LINE:
        return bytes_moved < BEYOND_CACHES
    is_near = bytes_moved < _BEYOND_CORE and not crowds_the_cache(column, bytes_moved)
    return is_near and column.size <= _SHORT_COLUMN


def arrange(
    axes: list[Axis],
    lanes: int,
    sums: Collection[Operand],
    memory: Collection[Operand],
    bytes_moved: int,
    only_sums: bool,
) -> Blocks:
    """Returns the blocks for `axes`, which are in memory order.

    `memory` lists the operands that have memory, and `sums` lists those that accumulate. Packs and
    the inner loop run along the last axis, unless one of the cases below applies.
    """
    plain = whole(axes, lanes)
    *outer, inner = plain.axes

    def is_summed(axis: Axis) -> bool:
        return axis.is_row or (axis.size > 1 and any(not axis.strides[operand] for operand in sums))

    def block(lines: Axis, packs: Axis, goes_down: bool, tiles: tuple[int, int]) -> Blocks:
        rest = [axis for axis in plain.axes if axis is not lines and axis is not packs]
        sizes = [*[1] * len(rest), min(tiles[0], lines.size), min(tiles[1], packs.size)]
        others = math.prod(axis.size for axis in (*rest, lines))
        width = _fitting(lanes, packs.size) if others >= _MANY_LINES else lanes
        return Blocks([*rest, lines, packs], sizes, width, goes_down)

    if row := next((axis for axis in outer if axis.is_row), None):
        return block(row, inner, True, (row.size, inner.size))
    longest = max(
        reversed(outer),
        key=lambda axis: (axis.size >= _MANY_LINES and not is_summed(axis), min(axis.size, _STRIP)),
    )
    is_short = inner.size < (_SHORT_SUMMED_LINE if is_summed(inner) else _SHORT_LINE)
    is_short = is_short and (inner.size < _SHORT_FAR_LINE or bytes_moved < _FAR)
    if is_short and longest.size >= _MANY_LINES:
        if not is_summed(longest):
            return block(inner, longest, True, (inner.size, longest.size))
        if not inner.is_row and 2 * inner.size <= lanes:
            return block(inner, longest, False, (inner.size, _STRIP))
    if not is_summed(inner):
        column = next((axis for axis in reversed(outer) if is_summed(axis)), None)
        if column and (only_sums or _may_store_down(column, inner, bytes_moved)):
            height = column.size if is_short_column(column, inner, bytes_moved) else _SUMMED_LINES
            return block(column, inner, True, (height, inner.size))
    if not inner.is_row and (across := _transposed_axis(outer, inner, memory)):
        tiles = (_TRANSPOSED_LINES, max(_TRANSPOSED_LENGTH, lanes))
        return block(across, inner, not is_summed(inner), tiles)
    return block(outer[-1], inner, False, (outer[-1].size, inner.size))


def _fitting(lanes: int, length: int) -> int:
    """Returns the width of pack that covers a line of `length` elements soonest."""
    costs = {lanes // share: cost for share, cost in _NARROWED.items() if lanes >= 2 * share}
    # A pack that is wider than the line would always be partial.
    widths = [width for width in costs if width <= length] or [min(costs)]
    return min(widths, key=lambda width: -(-length // width) * width * costs[width])


def _transposed_axis(outer: list[Axis], inner: Axis, memory: Collection[Operand]) -> Axis | None:
    """Returns the fastest axis of an operand that steps a cache line or more along `inner`."""
    for operand in memory:
        stride = abs(inner.strides[operand])
        moving = [axis for axis in outer if 0 < abs(axis.strides[operand]) < stride]
        if moving and stride >= 64:
            return min(moving, key=lambda axis: abs(axis.strides[operand]))
    return None

"""What a CPU kernel is compiled for, and the array of integers that it is called with."""

from typing import NamedTuple

from opgen.runtime.jit.variant import Access


class Variant(NamedTuple):
    accesses: tuple[Access, ...]
    lanes: int
    # Whether all passes run on each row in turn, with its totals in registers.
    is_fused: bool = False
    # Whether the arrays are beyond the caches, so that loads prefetch.
    prefetches: bool = False
    # Whether an output bypasses the caches, which saves reading the lines that it overwrites.
    streams: bool = False
    # Whether the loops are swapped, so that sums down the columns stay in registers.
    goes_down: bool = False


# A frame is the block's size, then these words for each operand whose mode is not "none".
ROWS, LENGTH, HEADER = range(3)
ADDRESS, ROW_STRIDE, STRIDE, STEP, EXTENT, WORDS = range(6)
# STEP is the distance between an accumulator's planes. For `m.take` it is the stride along the
# row that is read, and EXTENT is that row's length.

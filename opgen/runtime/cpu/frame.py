"""What a CPU kernel is compiled for, and the array of integers that it is called with."""

from typing import Literal, NamedTuple

from opgen.runtime.lower.access import Access

# How a row ends: with a pack that may be partial, with one that moves back to overlap the pack
# before it, or with one that happens to be full.
Tail = Literal["partial", "overlapping", "full"]


class CpuVariant(NamedTuple):
    accesses: tuple[Access, ...]
    lanes: int
    # Whether all passes run on each row in turn, with its totals in registers.
    is_fused: bool = False
    # Whether the loops are swapped: the inner one goes down the block, a pack from each row.
    goes_down: bool = False
    tail: Tail = "partial"
    # The operands that accumulate in registers for as long as the inner loop runs, and those of
    # them that are complete by then, and are rounded straight to their arrays.
    running: tuple[int, ...] = ()
    complete: tuple[int, ...] = ()
    # The most rows that are transposed at a time.
    depth: int = 1
    # Whether rows are short enough to keep costly values on the stack, from one pass to the next.
    recalls: bool = False
    # Whether the arrays are beyond the caches, so that loads prefetch.
    prefetches: bool = False
    # Whether the output bypasses the caches, which saves reading the lines that it overwrites.
    streams: bool = False


# A frame is the block's size, then these words for each operand whose mode is not "none".
ROWS, LENGTH, HEADER = range(3)
ADDRESS, ROW_STRIDE, STRIDE, STEP, EXTENT, WORDS = range(6)
# STEP is the distance between an accumulator's planes. For `m.take` it is the stride along the
# row that is read, and EXTENT is that row's length. An immediate number is its ADDRESS.

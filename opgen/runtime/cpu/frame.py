"""The variant that a CPU kernel is compiled for, and the frame that it takes as its argument."""

from typing import Literal, NamedTuple

from opgen.runtime.lower.access import Access

# Addresses that are a multiple of this apart share a set of the L1 cache.
PAGE_BYTES = 4096
# A line's last pack may be partial, may move back to overlap the pack before it, or is always full.
Tail = Literal["partial", "overlapping", "full"]


class CpuVariant(NamedTuple):
    accesses: tuple[Access, ...]
    lanes: int
    # This is true if all passes run on one row before the next, with its totals in registers.
    is_fused: bool = False
    # This is true if the loops are swapped, so that the inner loop takes one pack from each line.
    goes_down: bool = False
    tail: Tail = "partial"
    # The `running` operands accumulate in registers while the inner loop runs. The `complete` ones
    # have all of their terms when it ends, and are rounded straight to their arrays.
    running: tuple[int, ...] = ()
    complete: tuple[int, ...] = ()
    # At most this many lines are transposed at a time.
    depth: int = 1
    # This is true if a row is short enough to keep costly values on the stack between passes.
    recalls: bool = False
    # This is true if loads prefetch, because the arrays are too large for the caches.
    prefetches: bool = False
    # This is true if stores bypass the caches, which saves reading the cache lines they overwrite.
    streams: bool = False
    # This is true if a line may be walked from its end, where stores would hold up later loads.
    may_reverse: bool = False


# A frame is an array of 64-bit words. It starts with the number of lines in the block and their
# length. The words from ADDRESS to EXTENT follow for each operand whose mode is not "none".
LINES, LENGTH, HEADER = range(3)
ADDRESS, LINE_STRIDE, STRIDE, STEP, EXTENT, WORDS = range(6)
# STEP is the distance between an accumulator's planes. For `m.take`, STEP is the stride along the
# row that is read, and EXTENT is that row's length. An immediate number is passed in ADDRESS.

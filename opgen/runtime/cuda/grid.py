"""How many threads and blocks share each sum. It depends on sizes alone, and so do a sum's bits."""

from typing import NamedTuple

from opgen.runtime.cuda.frame import THREADS, WARP

# Blocks that fill a large GPU. The number is the same on every GPU, so that sums are too.
FULL_GRID = 1024
# Fewer steps than this per thread would not repay combining the threads' accumulators.
_LEAST_STEPS = 8


class Grid(NamedTuple):
    """A group of threads takes one pack of the kept axes, and divides the summed axes."""

    # Positions along each kind of axes. The innermost axis is counted in packs.
    kept: int
    summed: int
    is_summed_inner: bool

    @property
    def group_bits(self) -> int:
        """The threads in a group, as a power of two."""
        busy = _bits_for(self.summed // _LEAST_STEPS)
        if self.is_summed_inner:
            # A warp reads adjacent packs of one row, if the row has that many.
            return min(max(busy, _bits_for(min(self.summed, WARP))), _bits_for(THREADS))
        # A warp reads adjacent columns, and only the block's other warps can join its groups.
        spare = _bits_for(THREADS) - _bits_for(min(self.kept, WARP))
        needed = _bits_for(FULL_GRID * THREADS // max(self.kept, 1))
        return min(busy, spare, needed)

    @property
    def blocks(self) -> int:
        return -(-self.kept // (THREADS >> self.group_bits))

    @property
    def chunks(self) -> int:
        """The blocks that should share each sum, and leave partial sums for another launch."""
        steps = self.summed >> self.group_bits
        return max(1, min(FULL_GRID // max(self.blocks, 1), steps // _LEAST_STEPS))


def _bits_for(count: int) -> int:
    return max(count - 1, 0).bit_length()

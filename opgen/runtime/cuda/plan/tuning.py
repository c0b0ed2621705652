"""The launch constants. `python -m benchmarks.gpu.sweep` times other values of each on a GPU.

They are the same on every GPU, so that a sum adds its terms in the same order everywhere.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    # The threads in a block, unless one row needs more.
    threads: int = 256
    # The packs that a thread loads before it uses the first, over all the arrays that it reads.
    loads: int = 4
    # The packs of a row that a thread keeps in registers, and the most that the longest rows take.
    packs: int = 4
    most_packs: int = 8
    # The size classes: a row goes to the smallest of these groups of threads that holds it.
    groups: tuple[int, ...] = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
    # The size classes for rows whose neighbours are adjacent in memory, as in a sum down columns.
    strided_groups: tuple[int, ...] = (1, 8, 32, 128, 256, 512)
    # The threads that share a row which is too long for registers.
    long_row_threads: int = 1024
    # The blocks that fill a large GPU. A reduction with fewer rows cuts them into chunks.
    full_grid: int = 1024
    # The fewest turns of a thread's loop that repay cutting a row into chunks.
    least_turns: int = 4
    # A row-wise op takes extra launches to cut its rows only if they are this few and this long.
    few_rows: int = 64
    long_row: int = 1 << 17
    # For a kernel that also sums its columns, as a norm's gradient does: the packs per thread, the
    # most threads in a block, the blocks to aim for, and the fewest rows in a block.
    column_packs: int = 2
    column_threads: int = 512
    column_blocks: int = 264
    column_rows: int = 32
    # The fewest rows in a block that sums only a window of the columns.
    window_rows: int = 256
    # The rows of a tile that is transposed through shared memory.
    tile_rows: int = 32
    # Up to this many packs, a pointwise op gives each thread only one.
    small: int = 2048
    # Roughly the most instructions that a thread's packs may unroll to.
    unrolled: int = 1536


TUNING = Tuning()

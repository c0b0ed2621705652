"""The launch constants. `python -m benchmarks.gpu.sweep` times other values of each on a GPU.

They are the same on every GPU, so that a sum adds its terms in the same order everywhere.
"""

from dataclasses import dataclass


@dataclass
class Tuning:
    # A block has this many threads, unless one row needs more.
    threads: int = 256
    # A thread loads this many packs, over all the arrays that it reads, before it uses the first.
    loads: int = 4
    # A thread keeps `packs` packs of a row in registers, or `most_packs` for the longest rows.
    packs: int = 4
    most_packs: int = 8
    # These are the size classes. A row gets the smallest of these groups of threads that holds it.
    groups: tuple[int, ...] = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
    # These are the size classes for rows that lie side by side in memory, as in a sum down columns.
    strided_groups: tuple[int, ...] = (1, 8, 32, 128, 256, 512)
    # Up to this many threads share a row that is too long for registers.
    long_row_threads: int = 1024
    # This many blocks fill a large GPU. A reduction with fewer rows cuts them into chunks.
    full_grid: int = 1024
    # A row is cut into chunks only if each thread's loop still has this many turns.
    least_turns: int = 4
    # A row-wise op takes extra launches to cut its rows only if they are this few and this long.
    few_rows: int = 64
    long_row: int = 1 << 17
    # A kernel that also sums its columns, as a norm's gradient does, takes these: the packs per
    # thread, the most threads in a block, the blocks to aim for, and the fewest rows in a block.
    column_packs: int = 2
    column_threads: int = 512
    column_blocks: int = 264
    column_rows: int = 32
    # A block that sums only a window of the columns takes at least this many rows.
    window_rows: int = 256
    # A tile that is transposed through shared memory has at most this many rows.
    tile_rows: int = 32
    # Up to this many packs, a pointwise op gives each thread only one.
    small: int = 2048
    # A thread's packs may unroll to roughly this many instructions at most.
    unrolled: int = 1536


TUNING = Tuning()

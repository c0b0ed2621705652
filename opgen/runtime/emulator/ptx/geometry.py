"""Checks the shape of a launch against CUDA's limits and the kernel's own."""

from collections.abc import Sequence
from math import prod
from operator import index

from opgen.runtime.emulator.ptx.errors import Index
from opgen.runtime.emulator.ptx.model import Function

_MAX_GRID = (2**31 - 1, 65535, 65535)
_MAX_BLOCK = (1024, 1024, 64)
_MAX_THREADS = 1024
_MAX_SHARED_BYTES = 48 * 1024


def check_grid(grid: Sequence[int]) -> Index:
    return _extents("grid", grid, _MAX_GRID)


def check_block(block: Sequence[int], entry: Function) -> Index:
    extents = _extents("block", block, _MAX_BLOCK)
    if prod(extents) > _MAX_THREADS:
        raise ValueError(f"block {extents} has more than {_MAX_THREADS} threads")
    if entry.max_block and prod(extents) > prod(entry.max_block):
        raise ValueError(f"block {extents} has more threads than .maxntid {entry.max_block}")
    if entry.required_block and extents != _pad(entry.required_block, 1):
        raise ValueError(f"block {extents} is not the .reqntid {entry.required_block}")
    return extents


def check_shared_memory(size: int) -> None:
    if size > _MAX_SHARED_BYTES:
        raise ValueError(
            f"a block has {_MAX_SHARED_BYTES} bytes of static shared memory, not {size}"
        )


def linear_index(block: Sequence[int], grid: Index) -> int:
    x, y, z = position = _pad(block, 0)
    if not all(0 <= i < extent for i, extent in zip(position, grid, strict=True)):
        raise ValueError(f"block {position} is outside the grid {grid}")
    return x + grid[0] * (y + grid[1] * z)


def _extents(what: str, shape: Sequence[int], limits: Index) -> Index:
    extents = _pad(shape, 1)
    if not all(1 <= extent <= limit for extent, limit in zip(extents, limits, strict=True)):
        raise ValueError(f"{what} {extents} is not between (1, 1, 1) and {limits}")
    return extents


def _pad(numbers: Sequence[int], filler: int) -> Index:
    if not 1 <= len(numbers) <= 3:
        raise ValueError(f"expected 1 to 3 dimensions, got {tuple(numbers)}")
    x, y, z, *_ = *map(index, numbers), filler, filler
    return x, y, z

"""What a CUDA kernel is compiled for, and the 64-bit parameters that it is launched with."""

from functools import cache
from typing import Any, NamedTuple

from opgen.runtime.jit.variant import Access

THREADS = 256
WARP = 32
KEPT, SUMMED = "kept", "summed"


class Variant(NamedTuple):
    accesses: tuple[Access, ...]
    lanes: int
    kept_rank: int
    # None where nothing is summed, so that there is no loop.
    summed_rank: int | None = None
    # Which of the two holds the axis that a pack lies along.
    inner: str = KEPT
    # Whether counts and offsets need 64 bits.
    is_large: bool = False
    # Whether all passes run in one launch, with each row's totals in registers.
    is_fused: bool = False

    def rank(self, space: str) -> int:
        return self.kept_rank if space == KEPT else self.summed_rank or 0


@cache
def parameters(variant: Variant) -> tuple[Any, ...]:
    """The name of each parameter. An operand's begins with the operand's number."""
    names: list[Any] = [KEPT]
    if variant.summed_rank is not None:
        # The threads that share a pack, as a power of two, and the blocks that do.
        names += SUMMED, "group_bits", "chunks"
    axes = [(space, axis) for space in (KEPT, SUMMED) for axis in range(variant.rank(space))]
    for space, axis in axes:
        # The outermost coordinate is what the divisions leave.
        names += [("size", space, axis), ("magic", space, axis)] if axis else []
    for number, access in enumerate(variant.accesses):
        if access.mode == "immediate":
            names += (number, "low"), (number, "high")
        elif access.mode != "none":
            names += (number, "address"), *((number, *axis) for axis in axes)
            names += [(number, "lane")] if access.mode in ("strided", "index", "row") else []
            names += [(number, "step"), (number, "extent")] if access.mode == "row" else []
            names += [(number, "chunk")] if access.combine else []
    return tuple(names)


def magic(divisor: int) -> int:
    """m | s << 32, such that n // divisor is (mulhi(n, m) + n) >> s for every n below 2**31."""
    divisor = max(divisor, 1)
    shift = (divisor - 1).bit_length()
    return ((1 << 32) * ((1 << shift) - divisor) // divisor + 1) & 0xFFFFFFFF | shift << 32

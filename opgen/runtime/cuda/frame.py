"""What a CUDA kernel is compiled for, and the 64-bit parameters that it is launched with.

A launch divides the axes into two spaces. Each position in the kept space is a row, and a group of
threads shares that row and walks along it, through the walked space. A pointwise op has rows too:
its whole array is one row, or else each line along its innermost axis is.
"""

from functools import cache
from typing import Any, NamedTuple

from opgen.language.operands import Operand
from opgen.runtime.lower.access import Access

WARP = 32
# A block of up to this many threads can give each one the most registers that a thread may have.
UNCROWDED = 256
# The widest access to memory, and so the alignment that a plan depends on.
PACK_BYTES = 16
KEPT, WALKED = "kept", "walked"
# The words in a table of parameters. The driver copies all of them at each launch, and takes at
# most 32,764 bytes.
TABLE_SIZES = (256, 4088)


class Use(NamedTuple):
    """How a kernel reaches one operand."""

    operand: Operand
    access: Access
    # The spaces along which its elements change.
    spaces: tuple[str, ...] = ()
    # For adjacent elements, whether every pack is aligned, so that one access moves it.
    is_aligned: bool = False
    # Whether each chunk of a row, or each block of rows, writes a copy of its own.
    is_partial: bool = False


class Team(NamedTuple):
    """How the threads of a block share its rows."""

    threads: int
    # The threads that share a row, and the packs of it that each one handles at a time.
    group: int
    packs: int
    # Whether the group loops. Without a loop, it holds all of its part of the row in registers.
    loops: bool = False
    # Whether several blocks share a row, each taking one chunk of it.
    is_chunked: bool = False

    @property
    def rows(self) -> int:
        """The rows, or packs of rows, that a block works on at once."""
        return self.threads // self.group


class CudaVariant(NamedTuple):
    uses: tuple[Use, ...]
    team: Team
    # The elements in a pack, and the space whose innermost axis a pack lies along.
    lanes: int
    inner: str
    kept_rank: int
    walked_rank: int
    # Where rows start or end off the boundary of a pack, the operand whose address
    # settles how many elements at each end are handled one by one.
    lead: Operand | None = None
    # Whether a block takes one set of rows after another, as it does to total their columns.
    repeats: bool = False
    # Whether counts and offsets need 64 bits.
    is_large: bool = False
    # If one launch serves several calls, the words in its table, which has a line for each call.
    table: int = 0

    def rank(self, space: str) -> int:
        return self.kept_rank if space == KEPT else self.walked_rank

    def lanes_along(self, space: str) -> int:
        return self.lanes if space == self.inner else 1

    def has_unit_stride(self, use: Use, space: str, axis: int) -> bool:
        """Whether the stride along this axis is the size of an element, and needs no parameter."""
        is_innermost = space == self.inner and axis == self.rank(space) - 1
        return is_innermost and use.access.mode == "unit"


@cache
def parameters(variant: CudaVariant) -> tuple[Any, ...]:
    """The name of each parameter. An operand's name is a tuple that begins with the operand."""
    names: list[Any] = [space for space in (KEPT, WALKED) if variant.rank(space)]
    if variant.team.is_chunked:
        names += ["span"] * variant.team.loops
        names += ["chunks", ("magic", "chunks")] * bool(variant.kept_rank)
    names += ["row_blocks"] * variant.repeats
    for space in (KEPT, WALKED):
        # The outermost coordinate is what the divisions leave.
        for axis in range(1, variant.rank(space)):
            names += ("size", space, axis), ("magic", ("size", space, axis))
    for use in variant.uses:
        if use.access.mode == "immediate":
            names += (use.operand, "low"), (use.operand, "high")
            continue
        axes = [(space, axis) for space in use.spaces for axis in range(variant.rank(space))]
        names += [(use.operand, "address")] * (use.access.mode != "index")
        names += [(use.operand, *axis) for axis in axes if not variant.has_unit_stride(use, *axis)]
        names += [(use.operand, "step"), (use.operand, "extent")] * (use.access.mode == "gather")
        names += [(use.operand, "part")] * use.is_partial
    return tuple(names)


def magic(divisor: int) -> int:
    """m | s << 32, such that n // divisor is (mulhi(n, m) + n) >> s for every n below 2**31."""
    divisor = max(divisor, 1)
    shift = (divisor - 1).bit_length()
    return ((1 << 32) * ((1 << shift) - divisor) // divisor + 1) & 0xFFFFFFFF | shift << 32

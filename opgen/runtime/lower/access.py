"""What a kernel is compiled for: the dtype of each operand, and the way that it is reached."""

from typing import Literal, NamedTuple

from opgen.language import dtypes

Mode = Literal[
    "none",  # Not used by this launch: a load gives zeros, and a store is dropped.
    "unit",  # Elements are adjacent, so a pack is one vector access.
    "broadcast",  # One element serves a whole pack.
    "strided",  # Any other stride: one access per lane.
    "across",  # Strided, but rows are adjacent: tiles of it are transposed.
    "index",  # No memory: the position is the value.
    "gather",  # The start of a row, for `m.take`.
    "immediate",  # A number that is passed by value.
]


class Access(NamedTuple):
    mode: Mode
    # As it is stored, and as it is computed with.
    dtype: str
    type: str
    # Whether it is stored in the other byte order.
    swapped: bool = False
    # For what is written: how values that fall on one element are combined, if any do.
    combine: str | None = None
    # Whether it is a row's total that stays in registers for the passes that follow.
    is_held: bool = False
    # Whether it is a whole row for `m.take`, even in a launch that does not use it.
    is_gathered: bool = False
    # Whether this launch writes it. A total is written by one launch, and only read by the next.
    is_written: bool = False


def accumulator_of(combine: str, type: str, is_cuda: bool) -> tuple[str, int]:
    """The type of an accumulator, and how many of them it takes.

    Floats sum in a wider type. Where there is none, or it is slow, as on most GPUs, a second
    accumulator gathers the rounding errors of the first.
    """
    if combine in ("max", "min"):
        return type, 1
    if dtypes.kind(type) in "bi":
        return "int64", 1
    wide = type if is_cuda else dtypes.promote(type, "float64")
    return wide, 2 if combine == "sum" and wide == type else 1

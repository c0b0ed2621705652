"""Describes how a kernel reaches each operand, and which dtypes the operand has."""

from typing import Literal, NamedTuple

from opgen.language import dtypes

Mode = Literal[
    "none",  # This launch does not use the operand. A load gives zeros, and a store is dropped.
    "unit",  # Elements are adjacent, so a pack is one vector access.
    "broadcast",  # One element serves a whole pack.
    "strided",  # Elements have any other stride, so each lane is a separate access.
    "across",  # Lanes are strided, but another axis is contiguous, so tiles are transposed.
    "index",  # The operand has no memory, and its value is its position.
    "gather",  # A load gives the start of a row, for `m.take` to read from.
    "immediate",  # The operand is a number that is passed by value.
]


class Access(NamedTuple):
    mode: Mode
    # The operand is stored as `dtype`, and the formula computes with it as `type`.
    dtype: str
    type: str
    # This is true if the operand is stored in the other byte order.
    swapped: bool = False
    # If several values are written to one element, this says how they combine, such as "sum".
    combine: str | None = None
    # This is true for a row's total that stays in registers for the passes that follow.
    is_held: bool = False
    # This is true for a row that `m.take` reads, even in a launch that does not use it.
    is_gathered: bool = False
    # This is true if this launch writes the operand. A later launch may only read the same total.
    is_written: bool = False
    # This is true for the position in the whole space, if it rises by 1 from lane to lane.
    is_consecutive: bool = False


def accumulator_of(combine: str, type: str, is_cuda: bool) -> tuple[str, int]:
    """Returns an accumulator's type, and its number of planes, which are values of that type.

    Floats are summed in a wider type. If there is none, or if it is slow, as on most GPUs, a second
    plane collects the rounding errors of the first.
    """
    if combine in ("max", "min"):
        return type, 1
    if dtypes.kind(type) in "bi":
        return dtypes.summed_as(type), 1
    wide = type if is_cuda else dtypes.promote(type, "float64")
    return wide, 2 if combine == "sum" and wide == type else 1

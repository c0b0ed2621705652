"""Describes each value that a kernel reads or writes, and where in the loop it is found.

A kernel loops over rows, and over the columns of each row. An elementwise formula has one row,
which holds all its elements. An operand's `IndexMap` leads from that position in the loop to a
position in the operand.
"""

from typing import Literal, NamedTuple

# A coordinate of an operand is the loop's own, or is always 0, or is computed by the formula.
# Along an axis of size 1, a coordinate that follows the loop stays at 0, which is broadcasting.
Coordinate = Literal["follows", "fixed", "computed"]
Role = Literal["input", "output", "total", "index", "size", "position", "precision"]


class IndexMap(NamedTuple):
    row: Coordinate
    column: Coordinate


ELEMENT = IndexMap("follows", "follows")
PER_ROW = IndexMap("follows", "fixed")
PER_COLUMN = IndexMap("fixed", "follows")
SCALAR = IndexMap("fixed", "fixed")


class Operand(NamedTuple):
    """A value that a pass reads or writes, such as `Operand.input("weight", PER_COLUMN)`."""

    role: Role
    # An input or an output has the name that the op gives it. Names are unique only within a role.
    name: str
    map: IndexMap = ELEMENT
    # A total combines its terms with "sum", "prod", "max" or "min".
    combine: str | None = None

    @classmethod
    def input(cls, name: str, map: IndexMap = ELEMENT) -> "Operand":
        return cls("input", name, map)

    @classmethod
    def output(cls, name: str, map: IndexMap = ELEMENT) -> "Operand":
        return cls("output", name, map)

    @classmethod
    def total(cls, combine: str, number: int) -> "Operand":
        return cls("total", f"{combine}_{number}", PER_ROW, combine)

    @classmethod
    def precision(cls, output: str = "") -> "Operand":
        """Returns an operand that has only a dtype: the named output's, or else that of draws."""
        return cls("precision", f"{output}_draws" if output else "draws", SCALAR)

    def gathered(self) -> "Operand":
        """Returns the same tensor as `m.take` reads it, at a column that the formula computes."""
        return self._replace(map=self.map._replace(column="computed"))

    @property
    def is_gathered(self) -> bool:
        return "computed" in self.map


# These operands hold the values of `m.index()` and `m.size()`.
INDEX, SIZE = Operand("index", "index", PER_COLUMN), Operand("size", "size", SCALAR)
# This holds the element's position in the whole space, counted in C order. Like `INDEX`, it has no
# memory: its value is a start, plus a stride times the loop's coordinate along each axis.
POSITION = Operand("position", "flat_index", ELEMENT)

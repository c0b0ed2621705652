"""The functions that a generated CUDA kernel imports.

A generated kernel is a loop over a row for each pass of its formula. The planner calls it once, on
symbols, and these functions record what it loads, totals and stores. The planner then decides how
threads share those loops, so one text serves every size and layout.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opgen.runtime.cuda.graph import Expr, as_node
from opgen.runtime.format_1 import formula_mark as formula  # noqa: F401


@dataclass
class Cell:
    """An operand of a kernel that is being recorded."""

    # A load returns this node, which is an input's element or the value that was last stored.
    value: Expr | None = None
    # If the operand is a total, this function makes the total's node from a term.
    totalled: Callable[[Expr], Expr] | None = None
    is_per_row: bool = False


@dataclass
class Recording:
    cells: list[Cell] = field(default_factory=list)
    # This is true if the running loop has one turn per row, and not one per element.
    is_per_row: bool = False


def operands(frame: Recording) -> list[Cell]:
    """Returns the kernel's inputs, totals and outputs."""
    return frame.cells


def steps(frame: Recording) -> int:
    """Returns the length of a loop over a row's elements. One recorded turn stands for all."""
    frame.is_per_row = False
    return 1


def row_results(frame: Recording) -> int:
    """Returns the length of a loop that gives one result for each row."""
    frame.is_per_row = True
    return 1


def position(frame: Recording, step: int) -> Recording:
    return frame


def load(operand: Cell, at: Recording) -> Expr | None:
    return operand.value


def store(operand: Cell, at: Recording, value: Any) -> None:
    """Writes an element of an output, or adds a term to a total."""
    operand.value = operand.totalled(as_node(value)) if operand.totalled else as_node(value)
    operand.is_per_row = at.is_per_row


# A cell knows how it combines values, so these names only inform the reader.
accumulate_max = accumulate_min = accumulate_prod = accumulate_sum = store_gradient = store


def finish(operand: Cell) -> None:
    """Marks the end of a total's terms. The planner finds that point from the graph."""

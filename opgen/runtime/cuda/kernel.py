"""What a generated CUDA kernel imports.

A generated kernel is a loop over a row for each pass of its formula. The planner calls it once, on
symbols, and these functions record what it loads, totals and stores. The planner then decides how
threads share those loops, so one text serves every size and layout.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from opgen.runtime.cuda.graph import Node, as_node
from opgen.runtime.symbols import Typed, type_of

__all__ = ["finish", "formula", "load", "operands", "position", "row_results", "steps", "store"]


@dataclass
class Cell:
    """An operand of a kernel that is being recorded."""

    # What a load gives: an input's element, or whatever was last stored.
    value: Node | None = None
    # For a total of the row, the function from a term to the total.
    totalled: Callable[[Node], Node] | None = None
    is_per_row: bool = False


@dataclass
class Frame:
    cells: list[Cell] = field(default_factory=list)
    # Whether the loop that is running has one turn per row, and not one per element.
    is_per_row: bool = False


def operands(frame: Frame) -> list[Cell]:
    """The kernel's inputs, totals and outputs."""
    return frame.cells


def steps(frame: Frame) -> int:
    """The length of a loop over a row's elements. One recorded turn stands for all of them."""
    frame.is_per_row = False
    return 1


def row_results(frame: Frame) -> int:
    """The length of a loop that gives one result for each row."""
    frame.is_per_row = True
    return 1


def position(frame: Frame, step: int) -> Frame:
    return frame


def load(operand: Cell, at: Frame) -> Node | None:
    return operand.value


def store(operand: Cell, at: Frame, value: Any) -> None:
    """Writes an element of an output, or adds a term to a total."""
    operand.value = operand.totalled(as_node(value)) if operand.totalled else as_node(value)
    operand.is_per_row = at.is_per_row


def finish(operand: Cell) -> None:
    """Marks the end of a total's terms. The planner finds that point from the graph."""


def formula(function: Callable[..., Any]) -> Any:
    """Marks the function that one pass computes, and gives it a way to its results' types."""

    def result_types(*symbols: Typed) -> list[str]:
        result = function(*symbols)
        return list(map(type_of, result if isinstance(result, tuple) else (result,)))

    vars(function)["types"] = result_types
    return function

"""What the generator knows about an entry's formula once it has traced it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from opgen.codegen.kernel_files import Found
from opgen.codegen.params import ParamList, as_spec
from opgen.formula.graph import Graph, Level, level_of
from opgen.formula.passes import Passes
from opgen.language import dtypes
from opgen.language.operands import ELEMENT, IndexMap, Operand, Role
from opgen.runtime import spec

# This holds a Python value or a graph node for each of an entry's arguments, by name.
Values = Mapping[str, Any]


@dataclass(frozen=True)
class AxesRule:
    """A row's axes: the value of the one parameter, or an `axes=` function of the parameters."""

    params: ParamList
    function: Found | None = None

    @property
    def described(self) -> spec.Axes:
        return spec.Axes(as_spec(self.params), self.function.source if self.function else None)


@dataclass(frozen=True)
class Rows:
    # This is None for an elementwise formula.
    axes: AxesRule | None = None
    # This has the index map of each tensor that lacks an element at some positions of the loop.
    maps: Mapping[tuple[Role, str], IndexMap] = field(default_factory=dict)

    def operand(self, role: Role, name: str) -> Operand:
        return Operand(role, name, self.maps.get((role, name), ELEMENT))


@dataclass(frozen=True, eq=False)
class Traced:
    """One case of a formula: the value of each output, by name, and the passes behind them."""

    outputs: dict[str, Any]
    plan: Passes
    # This maps each output to its dtype for each combination of the groups' dtypes.
    types: dict[str, dict[tuple[str, ...], str]]
    # These are the first static values that gave this case.
    choice: Mapping[str, Any]


class BoundFormula(ABC):
    groups: tuple[spec.Group, ...]
    rows: Rows
    is_gradient: bool
    graph: Graph
    # This returns the outputs' values in a graph, given the entry's arguments by name.
    compute: Callable[[Graph, Values], list[Any]]
    # This counts the calls of the written function, for this entry and for its derived gradients.
    trace_count: int
    traced: list[Traced]
    # This holds each output's `types` from the last case that has the output.
    result_types: dict[str, dict[tuple[str, ...], str]]
    # `cases` is keyed by the values of these static arguments. A string is an error message.
    selectors: list[str]
    cases: dict[tuple[Any, ...], Traced | str]

    @abstractmethod
    def trace_again(self, case: Traced, function: Callable[..., Any]) -> dict[str, Any]:
        """Returns the outputs of `function` for a case's static values, in the same graph."""

    @property
    def reads(self) -> set[str]:
        """Returns the names of the arguments whose values some case reads."""
        steps = (step for case in self.traced for step in case.plan.passes)
        return {each.name for step in steps for each in step.reads if each.role == "input"}

    @property
    def whole_outputs(self) -> set[str]:
        """Returns the outputs that are masks or indices even when the first group holds floats."""
        return {
            name
            for name, types in self.result_types.items()
            if {dtypes.kind(t) for given, t in types.items() if dtypes.kind(given[0]) == "f"}
            in ({"b"}, {"i"})
        }

    def is_per_row(self, output: str, value: Any) -> bool:
        """Returns whether an output is computed once per row, and not per element."""
        level = level_of(self.rows.operand("output", output))
        if not self.is_gradient:
            return level < Level.ELEMENT
        # A per-row gradient whose value varies along the row is computed per element, and summed.
        return self.rows.axes is not None and max(level, level_of(value)) < Level.ELEMENT

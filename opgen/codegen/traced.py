"""What the generator knows about an entry's formula once it has traced it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from opgen.codegen.kernel_files import Found
from opgen.codegen.params import Param, as_spec
from opgen.formula.graph import Graph, Level, level_of
from opgen.formula.passes import Passes
from opgen.language import dtypes
from opgen.language.operands import ELEMENT, IndexMap, Operand, Role
from opgen.runtime import spec


@dataclass(frozen=True)
class AxesRule:
    """The one parameter, or what a declaration's `axes=` function makes of the parameters."""

    params: tuple[Param, ...]
    function: Found | None = None

    @property
    def described(self) -> spec.Axes:
        return spec.Axes(as_spec(self.params), self.function.source if self.function else None)


@dataclass(frozen=True)
class Rows:
    # This is None for an elementwise formula.
    axes: AxesRule | None = None
    # The index map of each tensor that does not have an element at every position of the loop.
    maps: Mapping[tuple[Role, str], IndexMap] = field(default_factory=dict)

    def operand(self, role: Role, name: str) -> Operand:
        return Operand(role, name, self.maps.get((role, name), ELEMENT))


@dataclass(frozen=True, eq=False)
class Traced:
    """One case of a formula: the value of each output, by name, and the passes behind them."""

    outputs: dict[str, Any]
    plan: Passes
    # By output, its type for each combination of the groups' types.
    types: dict[str, dict[tuple[str, ...], str]]
    # The first static values that gave this case.
    choice: Mapping[str, Any]


class BoundFormula(ABC):
    groups: tuple[spec.Group, ...]
    rows: Rows
    is_gradient: bool
    graph: Graph
    # Returns the outputs' values in a graph, from the entry's arguments by name.
    compute: Callable[[Graph, Mapping[str, Any]], list[Any]]
    # How many times the written function has been called for this entry and its gradients.
    trace_count: int
    traced: list[Traced]
    # By output, its types in the last case that has it.
    result_types: dict[str, dict[tuple[str, ...], str]]
    # `cases` is keyed by the values of these static arguments. A string is an error message.
    selectors: list[str]
    cases: dict[tuple[Any, ...], Traced | str]

    @abstractmethod
    def trace_again(self, case: Traced, function: Callable[..., Any]) -> dict[str, Any]:
        """Returns the outputs of `function` for a case's static values, in the same graph."""

    @property
    def reads(self) -> set[str]:
        """The names of the arguments whose values some case reads."""
        steps = (step for case in self.traced for step in case.plan.passes)
        return {each.name for step in steps for each in step.reads if each.role == "input"}

    @property
    def whole_outputs(self) -> set[str]:
        """The outputs that are masks or indices, even when the first tensors are floats."""
        return {
            name
            for name, types in self.result_types.items()
            if {dtypes.kind(t) for given, t in types.items() if dtypes.kind(given[0]) == "f"}
            in ({"b"}, {"i"})
        }

    def is_per_row(self, output: str, value: Any) -> bool:
        """Whether an output is computed once a row. A gradient that varies along one is summed."""
        level = level_of(self.rows.operand("output", output))
        if not self.is_gradient:
            return level < Level.ELEMENT
        return self.rows.axes is not None and max(level, level_of(value)) < Level.ELEMENT

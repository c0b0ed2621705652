"""Infers the types of a graph's values, for one choice of its inputs' types."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.formula.graph import DTypeSymbol, Node
from opgen.language import draws
from opgen.language.symbols import FormulaError, Typed


class NodeError(FormulaError):
    """A primitive in a graph does not take the types that reach it."""

    def __init__(self, message: str, node: Node) -> None:
        super().__init__(message)
        self.node = node


def types_of(nodes: Sequence[Node], inputs: Mapping[str, str]) -> dict[Node, Typed]:
    """Returns each node's type from the inputs' types. `nodes` must be in topological order."""
    types: dict[Node, Typed] = {}

    def typed(arg: Any) -> Any:
        if isinstance(arg, DTypeSymbol):
            return types[arg.node].dtype
        return types[arg] if isinstance(arg, Node) else arg

    for node in nodes:
        try:
            name = node.op.signature(tuple(map(typed, node.args)))[1] if node.op else "int"
        except FormulaError as error:
            raise NodeError(str(error), node) from None
        is_input = node.op is None and node.operand.role == "input"
        types[node] = Typed(inputs[node.operand.name] if is_input else name)
        if node.op is None and node.operand.role == "precision":
            types[node].dtype = draws.precision(inputs.values())
    return types

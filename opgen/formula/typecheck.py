"""The types of a graph's values, for one choice of its inputs' types."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.formula.graph import DTypeOf, Node
from opgen.runtime.symbols import FormulaError, Typed


class NodeError(FormulaError):
    """A primitive in a graph does not take the types that reach it."""

    def __init__(self, message: str, node: Node) -> None:
        super().__init__(message)
        self.node = node


def types_of(nodes: Sequence[Node], inputs: Mapping[str, str]) -> dict[Node, Typed]:
    """`nodes` come each after its arguments, and `inputs` has each input's type by key."""
    types: dict[Node, Typed] = {}

    def typed(arg: Any) -> Any:
        if isinstance(arg, DTypeOf):
            return types[arg.node].dtype
        return types[arg] if isinstance(arg, Node) else arg

    for node in nodes:
        try:
            name = (
                node.op.signature(tuple(map(typed, node.args)))[1] if node.op else inputs[node.key]
            )
        except FormulaError as error:
            raise NodeError(str(error), node) from None
        types[node] = Typed(name)
    return types

"""The small mistakes that are made in a formula's graph, one at a time."""

import copy
import dis
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opgen import math as m
from opgen.codegen.bound import Bound
from opgen.formula.graph import DTypeSymbol, Graph, Node, reachable

KINDS = "constant", "comparison", "sign", "swapped operand", "dropped term"

_COMPARISONS = {
    m.less: (m.less_equal, m.greater),
    m.less_equal: (m.less, m.greater_equal),
    m.greater: (m.greater_equal, m.less),
    m.greater_equal: (m.greater, m.less_equal),
    m.equal: (m.not_equal,),
    m.not_equal: (m.equal,),
    m.maximum: (m.minimum,),
    m.minimum: (m.maximum,),
    m.fmax: (m.fmin,),
    m.fmin: (m.fmax,),
    m.max: (m.min,),
    m.min: (m.max,),
}
_SIGNS = {m.add: m.subtract, m.subtract: m.add}
_ORDERED = {
    *(m.subtract, m.divide, m.floor_divide, m.trunc_divide, m.remainder, m.power, m.copysign),
    *(m.nextafter, m.heaviside, m.arctan2, m.complex, m.where),
    *(m.left_shift, m.right_shift, m.logical_right_shift),
}
_TERMS = {
    *(m.add, m.subtract, m.multiply, m.divide, m.maximum, m.minimum, m.where),
    *(m.bitwise_and, m.bitwise_or),
}

# From the arguments of an operation to what stands in its place.
Change = Callable[..., Any]


@dataclass(frozen=True)
class Mutation:
    kind: str
    text: str
    # The nodes that one operation in the source made, in all the cases of its formula.
    nodes: frozenset[int]
    change: Change

    def apply(self, bound: Bound) -> Bound:
        """Returns a copy of the entry, with graphs that have the mistake."""
        assert bound.formula is not None
        formula, graph = copy.copy(bound.formula), Graph(bound.formula.graph.has_rows)
        made: dict[Node, Any] = {}

        def rebuilt(arg: Any) -> Any:
            if isinstance(arg, DTypeSymbol):
                return made[arg.node].dtype
            return made[arg] if isinstance(arg, Node) else arg

        for node in _nodes(bound):
            build = self.change if node.number in self.nodes else node.op
            args = map(rebuilt, node.args)
            made[node] = build(*args) if build else graph.read(node.operand)
        cases = {
            case: replace(case, outputs={key: rebuilt(v) for key, v in case.outputs.items()})
            for case in formula.traced
        }
        formula.traced = list(cases.values())
        formula.cases = {key: cases.get(case, case) for key, case in formula.cases.items()}
        mutant = copy.copy(bound)
        mutant.formula = formula
        return mutant


def mutations(bound: Bound) -> Iterator[Mutation]:
    """Yields every mutation of every operation in an entry's formula."""
    sites: dict[Any, list[Node]] = {}
    for node in _nodes(bound):
        if node.op:
            constants = tuple(
                None if isinstance(a, Node | DTypeSymbol) else repr(a) for a in node.args
            )
            sites.setdefault((node.origin, node.op, constants), []).append(node)
    for nodes in sites.values():
        numbers = frozenset(node.number for node in nodes)
        for kind, text, change in _changes(nodes[0]):
            yield Mutation(kind, f"{_place(nodes[0])}: {text}", numbers, change)


def _nodes(bound: Bound) -> list[Node]:
    assert bound.formula is not None
    return reachable(value for case in bound.formula.traced for value in case.outputs.values())


def _place(node: Node) -> str:
    assert node.origin is not None
    code, offset = node.origin
    steps = (step for step in dis.get_instructions(code) if step.offset <= offset)
    place = list(steps)[-1].positions
    assert place is not None
    return f"{Path(code.co_filename).name}:{place.lineno}:{place.col_offset}"


def _changes(node: Node) -> Iterator[tuple[str, str, Change]]:
    op = node.op
    assert op is not None

    def with_argument(position: int, value: Any) -> Change:
        return lambda *args: op(*args[:position], value, *args[position + 1 :])

    for position, arg in enumerate(node.args):
        if type(arg) in (int, float):
            yield "constant", f"{arg} to {_nudged(arg)}", with_argument(position, _nudged(arg))
            if arg and not math.isnan(arg):
                yield "sign", f"{arg} to {-arg}", with_argument(position, -arg)
    for other in _COMPARISONS.get(op, ()):
        yield "comparison", f"{op} to {other}", other
    if op in _SIGNS:
        yield "sign", f"{op} to {_SIGNS[op]}", _SIGNS[op]
    if op in (m.negative, m.conj, m.abs):
        yield "sign", f"no {op}", lambda x: x
    if op in _ORDERED:
        yield "swapped operand", f"in {op}", lambda *args: op(*args[:-2], args[-1], args[-2])
    if op in _TERMS:
        yield "dropped term", f"the last of {op}", lambda *args: args[-2]
        yield "dropped term", f"the first of {op}", lambda *args: args[-1]


def _nudged(constant: float) -> float:
    """An integer goes up by 1 and a float by 1%."""
    if isinstance(constant, int):
        return constant + 1
    return (constant * 1.01 or 0.01) if math.isfinite(constant) else 0.0

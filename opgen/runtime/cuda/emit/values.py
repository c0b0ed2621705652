"""Emits the instructions that compute nodes of the graph."""

from collections.abc import Iterable, MutableMapping
from typing import Any

from opgen.runtime.cuda.emit.special import SPECIALS
from opgen.runtime.cuda.graph import Expr, Field, Number, Result, Special
from opgen.runtime.lower import lowerings  # noqa: F401
from opgen.runtime.lower.value import Emitter, Value, as_value

# A scope has each node's value in each lane of a pack, or one value for all the lanes. For a
# total, the values are states.
Scope = MutableMapping[Expr, list[Any]]


def in_lane(scope: Scope, node: Expr, lane: int) -> Any:
    return scope[node][lane % len(scope[node])]


def compute(emitter: Emitter, nodes: Iterable[Expr], scope: Scope) -> None:
    """Adds `nodes` to `scope`. They must be in order, and their other inputs must be in `scope`.

    One lane is finished before the next begins, so that few values are alive at a time.
    """
    pending = [node for node in nodes if node not in scope]
    lanes: dict[Expr, int] = {}
    for node in pending:
        lanes[node] = max((lanes.get(n) or len(scope[n]) for n in node.inputs), default=1)
        scope[node] = []
    for lane in range(max(lanes.values(), default=0)):
        for node in (node for node in pending if lane < lanes[node]):
            args = [in_lane(scope, a, lane) if isinstance(a, Expr) else a for a in node.args]
            scope[node].append(_lowered(emitter, node, args))


def _lowered(emitter: Emitter, node: Expr, args: list[Any]) -> Value:
    match node.op:
        case Number():
            return _constant(emitter, args[0], node.type)
        case Special(name):
            return SPECIALS[name](*(as_value(emitter, arg, node.type) for arg in args))
        case Result():
            return as_value(emitter, node.inputs[0].op.accumulator.result(*args), node.type)
        case Field(number):
            return args[0][number]
    return node.op(*args)


def _constant(emitter: Emitter, number: Any, type: str) -> Value:
    wide = as_value(emitter, number, type)
    value = wide.like(wide.llvm, type)
    if type == "float":
        value.narrowed = lambda: emitter.constant(number, "float32")
    return value

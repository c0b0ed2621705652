"""Splits a graph into passes over a row: one per depth of totals, then one or two for results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from opgen import math as m
from opgen.formula.graph import Node, reachable
from opgen.runtime import spec

# Instructions per element, where they are more than a few.
_COSTS = {m.divide: 3, m.sqrt: 4, m.power: 40, m.remainder: 14, m.fmod: 12, m.floor_divide: 20}
_FUNCTION_COST = 16


@dataclass(frozen=True)
class Pass:
    # By key: the node that stands for each operand, and the value that each is given.
    reads: dict[str, Node]
    writes: dict[str, Any]
    per_row: bool = False


@dataclass(frozen=True)
class Plan:
    passes: list[Pass]
    totals: dict[str, Node]
    cost: int


def split(outputs: Mapping[str, Any], per_row: Collection[str]) -> Plan:
    """`outputs` are by key, and those in `per_row` are the same all along a row."""
    nodes = reachable(outputs.values())
    depths = _depths(nodes)
    ordered = sorted((node for node in nodes if node.is_total), key=lambda node: depths[node])
    totals = {f"{node.op.name}({k})": node for k, node in enumerate(ordered, 1) if node.op}
    groups = [
        ({key: node.args[0] for key, node in totals.items() if depths[node] == depth}, False)
        for depth in sorted({depths[node] for node in ordered})
    ]
    for once in (False, True):
        groups.append(({k: value for k, value in outputs.items() if (k in per_row) == once}, once))
    passes = [Pass(_reads(writes, totals), writes, once) for writes, once in groups if writes]
    cost = sum(_cost(node) for step in passes if not step.per_row for node in body(step.writes))
    return Plan(passes, totals, cost)


def depth_of(value: Any) -> int:
    """How many passes over the row must end before `value` is known."""
    return max(_depths(reachable([value])).values(), default=0)


def _depths(nodes: list[Node]) -> dict[Node, int]:
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = max((depths[source] for source in node.inputs), default=0) + node.is_total
    return depths


def body(writes: Mapping[str, Any]) -> list[Node]:
    """The nodes of one pass, which include the inputs and the totals that it reads."""
    return reachable(writes.values(), stop=lambda node: node.is_total)


def _reads(writes: Mapping[str, Any], totals: Mapping[str, Node]) -> dict[str, Node]:
    keys = {node: key for key, node in totals.items()}
    nodes = body(writes)
    used = {value for value in writes.values() if isinstance(value, Node)}
    rows = {}
    for node in nodes:
        if node.op is m.take:
            rows[spec.row_key(node.args[0].key)] = node.args[0]
        if not node.is_total:
            used.update(node.inputs[node.op is m.take :])
    leaves = (node for node in nodes if node in used and (node.op is None or node.is_total))
    return {keys.get(node, node.key): node for node in leaves} | rows


def _cost(node: Node) -> int:
    if node.op is None or node.is_total:
        return 0
    return _COSTS.get(node.op, _FUNCTION_COST if node.op.is_function else 1)

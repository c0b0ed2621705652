"""Finds the values in a graph that can have only one sign, so that their sums cannot cancel."""

from typing import Any

from opgen import math as m
from opgen.language import dtypes
from opgen.language.operands import SIZE
from opgen.runtime.cuda.graph import Expr, Read, Result, Stores, nodes_of

_NEVER_NEGATIVE = {m.exp, m.exp2, m.sigmoid, m.ndtr, m.erfc, m.cosh, m.abs, m.sqrt, m.hypot}
_KEEP_THE_SIGN = {m.tanh, m.erf, m.arctan, m.log1p, m.expm1}
# The maximum of an empty row is -inf, and its minimum is +inf.
_KEPT_BY_TOTALS = {"sum": (1, -1), "prod": (1,), "max": (-1,), "min": (1,)}


class Signs:
    """A sign is 1 if a value is never below zero, -1 if never above, and otherwise 0."""

    def __init__(self, stores: Stores) -> None:
        self.known: dict[Expr, int] = {}
        for node in nodes_of(stores):
            is_float = dtypes.kind(node.type) == "f"
            self.known[node] = self._derive(node) if is_float else int(node.op == Read(SIZE))

    def of(self, value: Any) -> int:
        if isinstance(value, Expr):
            return self.known[value]
        return 0 if isinstance(value, complex | str) else -1 if value < 0 else 1

    def _derive(self, node: Expr) -> int:
        op, signs = node.op, [self.of(arg) for arg in node.args]
        if op in _NEVER_NEGATIVE or is_square(node):
            return 1
        if op in _KEEP_THE_SIGN or isinstance(op, Result):
            return signs[0]
        if node.is_total:
            return signs[0] if signs[0] in _KEPT_BY_TOTALS[op.accumulator.combine] else 0
        if op is m.negative:
            return -signs[0]
        if op is m.multiply or op is m.divide:
            # A zero of the other sign would turn a quotient's infinity around.
            is_safe = op is m.multiply or not isinstance(node.args[1], Expr)
            return signs[0] * signs[1] if is_safe else 0
        if op is m.subtract and combine_of(node.args[1], node.args[0]) == "max":
            return -1
        if op in (m.add, m.subtract, m.where, m.maximum, m.minimum):
            first, second = signs[-2], -signs[-1] if op is m.subtract else signs[-1]
            return first if first == second else 0
        return 0


def is_square(node: Expr) -> bool:
    if node.op is m.power:
        return not isinstance(node.args[1], Expr) and node.args[1] == 2
    return node.op is m.multiply and node.args[0] is node.args[1]


def combine_of(value: Any, term: Any) -> str | None:
    """Returns how `value` totals `term` along a row, such as "max", or None if it does not."""
    if not isinstance(value, Expr) or not isinstance(value.op, Result):
        return None
    total = value.inputs[0]
    is_of_term = total.inputs[0] is term and value.type == term.type
    return getattr(total.op.accumulator, "combine", None) if is_of_term else None

"""Arranges a row's sum in a derived gradient so that it depends on as few other totals as it can.

A factor that the whole row shares is often a total itself. Once that factor is moved out of the
sum, the sum can join an earlier pass. This saves passes in the gradient of a layer norm.
"""

from collections.abc import Collection
from typing import Any

from opgen import math as m
from opgen.formula.graph import Level, Node, level_of
from opgen.formula.passes import depth_of
from opgen.language.symbols import Primitive

# An expression is taken apart to this depth at most, since as a tree it can be exponentially large.
_REACH = 6
_Steps = list[tuple[Primitive, Any]]


def row_sum(terms: Any, whole: Collection[Node], reach: int = _REACH) -> Any:
    """Returns the sum of `terms` along the row.

    The nodes in `whole` are not taken apart, since the backward entry may have saved them.
    """
    if level_of(terms) < Level.ELEMENT:
        return terms * m.size()
    if reach and terms.op in (m.add, m.subtract) and terms not in whole:
        apart = terms.op(*(row_sum(side, whole, reach - 1) for side in terms.args))
        return apart if depth_of(apart) <= depth_of(terms) else m.sum(terms)
    varying, steps = _factors(terms, whole, reach)
    total = row_sum(varying, whole, reach - 1) if steps else m.sum(terms)
    for primitive, factor in steps:
        total = primitive(total, factor)
    return total


def _factors(value: Any, whole: Collection[Node], reach: int) -> tuple[Any, _Steps]:
    """Splits a product into the part that varies along the row, and steps that apply the rest."""
    if not reach or value in whole or value.op not in (m.negative, m.multiply, m.divide):
        return value, []
    op = m.divide if value.op is m.divide else m.multiply
    x, y = (*value.args, -1) if value.op is m.negative else value.args
    if op is m.multiply and level_of(x) < Level.ELEMENT:
        x, y = y, x
    if level_of(x) < Level.ELEMENT:
        return value, []
    x, steps = _factors(x, whole, reach - 1)
    if level_of(y) < Level.ELEMENT:
        return x, [*steps, (op, y)]
    y, more = _factors(y, whole, reach - 1) if op is m.multiply else (y, [])
    return (op(x, y), steps + more) if steps or more else (value, [])

"""Chooses cheaper arithmetic where a result is rounded to 16 bits.

Such a result may be 0.51 ulp from the exact value, which leaves 0.01 ulp for errors before its
rounding. That allowance is passed from each output back through the graph, but only through
operations that cannot magnify a relative error. So `x * m.sigmoid(x)` gets an approximate sigmoid,
and `1 - m.sigmoid(x)` does not.
"""

import math
from dataclasses import replace
from functools import cache
from typing import Any

from opgen import math as m
from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.language.symbols import Primitive
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.emit.accumulators import Plain
from opgen.runtime.cuda.emit.special import APPROXIMATIONS
from opgen.runtime.cuda.graph import Expr, Result, Special, Store, Stores, node
from opgen.runtime.cuda.plan.signs import Signs

# Each is 0.008 of the smallest relative ulp. The rest of the 0.01 is for float32's own roundings.
_ALLOWANCES = {"float16": 0.008 * 2**-11, "bfloat16": 0.008 * 2**-8}
# The relative error of each of these is at most that of its worst argument.
_NEVER_MAGNIFY = {m.negative, m.abs, m.sqrt, m.maximum, m.minimum, m.tanh, m.erf, m.arctan}


@cache
def approximated(stores: Stores, rounded: tuple[tuple[Operand, str], ...]) -> Stores:
    """Picks cheaper primitives. `rounded` pairs each unsummed 16-bit output with its dtype."""
    stores = tuple(_without_last_cast(store, dict(rounded).get(store.operand)) for store in stores)
    signs, nodes = Signs(stores), graph.nodes_of(stores)
    # Arithmetic alone must give NumPy's bits, so only `inexact` nodes may be approximated.
    inexact: set[Expr] = set()
    for current in nodes:
        if current.is_total or _is_function(current) or not inexact.isdisjoint(current.inputs):
            inexact.add(current)
    allowed = dict.fromkeys(nodes, math.inf)
    for store in stores:
        dtype, value = dict(rounded).get(store.operand, ""), store.value
        allowed[value] = min(allowed[value], _ALLOWANCES.get(dtype, 0))
    chosen: dict[Expr, str] = {}
    for current in reversed(nodes):
        allowance, name = allowed[current], _approximation_of(current)
        if name and current in inexact and APPROXIMATIONS[name].error <= allowance:
            chosen[current] = name
            allowance -= APPROXIMATIONS[name].error
        shares = _shares(current, signs, inexact)
        for source in current.inputs:
            allowed[source] = min(allowed[source], allowance * shares.get(source, 0))

    def change(old: Expr, new: Expr) -> Expr:
        if old in chosen:
            return _special(chosen[old], new)
        if old.op is m.exp and old.type == "float32" and signs.of(old.args[0]) < 0:
            return node(Special("exp_of_nonpositive"), new.args, new.type)
        return new

    return graph.rewritten(stores, change)


def _without_last_cast(store: Store, dtype: str | None) -> Store:
    """Drops a final cast to the output's dtype, since the store rounds in the same way."""
    is_redundant = store.value.op is m.cast and store.value.args[1] == dtype
    return store._replace(value=store.value.args[0]) if is_redundant else store


def _is_function(current: Expr) -> bool:
    op = current.op
    return isinstance(op, Primitive) and op.is_function and op is not m.sqrt


def _approximation_of(current: Expr) -> str | None:
    name = getattr(current.op, "name", None)
    return name if current.type == "float32" and name in APPROXIMATIONS else None


def _special(name: str, current: Expr) -> Expr:
    args = current.args
    if name == "divide" and not isinstance(args[0], Expr) and args[0] == 1:
        is_root = args[1].op == Special("sqrt")
        name, args = ("rsqrt", args[1].args) if is_root else ("reciprocal", args[1:])
    return node(Special(name), args, current.type)


def _shares(current: Expr, signs: Signs, inexact: set[Expr]) -> dict[Expr, float]:
    """Returns the share of a node's allowance that each input may use. Absent inputs get none."""
    op, inputs = current.op, current.inputs
    if dtypes.kind(current.type) != "f":
        return {}
    if op is m.multiply or op is m.divide:
        return dict.fromkeys(inputs, 1 / max(sum(source in inexact for source in inputs), 1))
    if op is m.where:
        return {source: 1 for source in inputs if source is not current.args[0]}
    if current.is_total:
        combine = op.accumulator.combine
        passes = combine in ("max", "min") or (combine == "sum" and signs.of(current) != 0)
    elif op is m.add or op is m.subtract:
        first, second = map(signs.of, current.args)
        passes = first * second == (1 if op is m.add else -1)
    elif op is m.log1p:
        passes = signs.of(current) > 0
    else:
        is_widened = op is m.cast and current.args[1] not in dtypes.NARROW
        passes = op in _NEVER_MAGNIFY or isinstance(op, Result) or is_widened
    return dict.fromkeys(inputs, 1) if passes else {}


@cache
def with_coarse_sums(stores: Stores, operands: frozenset[Operand]) -> Stores:
    """Adds a pack's terms in plain float32, in the sums that these outputs need."""
    needed = set(graph.ordered(store.value for store in stores if store.operand in operands))
    return graph.rewritten(
        stores, lambda old, new: _changed_sum(new, is_coarse=True) if old in needed else new
    )


@cache
def with_short_sums(stores: Stores, has_loop: bool) -> Stores:
    """Drops the compensation from the coarse sums to which a thread adds only a few terms."""

    def change(old: Expr, new: Expr) -> Expr:
        is_short = new.is_total and (new.op.is_column or not has_loop) and not new.op.merges
        is_coarse = is_short and getattr(new.op.accumulator, "is_coarse", False)
        return _changed_sum(new, planes=1) if is_coarse else new

    return graph.rewritten(stores, change)


def _changed_sum(current: Expr, **fields: Any) -> Expr:
    sum = current.op.accumulator if current.is_total else None
    if not isinstance(sum, Plain) or sum.combine != "sum" or sum.type != "float32":
        return current
    op = current.op._replace(accumulator=replace(sum, **fields))
    return node(op, current.args, current.type)

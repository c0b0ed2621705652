"""Rewrites a graph so that a GPU does less work, and every value stays exactly the same."""

from functools import cache

from opgen import math as m
from opgen.language import dtypes
from opgen.language.operands import INDEX, SIZE, Operand
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.graph import Expr, Read, Result, Stores, node
from opgen.runtime.cuda.plan.trace import totalled


@cache
def simplified(stores: Stores, along_row: frozenset[Operand], has_elements: bool) -> Stores:
    """Drops `m.stop_gradient`, and each maximum or minimum of a value that a row shares."""
    changing = graph.varying(stores, along_row)

    def change(old: Expr, new: Expr) -> Expr:
        if new.op is m.stop_gradient and new.inputs[0].type == new.type:
            return new.inputs[0]
        if isinstance(new.op, Result) and new.inputs[0].op.accumulator.combine in ("max", "min"):
            (before,), (term,) = old.inputs[0].inputs, new.inputs[0].inputs
            # The extreme of a value that is the same all along a row is that value.
            if has_elements and before not in changing and term.type == new.type:
                return term
        return new

    return graph.rewritten(stores, change)


@cache
def picked_from_registers(stores: Stores, along_row: frozenset[Operand]) -> Stores:
    """Makes `m.take` pick each row's one element from the elements that are loaded anyway.

    In a short row that is cheaper than touching its sector of memory a second time.
    """
    changing = graph.varying(stores, along_row)
    index, length = (node(Read(operand), (), "int") for operand in (INDEX, SIZE))
    reads = (found for found in graph.nodes_of(stores) if isinstance(found.op, Read))
    floats = (read for read in reads if dtypes.kind(read.type) == "f")
    elements = {f.op.operand.gathered(): f for f in floats if not f.op.operand.is_gathered}

    def change(old: Expr, new: Expr) -> Expr:
        if new.op is not m.take or old in changing or new.depth:
            return new
        if (element := elements.get(new.args[0].op.operand)) is None:
            return new
        given = node(m.cast, (graph.as_node(new.args[1]), "int64"), "int64")
        position = m.where(given < 0, given + length, given)
        found = totalled("max", new.type, m.where(index == position, element, -m.inf))
        return m.where((position >= 0) & (position < length), found, m.nan)

    return graph.rewritten(stores, change)

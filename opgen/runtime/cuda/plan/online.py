"""Lets a total that depends on an earlier one be accumulated in the same sweep.

A row that does not fit in registers is read once for each sweep. Three kinds of term depend on an
earlier total in a way that can be corrected afterwards, which saves such a row a whole read.
"""

from functools import cache

from opgen import math as m
from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.emit.accumulators import Exponentials, Plain, Squares, Ties
from opgen.runtime.cuda.graph import Expr, Result, Special, Store, Stores
from opgen.runtime.cuda.plan.signs import combine_of, is_square

# This stands for the output in a graph that is only searched.
_UNNAMED = Operand.output("")


@cache
def online(stores: Stores, along_row: frozenset[Operand]) -> Stores:
    """Merges dependent totals into earlier sweeps. The operands `along_row` change along a row."""

    def change(old: Expr, new: Expr) -> Expr:
        if not isinstance(new.op, Result) or new.depth < 2:
            return new
        accumulator, (term,) = new.inputs[0].op.accumulator, new.inputs[0].inputs
        for rule in (_exponentials, _squares, _ties):
            if (found := rule(accumulator, term, new.type, along_row)) is not None:
                return found
        return new

    return graph.rewritten(stores, change)


def _difference(
    value: Expr, combine: str, along_row: frozenset[Operand]
) -> tuple[Expr, Expr] | None:
    """Returns x and y if `value` is x - y, and y is a per-row value made from a total of x."""
    if value.op is not m.subtract or len(value.inputs) != 2 or dtypes.kind(value.type) != "f":
        return None
    x, y = value.inputs
    is_of_x = any(combine_of(source, x) == combine for source in graph.ordered([y]))
    is_of_row = y not in graph.varying((Store(_UNNAMED, y),), along_row) and y.depth == x.depth + 1
    return (x, y) if is_of_x and is_of_row and x.type == y.type else None


def _exponentials(sum: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """Rewrites a sum of exp(x - shift), as in softmax. Returns None for any other total."""
    is_exp = term.op is m.exp or term.op in (Special("exp"), Special("exp_of_nonpositive"))
    if sum.combine == "sum" and is_exp and (found := _difference(term.args[0], "max", along_row)):
        special = "exp" if term.op == Special("exp") else None
        return graph.total(Exponentials(sum, special), found[:1], type, found[1])
    return None


def _squares(sum: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """Rewrites a sum of (x - centre) ** 2, as in a variance. Returns None for any other total."""
    is_sum_of_squares = sum.combine == "sum" and is_square(term)
    if is_sum_of_squares and (found := _difference(term.args[0], "sum", along_row)):
        return graph.total(Squares(sum.type), found[:1], type, found[1])
    return None


def _ties(inner: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """Rewrites a total that uses the row's extreme only in `x == extreme`, as argmax does."""
    for test in (found for found in graph.ordered([term]) if found.op is m.equal):
        for x, extreme in (test.args, test.args[::-1]):
            if combine_of(extreme, x) not in ("max", "min"):
                continue
            tied, other = (
                graph.replaced((Store(_UNNAMED, term),), {test: graph.as_node(outcome)})[0].value
                for outcome in (True, False)
            )
            if max(x.depth, tied.depth) < term.depth:
                ties = Ties(extreme.inputs[0].op.accumulator, inner)
                return graph.total(ties, (x, tied, other), type)
    return None

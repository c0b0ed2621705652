"""Lets a total that depends on an earlier one be accumulated in the same sweep.

A row that does not fit in registers is read once for each sweep. Three kinds of term depend on an
earlier total in a way that can be corrected afterwards, which saves such a row a whole read.
"""

from functools import cache

from opgen import math as m
from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.runtime.cuda.emit.accumulators import Exponentials, Plain, Squares, Ties
from opgen.runtime.cuda.graph import (
    Expr,
    Result,
    Special,
    Store,
    Stores,
    as_node,
    ordered,
    replaced,
    rewritten,
    total,
    varying,
)
from opgen.runtime.cuda.plan.signs import combine_of, is_square

# This stands for the output in a graph that is only searched.
_UNNAMED = Operand.output("")


@cache
def online(stores: Stores, along_row: frozenset[Operand]) -> Stores:
    """`along_row` are the operands that change along a row."""

    def change(old: Expr, new: Expr) -> Expr:
        if not isinstance(new.op, Result) or new.depth < 2:
            return new
        accumulator, (term,) = new.inputs[0].op.accumulator, new.inputs[0].inputs
        for rule in (_exponentials, _squares, _ties):
            if (found := rule(accumulator, term, new.type, along_row)) is not None:
                return found
        return new

    return rewritten(stores, change)


def _difference(
    value: Expr, combine: str, along_row: frozenset[Operand]
) -> tuple[Expr, Expr] | None:
    """x and y, if `value` is x - y, where y is a value of the row that comes from a total of x."""
    if value.op is not m.subtract or len(value.inputs) != 2 or dtypes.kind(value.type) != "f":
        return None
    x, y = value.inputs
    is_of_x = any(combine_of(source, x) == combine for source in ordered([y]))
    is_of_row = y not in varying((Store(_UNNAMED, y),), along_row) and y.depth == x.depth + 1
    return (x, y) if is_of_x and is_of_row and x.type == y.type else None


def _exponentials(sum: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """The sum of exp(x - shift), as in softmax."""
    is_exp = term.op is m.exp or term.op in (Special("exp"), Special("exp_of_nonpositive"))
    if (
        sum.combine != "sum"
        or not is_exp
        or not (found := _difference(term.args[0], "max", along_row))
    ):
        return None
    return total(
        Exponentials(sum, "exp" if term.op == Special("exp") else None), found[:1], type, found[1]
    )


def _squares(sum: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """The sum of (x - centre) ** 2, as in a variance."""
    if (
        sum.combine != "sum"
        or not is_square(term)
        or not (found := _difference(term.args[0], "sum", along_row))
    ):
        return None
    return total(Squares(sum.type), found[:1], type, found[1])


def _ties(inner: Plain, term: Expr, type: str, along_row: frozenset[Operand]) -> Expr | None:
    """A total that asks of the row's extreme only whether x equals it, as in argmax."""
    for test in (found for found in ordered([term]) if found.op is m.equal):
        for x, extreme in (test.args, test.args[::-1]):
            if combine_of(extreme, x) not in ("max", "min"):
                continue
            tied, other = (
                replaced((Store(_UNNAMED, term),), {test: as_node(outcome)})[0].value
                for outcome in (True, False)
            )
            if max(x.depth, tied.depth) < term.depth:
                return total(Ties(extreme.inputs[0].op.accumulator, inner), (x, tied, other), type)
    return None

"""Represents what a CUDA kernel computes, as a typed graph from its operands to its stores.

The planner rewrites the graph and cuts it into launches, and the emitter turns each part into
instructions. Equal expressions are the same node, so nodes compare and hash by identity.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.language.symbols import Primitive, Symbol


class Read(NamedTuple):
    """An element of an operand."""

    operand: Operand


class Number(NamedTuple):
    """A Python number that is stored or totalled as it is. The number is the node's argument."""


class Special(NamedTuple):
    """A cheaper form of a primitive. `special.py` has one function for each name."""

    name: str


class Total(NamedTuple):
    """The state of an accumulator, once it has taken its arguments at every position of a row."""

    accumulator: Any
    # This is true if the total runs down a column of the kernel's rows, and not along one row.
    is_column: bool = False
    # This is true if its arguments are states that an earlier launch stored for parts of a row.
    merges: bool = False


class Result(NamedTuple):
    """The value of a total. Its arguments are the `Total`, then whatever else that value needs."""


class Field(NamedTuple):
    """One of the values in the state of the `Total` that is its argument."""

    number: int


class Expr(Symbol):
    """A node, which `node` makes. Its arguments are nodes, Python numbers and names of dtypes."""

    def __init__(self, op: Any, args: tuple[Any, ...], type: str, dtype: str, digest: str) -> None:
        self.op, self.args, self.type, self.dtype, self.digest = op, args, type, dtype, digest
        self.inputs = tuple(arg for arg in args if isinstance(arg, Expr))
        # This many sweeps over a row must end before the node's value is known.
        self.depth: int = max((source.depth for source in self.inputs), default=0) + self.is_total

    def __repr__(self) -> str:
        return self.digest

    @property
    def is_total(self) -> bool:
        return isinstance(self.op, Total)

    def apply(self, primitive: Primitive, args: tuple[Any, ...]) -> "Expr":
        return node(primitive, args, primitive.signature(args)[1])


_NODES: dict[str, Expr] = {}


def node(op: Any, args: tuple[Any, ...], type: str, dtype: str | None = None) -> Expr:
    """Returns the one node for this expression. `dtype` is what `x.dtype` gives in a formula."""
    dtype = dtype or dtypes.WEAK.get(type, type)
    digest = hashlib.sha256(repr((op, args, type, dtype)).encode()).hexdigest()[:32]
    return _NODES.setdefault(digest, Expr(op, args, type, dtype, digest))


def as_node(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    return node(Number(), (value,), dtypes.type_of_number(value))


def total(accumulator: Any, terms: tuple[Expr, ...], type: str, *given: Any) -> Expr:
    return node(Result(), (node(Total(accumulator), terms, type), *given), type)


class Store(NamedTuple):
    operand: Operand
    value: Expr
    # The operand has one element for each position, for each row, or for each column of the rows.
    place: Literal["element", "row", "column"] = "element"


Stores = tuple[Store, ...]


def ordered(roots: Iterable[Expr], known: Collection[Expr] = frozenset()) -> list[Expr]:
    """Returns the nodes that `roots` need, each after its inputs. The search stops at `known`."""
    done: dict[Expr, None] = {}
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        current, is_ready = pending.pop()
        if is_ready:
            done[current] = None
        elif current not in done and current not in known:
            pending += [(current, True), *((source, False) for source in reversed(current.inputs))]
    return list(done)


def first_met(roots: Sequence[Expr], stops: Collection[Expr]) -> list[Expr]:
    """Returns the nodes of `stops` that `roots` reach without passing through another of them."""
    used = (source for found in ordered(roots, stops) for source in found.inputs)
    return [found for found in dict.fromkeys((*roots, *used)) if found in stops]


@cache
def nodes_of(stores: Stores) -> tuple[Expr, ...]:
    return tuple(ordered(store.value for store in stores))


@cache
def reads_of(stores: Stores) -> tuple[Operand, ...]:
    return tuple(found.op.operand for found in nodes_of(stores) if isinstance(found.op, Read))


def totals_of(stores: Stores) -> list[Expr]:
    return [found for found in nodes_of(stores) if found.is_total]


def rewritten(stores: Stores, change: Callable[[Expr, Expr], Expr]) -> Stores:
    """Replaces each node by `change(node, rebuilt)`, where `rebuilt` has its replaced inputs."""
    done: dict[Expr, Expr] = {}
    for old in nodes_of(stores):
        args = tuple(done[arg] if isinstance(arg, Expr) else arg for arg in old.args)
        is_same = all(done[source] is source for source in old.inputs)
        done[old] = change(old, old if is_same else node(old.op, args, old.type, old.dtype))
    return tuple(store._replace(value=done[store.value]) for store in stores)


def replaced(stores: Stores, replacements: Mapping[Expr, Expr]) -> Stores:
    return rewritten(stores, lambda old, new: replacements.get(old, new))


def varying(stores: Stores, operands: Collection[Operand]) -> set[Expr]:
    """Returns the nodes that change along a row, given the operands that do."""
    found: set[Expr] = set()
    for current in nodes_of(stores):
        if current.is_total:
            changes = current.op.is_column
        elif isinstance(current.op, Read):
            changes = current.op.operand in operands
        else:
            changes = not found.isdisjoint(current.inputs)
        if changes:
            found.add(current)
    return found


class Sweep(NamedTuple):
    """One walk along a row: the totals that it accumulates, and the elements that it stores."""

    totals: tuple[Expr, ...]
    stores: Stores

    @property
    def roots(self) -> list[Expr]:
        terms = (term for found in self.totals for term in found.inputs)
        return [*terms, *(store.value for store in self.stores)]


@cache
def sweeps_of(stores: Stores, is_late: bool = False) -> tuple[Sweep, ...]:
    """Returns the fewest sweeps that compute `stores`. Elements are stored in the last one.

    Each total is in the first sweep that can have it, or with `is_late` in the last. A kernel that
    reads its row again in each sweep then leaves an operand unread until it must be read.
    """
    elements = tuple(store for store in stores if store.place == "element")
    totals = totals_of(stores)
    count = max([0, *(found.depth for found in totals), *(s.value.depth + 1 for s in elements)])
    when = _deadlines(stores, count) if is_late else {found: found.depth for found in totals}
    return tuple(
        Sweep(tuple(t for t in totals if when[t] == number), elements if number == count else ())
        for number in range(1, count + 1)
    )


def _deadlines(stores: Stores, count: int) -> dict[Expr, int]:
    """Returns the last sweep in which each node may be computed. Sweeps count from 1."""
    when = dict.fromkeys(nodes_of(stores), count + 1)
    when |= {store.value: count for store in stores if store.place == "element"}
    for current in reversed(nodes_of(stores)):
        when[current] -= current.is_total
        for source in current.inputs:
            when[source] = min(when[source], when[current])
    return when

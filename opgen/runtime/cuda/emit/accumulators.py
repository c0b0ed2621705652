"""The ways in which a CUDA kernel accumulates a total.

An accumulator's state is a few values, of the types in `types`. `add_pack` takes the terms of one
pack, `merge` joins the states of two threads, and `result` gives the total.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from opgen import math as m
from opgen.runtime.cuda.emit.special import SPECIALS
from opgen.runtime.lower.accumulators import Accumulator, State
from opgen.runtime.lower.ptx import instruction
from opgen.runtime.lower.value import Emitter, Value, as_value, fma, rarely

# This holds the arguments of a total, for each element of a pack.
Terms = Sequence[Sequence[Value]]
_Item = TypeVar("_Item")


def tree(combine: Callable[[_Item, _Item], _Item], items: Sequence[_Item]) -> _Item:
    """Combines neighbours in pairs, which has less rounding error and latency than a chain."""
    if len(items) == 1:
        return items[0]
    half = len(items) // 2
    return combine(tree(combine, items[:half]), tree(combine, items[half:]))


@dataclass(frozen=True)
class Plain(Accumulator):
    """A sum, a product, a maximum or a minimum."""

    # If this is true, a pack's terms are added without compensation before they join the sum.
    is_coarse: bool = False

    @property
    def types(self) -> tuple[str, ...]:
        return (self.type,) * self.planes

    def pair(self, first: Value, second: Value) -> Value:
        if self.type == "float32" and self.combine in ("max", "min"):
            return instruction(f"{self.combine}.NaN.f32", first, second)
        return Accumulator(self.combine, self.type, 1).add([first], second)[0]

    def add(self, state: State, term: Value) -> State:
        return [self.pair(state[0], term)] if self.planes == 1 else super().add(state, term)

    def add_pack(self, state: State, terms: Terms) -> State:
        values = [self.term(value) for (value,) in terms]
        for value in [tree(self.pair, values)] if self.is_coarse or self.planes == 1 else values:
            state = self.add(state, value)
        return state


@dataclass(frozen=True)
class Exponentials:
    """The sum of exp(x - shift), for a shift that is known only once the row's maximum is.

    The state is a pivot and the sum of exp(x - pivot). The pivot moves only to an element that is
    more than 1 above it. Each move therefore shrinks the errors of the earlier ones, so that they
    do not pile up in a row that rises steadily.
    """

    sum: Plain
    # This names the cheaper form of `exp` that the terms may use, if there is one.
    special: str | None

    @property
    def types(self) -> tuple[str, ...]:
        return (self.sum.type, *self.sum.types)

    @property
    def _limit(self) -> float:
        """Returns the pivot's bound. A finite pivot avoids subtracting an infinity from itself."""
        return float(np.finfo(self.sum.type).max)

    def _exp(self, x: Value) -> Value:
        return SPECIALS[self.special](x) if self.special else m.exp(x)

    def start(self, emitter: Emitter) -> State:
        return [emitter.constant(-self._limit, self.sum.type), *self.sum.start(emitter)]

    def add_pack(self, state: State, terms: Terms) -> State:
        values = [self.sum.term(value) for (value,) in terms]
        top = tree(Plain("max", self.sum.type, 1).pair, values)
        moves = top > state[0] + 1
        pivot = m.where(moves, m.where(top < self._limit, top, self._limit), state[0])
        factor = rarely(moves, lambda: self._exp(state[0] - pivot), pivot.constant(1))
        scaled = [plane * factor for plane in state[1:]]
        return [pivot, *self.sum.add_pack(scaled, [[self._exp(x - pivot)] for x in values])]

    def merge(self, first: State, second: State) -> State:
        rises = second[0] > first[0]
        high, low = _chosen(rises, second, first), _chosen(rises, first, second)
        factor = self._exp(low[0] - high[0])
        return [high[0], *self.sum.merge(high[1:], [plane * factor for plane in low[1:]])]

    def result(self, state: State, shift: Any) -> Value:
        return self.sum.result(state[1:]) * self._exp(state[0] - shift)


@dataclass(frozen=True)
class Squares:
    """The sum of (x - centre) ** 2, for a centre that is known only once the row's sum is.

    The state is a pivot near the mean, the count, and the sums of x - pivot and of its square. The
    first of those sums records how far the pivot is from the mean, so its rounding loses nothing.
    """

    type: str

    @property
    def types(self) -> tuple[str, ...]:
        return (self.type,) * 4

    def start(self, emitter: Emitter) -> State:
        return [emitter.constant(0, self.type)] * 4

    def add_pack(self, state: State, terms: Terms) -> State:
        values = [as_value(value.emitter, value, self.type) for (value,) in terms]
        pivot = tree(m.add, values) * (1 / len(values))
        gaps = [value - pivot for value in values]
        squares = gaps[0] * gaps[0]
        for gap in gaps[1:]:
            squares = fma(gap, gap, squares)
        return self.merge(state, [pivot, pivot.constant(len(values)), tree(m.add, gaps), squares])

    def merge(self, first: State, second: State) -> State:
        count = first[1] + second[1]
        divisor = m.where(count > 0, count, 1)
        # Any pivot near the mean will do, so the reciprocal need not be exact.
        is_single = self.type == "float32"
        share = instruction("rcp.approx.ftz.f32", divisor) if is_single else 1 / divisor
        pivot = first[0] * (first[1] * share) + second[0] * (second[1] * share)
        pairs = zip(self._about(first, pivot), self._about(second, pivot), strict=True)
        return [pivot, count, *(a + b for a, b in pairs)]

    def result(self, state: State, centre: Any) -> Value:
        squares = self._about(state, centre)[1]
        # Where all elements are equal, rounding may leave a sum of squares just below zero.
        return m.where(squares < 0, 0, squares)

    @staticmethod
    def _about(state: State, centre: Any) -> tuple[Value, Value]:
        pivot, count, gaps, squares = state
        shift = pivot - centre
        moved = fma(count, shift, gaps)
        return moved, fma(shift, gaps + moved, squares)


@dataclass(frozen=True)
class Ties:
    """A total whose terms depend on whether x equals the row's maximum, or its minimum.

    Each element gives x, its term if x is that extreme, and its term if x is not. The state is the
    extreme so far, the total if that extreme stands, and the total if a later element beats it.
    """

    extreme: Plain
    inner: Plain

    @property
    def types(self) -> tuple[str, ...]:
        return self.extreme.types + self.inner.types * 2

    def start(self, emitter: Emitter) -> State:
        return self.extreme.start(emitter) + self.inner.start(emitter) * 2

    def _totals(self, state: State, extreme: Value) -> tuple[State, State]:
        """Returns a state's total if the row has this extreme, and its total if that is beaten."""
        standing, beaten = state[1 : 1 + self.inner.planes], state[1 + self.inner.planes :]
        return _chosen(state[0] == extreme, standing, beaten), beaten

    def add_pack(self, state: State, terms: Terms) -> State:
        values = [self.extreme.term(value) for value, _, _ in terms]
        (extreme,) = self.extreme.add_pack(state[:1], [[value] for value in values])
        standing, beaten = self._totals(state, extreme)
        cases = [(self.inner.term(tied), self.inner.term(other)) for _, tied, other in terms]
        own = [[m.where(x == extreme, *case)] for x, case in zip(values, cases, strict=True)]
        others = [[other] for _, other in cases]
        return [extreme, *self.inner.add_pack(standing, own), *self.inner.add_pack(beaten, others)]

    def merge(self, first: State, second: State) -> State:
        extreme = self.extreme.pair(first[0], second[0])
        pairs = zip(self._totals(first, extreme), self._totals(second, extreme), strict=True)
        return [extreme, *(value for a, b in pairs for value in self.inner.merge(a, b))]

    def result(self, state: State) -> Value:
        return self.inner.result(self._totals(state, state[0])[0])


def _chosen(condition: Value, first: State, second: State) -> State:
    return [m.where(condition, a, b) for a, b in zip(first, second, strict=True)]

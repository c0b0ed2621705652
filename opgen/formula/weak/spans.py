"""Computes the range of a primitive's result from those of its arguments (interval arithmetic)."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from opgen.language.integers import ON_INTEGERS

# A span holds the least and the greatest value that a number may have.
Span = tuple[Any, Any]

# Numbers that overflow int64 are followed up to this many bits, which keeps the arithmetic cheap.
_MOST_BITS = 128
UNBOUNDED: Span = -(1 << _MOST_BITS), 1 << _MOST_BITS


def hull(*spans: Span) -> Span:
    return min(span[0] for span in spans), max(span[1] for span in spans)


def span_of(name: str, args: Sequence[Span]) -> Span:
    """Returns a span that holds every result of a primitive. It is exact for single numbers."""
    # Bools are converted to 0 and 1, since Python has deprecated `~` on them.
    args = [(+low, +high) for low, high in args]
    if name in ("power", "left_shift"):
        args = args[0], _capped(args[1])
    if name in _JAGGED and any(low != high for low, high in args):
        low, high = _JAGGED[name](*args)
    elif name in ("equal", "not_equal") and _may_go_either_way(*args):
        low, high = 0, 1
    else:
        results = [ON_INTEGERS[name](*xs) for xs in itertools.product(*map(_landmarks, args))]
        low, high = int(min(results)), int(max(results))
    return (low, high) if UNBOUNDED[0] < low and high < UNBOUNDED[1] else UNBOUNDED


def _capped(exponents: Span) -> Span:
    """Caps exponents that overflow anyway, keeping their parity, which decides a power's sign."""
    low, high = (min(end, _MOST_BITS + 2 + end % 2) for end in exponents)
    return (low, high) if exponents[0] == exponents[1] else (min(low, _MOST_BITS), high)


def _landmarks(span: Span) -> set[Any]:
    """Returns the arguments at which a primitive that is not in `_JAGGED` may have an extreme."""
    low, high = span
    return {low, high, *(x for x in (-1, 0, 1, high - 1) if low < x < high)}


def _may_go_either_way(x: Span, y: Span) -> bool:
    return x[0] <= y[1] and y[0] <= x[1] and len({*x, *y}) > 1


def _remainder(x: Span, y: Span) -> Span:
    if y[0] == y[1] != 0 and x[0] // y[0] == x[1] // y[0]:
        return x[0] % y[0], x[1] % y[0]
    return min(y[0] + 1, 0), max(y[1] - 1, 0)


def _fmod(x: Span, y: Span) -> Span:
    most = max(abs(y[0]), abs(y[1]), 1) - 1
    return max(min(x[0], 0), -most), min(max(x[1], 0), most)


def _bitwise(x: Span, y: Span) -> Span:
    size = 1 << max(max(end, ~end).bit_length() for end in (*x, *y))
    return -size if min(x[0], y[0]) < 0 else 0, size - 1


def _bitwise_or(x: Span, y: Span) -> Span:
    low, high = _bitwise(x, y)
    return low or max(x[0], y[0]), high


def _bitwise_and(x: Span, y: Span) -> Span:
    masks = [high for low, high in (x, y) if low >= 0]
    return (0, min(masks)) if masks else _bitwise(x, y)


# These primitives rise and fall many times within a span, so each has its own rule.
_JAGGED: dict[str, Callable[..., Span]] = {
    "remainder": _remainder,
    "fmod": _fmod,
    "bitwise_and": _bitwise_and,
    "bitwise_or": _bitwise_or,
    "bitwise_xor": _bitwise,
}

"""The primitives on Python's unbounded integers, and on ranges of them."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

# The least and the greatest value that something may have.
Span = tuple[Any, Any]

# Numbers that overflow int64 are followed up to this many bits, which keeps the arithmetic cheap.
_MOST_BITS = 128
UNBOUNDED: Span = -(1 << _MOST_BITS), 1 << _MOST_BITS


def _trunc_divide(x: int, y: int) -> int:
    return abs(x) // abs(y) * _sign(x) * _sign(y) if y else 0


def _sign(x: int) -> int:
    return (x > 0) - (x < 0)


def _power(x: int, y: int) -> int:
    return x**y if y >= 0 else x ** (y & 1) * (abs(x) == 1)


def _same(x: int) -> int:
    return x


# By name, with the meaning that a kernel gives each where Python would raise.
ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "halve": lambda x: _trunc_divide(x, 2),
    "floor_divide": lambda x, y: x // y if y else 0,
    "trunc_divide": _trunc_divide,
    "remainder": lambda x, y: x % y if y else 0,
    "fmod": lambda x, y: x - y * _trunc_divide(x, y) if y else 0,
    "power": _power,
    "abs": abs,
    "sign": _sign,
    "signbit": lambda x: x < 0,
    "copysign": lambda x, y: -abs(x) if y < 0 else abs(x),
    "heaviside": lambda x, y: int(x > 0) if x else y,
    **dict.fromkeys(("maximum", "fmax"), max),
    **dict.fromkeys(("minimum", "fmin"), min),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "real", "conj", "stop_gradient"), _same),
    "imag": lambda x: 0,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == float("inf"),
    "isfinite": lambda x: abs(x) < float("inf"),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": lambda x, y: x << y if y >= 0 else 0,
    "right_shift": lambda x, y: x >> y if y >= 0 else -(x < 0),
    "logical_right_shift": lambda x, y: x if y == 0 else x % (1 << 64) >> y if y > 0 else 0,
    "where": lambda condition, x, y: x if condition else y,
}


def hull(*spans: Span) -> Span:
    return min(span[0] for span in spans), max(span[1] for span in spans)


def span_of(name: str, args: Sequence[Span]) -> Span:
    """A span that holds every result of a primitive. It is one number if each argument is."""
    # Bools count as 0 and 1, and Python is dropping `~` on them.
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
    """Larger exponents overflow no differently. Their parity decides a power's sign."""
    low, high = (min(end, _MOST_BITS + 2 + end % 2) for end in exponents)
    return (low, high) if exponents[0] == exponents[1] else (min(low, _MOST_BITS), high)


def _landmarks(span: Span) -> set[Any]:
    """The arguments at which a primitive that is not in `_JAGGED` may have an extreme."""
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


# The primitives that rise and fall many times.
_JAGGED: dict[str, Callable[..., Span]] = {
    "remainder": _remainder,
    "fmod": _fmod,
    "bitwise_and": _bitwise_and,
    "bitwise_or": _bitwise_or,
    "bitwise_xor": _bitwise,
}

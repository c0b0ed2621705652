"""The primitives on Python's integers, which have no bounds and never wrap."""

import operator
from collections.abc import Callable
from typing import Any


def _trunc_divide(x: int, y: int) -> int:
    return abs(x) // abs(y) * _sign(x) * _sign(y) if y else 0


def _sign(x: int) -> int:
    return (x > 0) - (x < 0)


def _power(x: int, y: int) -> int:
    return x**y if y >= 0 else x ** (y & 1) * (abs(x) == 1)


# Where Python would raise, as on division by zero, these functions give a kernel's result.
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
    **dict.fromkeys(("floor", "ceil", "trunc", "rint"), lambda x: x),
    **dict.fromkeys(("real", "conj", "stop_gradient"), lambda x: x),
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

"""References for the ops of arithmetic.py that no single NumPy function computes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _by_python(function: Callable[[int, int], int], x: Array, y: Array) -> Array:
    """Applies `function` to Python integers, which do not overflow, and wraps to x's dtype."""
    wrapped = np.frompyfunc(lambda a, b: function(int(a), int(b)) % 2**64, 2, 1)
    return np.array(wrapped(x, y), np.uint64).astype(x.dtype)


def _quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def trunc_divide(x: Array, y: Array) -> Array:
    return np.trunc(x / y) if x.dtype.kind == "f" else _by_python(_quotient, x, y)


def remainder(x: Array, y: Array) -> Array:
    if x.dtype.kind != "c":
        return np.remainder(x, y)
    ratio = x / y
    real, imag = (np.trunc(part + np.copysign(0.5, part)) for part in (ratio.real, ratio.imag))
    return x - y * (real + 1j * imag)


def _power(a: int, b: int) -> int:
    if b >= 0:
        return pow(a, b, 2**64)
    return a ** (b % 2) if abs(a) == 1 else 0


def power(x: Array, y: Array) -> Array:
    return np.power(x, y) if x.dtype.kind in "fc" else _by_python(_power, x, y)


def complex_power_ulp(x: Array, y: Array) -> Array:
    """Returns a bound that grows with y log x, whose rounding exp magnifies here and in NumPy."""
    return 8 * (1 + abs(y) + abs(y * np.log(np.where(x == 0, 1, x))))


def heaviside(x: Array, y: Array) -> Array:
    return np.heaviside(x, y) if x.dtype.kind == "f" else np.select([x < 0, x > 0], [0, 1], y)


def copysign(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.copysign(x, y)
    return _by_python(lambda a, b: -abs(a) if b < 0 else abs(a), x, y)

"""Comparisons, tests, and logical and bitwise operations. All are exact."""

import functools

import numpy as np

from opgen import ALL, INTS, elementwise
from opgen import math as m
from opgen.language.symbols import Primitive
from opgen.library import _pointwise_references as references
from opgen.library._pointwise import INEXACT, Value

_exact = functools.partial(elementwise, dtypes=ALL, tolerance=0)
_bitwise = functools.partial(_exact, dtypes=INTS | "bool")
_shift = functools.partial(_exact, dtypes=INTS, sample={"y": (-2, 66)})


def _precedes(x: Value, y: Value, compare: Primitive) -> Value:
    """Returns whether x comes before y. Complex numbers sort by real part, then imaginary part."""
    is_ordered = ~(m.isnan(x.imag) | m.isnan(y.imag))
    return (x.real < y.real) & is_ordered | (x.real == y.real) & compare(x.imag, y.imag)


@_exact(reference=np.equal)
def equal(x: Value, y: Value) -> Value:
    """x == y."""
    return x == y


@_exact(reference=np.not_equal)
def not_equal(x: Value, y: Value) -> Value:
    """x != y."""
    return x != y


@_exact(reference=np.less)
def less_than(x: Value, y: Value) -> Value:
    """x < y."""
    return _precedes(x, y, m.less)


@_exact(reference=np.less_equal)
def less_equal(x: Value, y: Value) -> Value:
    """x <= y."""
    return _precedes(x, y, m.less_equal)


@_exact(reference=np.greater)
def greater_than(x: Value, y: Value) -> Value:
    """x > y."""
    return _precedes(y, x, m.less)


@_exact(reference=np.greater_equal)
def greater_equal(x: Value, y: Value) -> Value:
    """x >= y."""
    return _precedes(y, x, m.less_equal)


@_exact(reference=np.isnan)
def isnan(x: Value) -> Value:
    """Tests whether x, or either part of it, is NaN."""
    return m.isnan(x)


@_exact(reference=np.isinf)
def isinf(x: Value) -> Value:
    """Tests whether x, or either part of it, is infinite."""
    return m.isinf(x)


@_exact(reference=np.isfinite)
def isfinite(x: Value) -> Value:
    """Tests whether x is neither infinite nor NaN."""
    return m.isfinite(x)


@_exact(reference=np.logical_not)
def logical_not(x: Value) -> Value:
    """Tests whether x is 0."""
    return m.logical_not(x)


@_exact(reference=np.logical_and)
def logical_and(x: Value, y: Value) -> Value:
    """Tests whether x and y are both nonzero."""
    return m.logical_and(x, y)


@_exact(reference=np.logical_or)
def logical_or(x: Value, y: Value) -> Value:
    """Tests whether x or y is nonzero."""
    return m.logical_or(x, y)


@_exact(reference=np.logical_xor)
def logical_xor(x: Value, y: Value) -> Value:
    """Tests whether exactly one of x and y is nonzero."""
    return m.logical_xor(x, y)


@_bitwise(reference=np.invert)
def bitwise_not(x: Value) -> Value:
    """Flips every bit of x."""
    return ~x


@_bitwise(reference=np.bitwise_and)
def bitwise_and(x: Value, y: Value) -> Value:
    """Computes the bits that are set in both x and y."""
    return x & y


@_bitwise(reference=np.bitwise_or)
def bitwise_or(x: Value, y: Value) -> Value:
    """Computes the bits that are set in x or in y."""
    return x | y


@_bitwise(reference=np.bitwise_xor)
def bitwise_xor(x: Value, y: Value) -> Value:
    """Computes the bits that are set in exactly one of x and y."""
    return x ^ y


@_shift(reference=lambda x, y, is_arithmetic: np.left_shift(x, y))
def bitwise_left_shift(x: Value, y: Value, is_arithmetic: bool) -> Value:
    """Shifts x left by y bits, whatever is_arithmetic is. A negative y shifts every bit out."""
    return x << y


@_shift(reference=references.right_shift)
def bitwise_right_shift(x: Value, y: Value, is_arithmetic: bool) -> Value:
    """Shifts x right by y bits, filling with the sign bit if is_arithmetic, or else with zeros."""
    return x >> y if is_arithmetic else m.logical_right_shift(x, y)


@_exact(dtypes=INEXACT, reference=np.isclose, sample={"rtol": [1e-5, 0.5], "atol": [1e-8, 1.0]})
def isclose(x: Value, y: Value, rtol: Value, atol: Value, equal_nan: bool) -> Value:
    """Tests whether abs(x - y) <= atol + rtol * abs(y). An infinity is close only to itself."""
    is_close = (abs(x - y) <= atol + rtol * abs(y)) & m.isfinite(y) | (x == y)
    return is_close | m.isnan(x) & m.isnan(y) if equal_nan else is_close


@_exact(dtypes={"x": ALL, "condition": "bool"}, reference=np.where)
def where(condition: Value, x: Value, y: Value) -> Value:
    """Selects x where condition is true, and y elsewhere."""
    return m.where(condition, x, y)

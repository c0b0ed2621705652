"""Powers, exponentials, logarithms, and the circular and hyperbolic functions."""

import functools

import numpy as np

from opgen import COMPLEX, FLOATS, elementwise
from opgen import math as m
from opgen.library import _pointwise_references as references
from opgen.library._pointwise import INEXACT, PRIMITIVE, WIDE_INTS, Value, like

_function = functools.partial(elementwise, dtypes=INEXACT, promote="float", tolerance=PRIMITIVE)


@_function(reference=np.exp, dtypes=INEXACT | WIDE_INTS)
def exp(x: Value) -> Value:
    """Raises e to the power x."""
    return m.exp(x)


@_function(reference=references.expm1, dtypes=INEXACT | WIDE_INTS)
def expm1(x: Value) -> Value:
    """exp(x) - 1, accurate near 0."""
    return m.expm1(x)


@_function(reference=np.log, dtypes=INEXACT | WIDE_INTS, sample={"x": (0, m.inf)})
def log(x: Value) -> Value:
    """Computes the natural logarithm of x."""
    return m.log(x)


@_function(reference=np.log2, dtypes=INEXACT | WIDE_INTS, sample={"x": (0, m.inf)})
def log2(x: Value) -> Value:
    """Computes the logarithm of x to base 2."""
    return m.log2(x)


@_function(reference=np.log10, dtypes=INEXACT | WIDE_INTS, sample={"x": (0, m.inf)})
def log10(x: Value) -> Value:
    """Computes the logarithm of x to base 10."""
    return m.log10(x)


@_function(reference=references.log1p, dtypes=INEXACT | WIDE_INTS, sample={"x": (-1, m.inf)})
def log1p(x: Value) -> Value:
    """log(1 + x), accurate near 0."""
    return m.log1p(x)


@_function(reference=np.sqrt, sample={"x": (0, m.inf)}, tolerance={FLOATS: 0, COMPLEX: 8})
def sqrt(x: Value) -> Value:
    """Computes the square root of x."""
    return m.sqrt(x)


@_function(reference=np.sin)
def sin(x: Value) -> Value:
    """Computes the sine of x radians."""
    return m.sin(x)


@_function(reference=np.cos)
def cos(x: Value) -> Value:
    """Computes the cosine of x radians."""
    return m.cos(x)


@_function(reference=np.tan)
def tan(x: Value) -> Value:
    """Computes the tangent of x radians."""
    return m.tan(x)


@_function(reference=np.arcsin, sample={"x": (-1, 1)})
def asin(x: Value) -> Value:
    """Computes the inverse sine of x, in radians."""
    return m.asin(x)


@_function(reference=np.arccos, sample={"x": (-1, 1)})
def acos(x: Value) -> Value:
    """Computes the inverse cosine of x, in radians."""
    return m.acos(x)


@_function(reference=np.arctan)
def atan(x: Value) -> Value:
    """Computes the inverse tangent of x, in radians."""
    return m.atan(x)


@_function(reference=np.sinh)
def sinh(x: Value) -> Value:
    """Computes the hyperbolic sine of x."""
    return m.sinh(x)


@_function(reference=np.cosh)
def cosh(x: Value) -> Value:
    """Computes the hyperbolic cosine of x."""
    return m.cosh(x)


@_function(reference=np.tanh)
def tanh(x: Value) -> Value:
    """Computes the hyperbolic tangent of x."""
    return m.tanh(x)


@_function(reference=np.arcsinh)
def asinh(x: Value) -> Value:
    """Computes the inverse hyperbolic sine of x."""
    return m.asinh(x)


@_function(reference=np.arccosh, sample={"x": (1, m.inf)})
def acosh(x: Value) -> Value:
    """Computes the inverse hyperbolic cosine of x."""
    return m.acosh(x)


@_function(reference=np.arctanh, sample={"x": (-1, 1)})
def atanh(x: Value) -> Value:
    """Computes the inverse hyperbolic tangent of x."""
    return m.atanh(x)


@_function(dtypes=FLOATS | WIDE_INTS, reference=np.arctan2, tolerance=2.5)
def atan2(x: Value, y: Value) -> Value:
    """Computes the angle whose tangent is x / y, from -pi to pi."""
    return m.atan2(x, y)


@_function(reference=np.reciprocal, tolerance={FLOATS: 0, COMPLEX: 6})
def reciprocal(x: Value) -> Value:
    """1 / x. Integers give float64."""
    return 1 / x


@elementwise
def reciprocal_grad(out: Value, out_grad: Value) -> Value:
    """Computes the gradient of reciprocal, from its result."""
    return -out_grad * m.conj(out) * m.conj(out)


@_function(dtypes=FLOATS, reference=references.rsqrt, sample={"x": (0, m.inf)}, tolerance=2)
def rsqrt(x: Value) -> Value:
    """1 / sqrt(x)."""
    return m.rsqrt(x)


@elementwise
def rsqrt_grad(out: Value, out_grad: Value) -> Value:
    """Computes the gradient of rsqrt, from its result."""
    return -0.5 * out_grad * out * out * out


@elementwise(
    dtypes=INEXACT | WIDE_INTS, reference=np.square, tolerance={FLOATS | WIDE_INTS: 0, COMPLEX: 3}
)
def square(x: Value) -> Value:
    """x * x."""
    return x * x


@elementwise(
    dtypes=INEXACT | WIDE_INTS,
    reference=references.power,
    sample={"y": [2, 3.0, 0, 1, -1, 0.5, -1.5]},
    tolerance={FLOATS: 1.5, WIDE_INTS: 0, COMPLEX: 64},
)
def pow(x: Value, y: Value) -> Value:
    """Raises x to the power of the number y. For an integer x, y is truncated to an integer."""
    return x ** like(y, x)

"""The error, gamma and Bessel functions."""

import functools

import numpy as np

from opgen import FLOATS, elementwise
from opgen import math as m
from opgen.library import _pointwise_references as references
from opgen.library._pointwise import Value
from opgen.library._pointwise_references import Array, scipy

_function = functools.partial(elementwise, dtypes=FLOATS, promote="float")


@_function(reference=scipy("erf"), tolerance=4)
def erf(x: Value) -> Value:
    """Computes the error function."""
    return m.erf(x)


@_function(reference=scipy("erfinv"), sample={"x": (-1, 1)}, tolerance=6)
def erfinv(x: Value) -> Value:
    """Computes the inverse of the error function."""
    return m.erfinv(x)


@_function(reference=references.lgamma, tolerance=(10, 16))
def lgamma(x: Value) -> Value:
    """Computes the logarithm of the absolute value of the gamma function."""
    return m.lgamma(x)


@elementwise(reference=lambda x, out_grad: out_grad * references.digamma(x))
def lgamma_grad(x: Value, out_grad: Value) -> Value:
    return out_grad * m.digamma(x)


gammaln, gammaln_grad = lgamma, lgamma_grad


@_function(reference=references.digamma, tolerance=(10, 4))
def digamma(x: Value) -> Value:
    """Computes the derivative of lgamma."""
    return m.digamma(x)


@_function(
    reference=lambda x, n: scipy("polygamma")(n, x),
    sample={"x": (0, m.inf), "n": [1, 0, 2, 5]},
    tolerance=lambda x, n: (10 + 2 * n, 0 if n else 4),
)
def polygamma(x: Value, n: Value) -> Value:
    """Computes the nth derivative of digamma, or NaN for a negative n."""
    return m.polygamma(n, x)


def _gammaincc_ulp(x: Array, y: Array) -> Array:
    """Returns the kernel's bound, which grows with the result's exponent."""
    return 18 - 8 * np.log(np.fmax(scipy("gammaincc")(x, y), 1e-320))


@_function(
    reference=references.gammaincc,
    sample={"x": (0, m.inf), "y": (0, m.inf)},
    # In float64, SciPy's errors are far larger than the kernel's, and it has no subnormal results.
    tolerance={"float64": lambda x, y: (40 * _gammaincc_ulp(x, y), 1e-297), FLOATS: _gammaincc_ulp},
)
def gammaincc(x: Value, y: Value) -> Value:
    """Computes the regularised upper incomplete gamma function. Only y has a gradient."""
    return m.gammaincc(x, y)


@_function(reference=scipy("i0"), tolerance=12)
def i0(x: Value) -> Value:
    """Computes the modified Bessel function of the first kind, of order 0."""
    return m.i0(x)


@_function(reference=scipy("i0e"), tolerance=12)
def i0e(x: Value) -> Value:
    """i0(x) * exp(-abs(x))."""
    return m.i0e(x)


@_function(reference=scipy("i1"), tolerance=16)
def i1(x: Value) -> Value:
    """Computes the modified Bessel function of the first kind, of order 1."""
    return m.i1(x)


@_function(reference=scipy("i1e"), tolerance=16)
def i1e(x: Value) -> Value:
    """i1(x) * exp(-abs(x))."""
    return m.i1e(x)


# These three gradients ignore the saved result: their terms cancel, which magnifies its rounding.
@elementwise
def i0e_grad(x: Value, out: Value, out_grad: Value) -> Value:
    return out_grad * (m.i1e(x) - m.sign(x) * m.i0e(x))


@elementwise
def i1_grad(x: Value, out: Value, out_grad: Value) -> Value:
    """Computes the gradient of i1 as a product, which is infinite, not NaN, where i1 overflows."""
    return out_grad * (m.i0(x) * (1 - _i1e_over(x) / m.i0e(x)))


@elementwise
def i1e_grad(x: Value, out: Value, out_grad: Value) -> Value:
    return out_grad * (m.i0e(x) - (m.abs(m.i1e(x)) + _i1e_over(x)))


def _i1e_over(x: Value) -> Value:
    """Returns i1e(x) / x, or its limit of 0.5 near 0, where the numerator would underflow first."""
    return m.where(abs(x) < 1e-30, 0.5, m.i1e(x) / x)

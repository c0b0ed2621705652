"""Casts, rounding, and the parts of complex numbers."""

import numpy as np

from opgen import COMPLEX, EVERY, FLOATS, INTS, elementwise
from opgen import math as m
from opgen.library import _pointwise_references as references
from opgen.library._pointwise import INEXACT, WIDE_INTS, Value, like

_PARTS = ("float32", "float64")


@elementwise(dtypes=EVERY, reference=references.cast, tolerance=0)
def cast(x: Value, dtype: str) -> Value:
    """Converts x to another dtype. A float is truncated toward zero to give an integer."""
    # Every output is converted to the dtype that infer-meta gives it.
    return x


@elementwise(dtypes=INTS | FLOATS, reference=np.floor, tolerance=0)
def floor(x: Value) -> Value:
    """Rounds x down."""
    return m.floor(x)


@elementwise(dtypes=INTS | FLOATS, reference=np.ceil, tolerance=0)
def ceil(x: Value) -> Value:
    """Rounds x up."""
    return m.ceil(x)


@elementwise(dtypes=INTS | FLOATS, reference=np.trunc, tolerance=0)
def trunc(input: Value) -> Value:
    """Rounds the input toward zero."""
    return m.trunc(input)


@elementwise(
    dtypes=INEXACT | WIDE_INTS,
    reference=references.round,
    sample={"decimals": [0, 2, -1]},
    tolerance=0,
)
def round(x: Value, decimals: Value) -> Value:
    """Rounds x to a number of decimal places, with ties to even."""
    x = m.stop_gradient(x)
    # Complex arithmetic would mix the parts, and make NaN of both if one is infinite.
    rounded = m.complex(_round_part(x.real, decimals), _round_part(x.imag, decimals))
    # An int64 must not pass through a float.
    return m.where((decimals >= 0) & (x == m.rint(x)), x, like(rounded, x))


def _round_part(x: Value, decimals: Value) -> Value:
    unit = 10.0 ** abs(decimals)
    rounded = m.where(decimals < 0, m.rint(x / unit) * unit, m.rint(x * unit) / unit)
    # Scaling could overflow a whole number.
    return m.where((decimals >= 0) & (x == m.rint(x)), x, rounded)


@elementwise(dtypes=COMPLEX, reference=np.real, tolerance=0)
def real(x: Value) -> Value:
    """Computes the real part of x."""
    return x.real


@elementwise(dtypes=_PARTS)
def real_grad(out_grad: Value) -> Value:
    return m.complex(out_grad, 0)


@elementwise(dtypes=COMPLEX, reference=np.imag, tolerance=0)
def imag(x: Value) -> Value:
    """Computes the imaginary part of x."""
    return x.imag


@elementwise(dtypes=_PARTS)
def imag_grad(out_grad: Value) -> Value:
    return m.complex(0, out_grad)


@elementwise(dtypes=INEXACT | WIDE_INTS, reference=np.conj, tolerance=0)
def conj(x: Value) -> Value:
    """Computes the complex conjugate of x."""
    return m.conj(x)


@elementwise(dtypes=INEXACT, reference=np.angle, tolerance=2.5)
def angle(x: Value) -> Value:
    """Computes the argument of x, from -pi to pi."""
    return m.angle(x)


@elementwise(dtypes=FLOATS, reference=references.complex, tolerance=0)
def complex(real: Value, imag: Value) -> Value:
    """Builds a complex number from its parts. 16-bit floats give complex64."""
    return m.complex(real, imag)


@elementwise(dtypes={"real": FLOATS, "out_grad": COMPLEX})
def complex_grad(real: Value, imag: Value, out_grad: Value) -> tuple[Value, Value]:
    return out_grad.real, out_grad.imag

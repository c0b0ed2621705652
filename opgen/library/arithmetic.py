"""Arithmetic on two tensors, and the sign and absolute value of one."""

import numpy as np

from opgen import ALL, COMPLEX, EVERY, FLOATS, INTS, elementwise
from opgen import math as m
from opgen.library import _arithmetic_references as references
from opgen.library._pointwise import Value

WIDE = FLOATS | {"int32", "int64"}
REAL = ALL - COMPLEX
# This tolerance is under half an ulp, so the value must be the same, but either zero will do.
SAME_VALUE = 0.25


@elementwise(dtypes=EVERY, reference=np.add, tolerance=0)
def add(x: Value, y: Value) -> Value:
    """x + y. For bools, x or y."""
    return x + y


grad_add = add


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.subtract, tolerance=0)
def subtract(x: Value, y: Value) -> Value:
    """x - y."""
    return x - y


@elementwise(dtypes=ALL, reference=np.multiply, tolerance={REAL: 0, COMPLEX: 3})
def multiply(x: Value, y: Value) -> Value:
    """x * y. For bools, x and y."""
    return x * y


@elementwise(dtypes=ALL, promote="float", reference=np.divide, tolerance={REAL: 0, COMPLEX: 6})
def divide(x: Value, y: Value) -> Value:
    """x / y. Integers and bools give float64."""
    return x / y


@elementwise(dtypes=INTS | FLOATS, reference=np.floor_divide, tolerance=0)
def floor_divide(x: Value, y: Value) -> Value:
    """x / y rounded down. An integer divided by 0 gives 0."""
    return x // y


@elementwise(dtypes=INTS | FLOATS, reference=references.trunc_divide, tolerance=0)
def trunc_divide(x: Value, y: Value) -> Value:
    """x / y rounded toward zero. An integer divided by 0 gives 0."""
    return m.trunc_divide(x, y)


# A complex remainder jumps where x / y rounds the other way, which the default bound allows for.
@elementwise(dtypes=WIDE | COMPLEX, reference=references.remainder, tolerance={REAL: 0})
def remainder(x: Value, y: Value) -> Value:
    """Computes x modulo y, with the sign of y. For complex numbers, it is x - y * round(x / y)."""
    return x % y


@elementwise(dtypes=WIDE)
def remainder_grad(x: Value, y: Value, out_grad: Value) -> tuple[Value, Value]:
    """Computes the gradient of remainder, for real dtypes."""
    return out_grad, -out_grad * (x // y)


@elementwise(
    dtypes=WIDE | COMPLEX,
    reference=references.power,
    tolerance={REAL: 1, COMPLEX: references.complex_power_ulp},
)
def elementwise_pow(x: Value, y: Value) -> Value:
    """Raises x to the power y. An integer to a negative power gives 0, unless it is 1 or -1."""
    return x**y


@elementwise(dtypes=WIDE, reference=np.maximum, tolerance=SAME_VALUE)
def maximum(x: Value, y: Value) -> Value:
    """Computes the larger of x and y, or NaN if either is NaN."""
    return m.maximum(x, y)


@elementwise(dtypes=WIDE, reference=np.minimum, tolerance=SAME_VALUE)
def minimum(x: Value, y: Value) -> Value:
    """Computes the smaller of x and y, or NaN if either is NaN."""
    return m.minimum(x, y)


@elementwise(dtypes=WIDE, reference=np.fmax, tolerance=SAME_VALUE)
def fmax(x: Value, y: Value) -> Value:
    """Computes the larger of x and y, ignoring a NaN."""
    return m.fmax(x, y)


@elementwise(dtypes=WIDE, reference=np.fmin, tolerance=SAME_VALUE)
def fmin(x: Value, y: Value) -> Value:
    """Computes the smaller of x and y, ignoring a NaN."""
    return m.fmin(x, y)


@elementwise(dtypes=WIDE, reference=references.heaviside, tolerance=0)
def heaviside(x: Value, y: Value) -> Value:
    """Gives 0 where x is negative, y where x is 0, and 1 where x is positive."""
    return m.heaviside(x, y)


@elementwise(dtypes=INTS | FLOATS | "bool", reference=references.copysign, tolerance=0)
def copysign(x: Value, y: Value) -> Value:
    """Gives the magnitude of x with the sign of y."""
    return m.copysign(x, y)


@elementwise(dtypes=("float32", "float64"), reference=np.nextafter, tolerance=0)
def nextafter(x: Value, y: Value) -> Value:
    """Gives the next float after x in the direction of y."""
    return m.nextafter(x, y)


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.abs, tolerance={REAL: 0, COMPLEX: 2})
def abs(x: Value) -> Value:
    """Computes the absolute value of x, which is real for a complex x."""
    return m.abs(x)


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.sign, tolerance={REAL: 0, COMPLEX: 3})
def sign(x: Value) -> Value:
    """x / abs(x), and 0 at 0."""
    return m.sign(x)

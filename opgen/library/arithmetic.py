"""Arithmetic on two tensors, and the sign and size of one."""

from typing import Any

import numpy as np

from opgen import ALL, COMPLEX, FLOATS, INTS, elementwise
from opgen import math as m

Value = Any
WIDE = FLOATS | {"int32", "int64"}


@elementwise(dtypes=ALL, reference=np.add)
def add(x: Value, y: Value) -> Value:
    """x + y. For bools, x or y."""
    return x + y


grad_add = add


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.subtract)
def subtract(x: Value, y: Value) -> Value:
    """x - y."""
    return x - y


@elementwise(dtypes=ALL, reference=np.multiply)
def multiply(x: Value, y: Value) -> Value:
    """x * y. For bools, x and y."""
    return x * y


@elementwise(dtypes=ALL, promote="float", reference=np.divide)
def divide(x: Value, y: Value) -> Value:
    """x / y. Integers and bools give float64."""
    return x / y


@elementwise(dtypes=INTS | FLOATS, reference=np.floor_divide)
def floor_divide(x: Value, y: Value) -> Value:
    """x / y rounded down. An integer divided by 0 gives 0."""
    return x // y


@elementwise(dtypes=INTS | FLOATS)
def trunc_divide(x: Value, y: Value) -> Value:
    """x / y rounded toward zero. An integer divided by 0 gives 0."""
    return m.trunc_divide(x, y)


@elementwise(dtypes=WIDE | COMPLEX)
def remainder(x: Value, y: Value) -> Value:
    """What floor_divide leaves, with the sign of y. For complex numbers, x - y * round(x / y)."""
    return x % y


@elementwise(dtypes=WIDE)
def remainder_grad(x: Value, y: Value, out_grad: Value) -> tuple[Value, Value]:
    """The gradient of remainder, for real dtypes."""
    return out_grad, -out_grad * (x // y)


@elementwise(dtypes=WIDE | COMPLEX)
def elementwise_pow(x: Value, y: Value) -> Value:
    """x to the power y. An integer to a negative power gives 0, unless it is 1 or -1."""
    return x**y


@elementwise(dtypes=WIDE, reference=np.maximum)
def maximum(x: Value, y: Value) -> Value:
    """The larger of x and y, or NaN if either is."""
    return m.maximum(x, y)


@elementwise(dtypes=WIDE, reference=np.minimum)
def minimum(x: Value, y: Value) -> Value:
    """The smaller of x and y, or NaN if either is."""
    return m.minimum(x, y)


@elementwise(dtypes=WIDE, reference=np.fmax)
def fmax(x: Value, y: Value) -> Value:
    """The larger of x and y, ignoring a NaN."""
    return m.fmax(x, y)


@elementwise(dtypes=WIDE, reference=np.fmin)
def fmin(x: Value, y: Value) -> Value:
    """The smaller of x and y, ignoring a NaN."""
    return m.fmin(x, y)


@elementwise(dtypes=WIDE)
def heaviside(x: Value, y: Value) -> Value:
    """0 where x is negative, y where it is 0, and 1 where it is positive."""
    return m.heaviside(x, y)


@elementwise(dtypes=INTS | FLOATS | "bool")
def copysign(x: Value, y: Value) -> Value:
    """The size of x with the sign of y."""
    return m.copysign(x, y)


@elementwise(dtypes=("float32", "float64"), reference=np.nextafter)
def nextafter(x: Value, y: Value) -> Value:
    """The float next to x in the direction of y."""
    return m.nextafter(x, y)


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.abs)
def abs(x: Value) -> Value:
    """The size of x, which is real for a complex x."""
    return m.abs(x)


@elementwise(dtypes=INTS | FLOATS | COMPLEX, reference=np.sign)
def sign(x: Value) -> Value:
    """x / abs(x), and 0 at 0."""
    return m.sign(x)

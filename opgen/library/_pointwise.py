"""Dtype sets, tolerances and helpers that the families of pointwise formulas share."""

from typing import Any

from opgen import COMPLEX, FLOATS, INTS
from opgen import math as m

Value = Any
INEXACT = FLOATS | COMPLEX
WIDE_INTS = INTS - {"uint8", "int8", "int16"}
# This is an elementary primitive's bound in docs/accuracy.md, plus half an ulp for the reference.
PRIMITIVE = {FLOATS: 2.5, COMPLEX: 8}


def like(number: Value, x: Value) -> Value:
    """Returns `number` in the type that x computes in, so that an integer never meets a float."""
    # x.dtype itself would round the number to 16 bits for a 16-bit float.
    return m.cast(number, (x * x).dtype)

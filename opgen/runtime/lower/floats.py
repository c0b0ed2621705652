"""Steps that the elementary functions share: polynomials, exponents and split constants."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from opgen import math as m
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.ptx import instruction
from opgen.runtime.lower.value import Value, as_value, bits, fma, reinterpret

# The coefficients of a polynomial, by dtype.
Table = Mapping[str, tuple[float, ...]]

LN2 = Fraction("0.6931471805599453094172321214581765680755")
LN10 = Fraction("2.3025850929940456840179914546843642076011")
PI = Fraction("3.1415926535897932384626433832795028841972")


def fraction_bits(x: Value) -> int:
    return int(np.finfo(x.type).nmant)


def exponent_bias(x: Value) -> int:
    return int(np.finfo(x.type).maxexp) - 1


def smallest_normal(x: Value) -> float:
    return float(np.finfo(x.type).smallest_normal)


def split(number: Fraction, x: Value, spare: int = 0) -> tuple[float, float]:
    """`number` as a sum of two floats of x's type. The first ends in `spare` zero bits."""
    unit = Fraction(2) ** (math.frexp(number)[1] - fraction_bits(x) - 1 + spare)
    head = round(number / unit) * unit
    return float(head), float(number - head)


def split_ln2(x: Value) -> tuple[float, float]:
    """ln 2, with a head whose product with any exponent of x's type is exact."""
    return split(LN2, x, spare=x.width - 1 - fraction_bits(x))


def horner(x: Value, *coefficients: Any) -> Value:
    """A polynomial, constant term first."""
    total = x.constant(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def polynomial(x: Value, table: Table) -> Value:
    """A fitted polynomial. Long ones run as two chains, since each step waits for the last."""
    coefficients = table[x.type]
    if len(coefficients) < 7:
        return horner(x, *coefficients)
    square = x * x
    higher = fma(horner(square, *coefficients[2::2]), x, horner(square, *coefficients[1::2]))
    return fma(higher, x, coefficients[0])


def is_cuda_single(x: Value) -> bool:
    """Whether x is a float32 on a GPU, which has instructions that other floats lack."""
    return x.emitter.target.is_cuda and x.type == "float32"


def at_most(x: Value, limit: Any) -> Value:
    """Keeps NaN. This order of operands is x86's one-instruction minimum."""
    if is_cuda_single(x):
        return instruction("min.NaN.f32", x, as_value(x.emitter, limit, x.type))
    return m.where(x > limit, limit, x)


def at_least(x: Value, limit: Any) -> Value:
    if is_cuda_single(x):
        return instruction("max.NaN.f32", x, as_value(x.emitter, limit, x.type))
    return m.where(x < limit, limit, x)


def ordinary_quotient(x: Any, y: Value) -> Value:
    """x / y, where y, its reciprocal and the quotient are far from overflowing.

    A GPU has no instruction that divides. Its exact routine spends most of its time on the cases
    that are ruled out here, so one step of Newton's method takes its place.
    """
    if not is_cuda_single(y):
        return x / y
    inverse = instruction("rcp.approx.ftz.f32", y)
    quotient = x * inverse
    return fma(fma(-quotient, y, x), inverse, quotient)


def with_sign_of(size: Value, x: Value) -> Value:
    """`size`, negated where x's sign bit is set: cheaper than copysign."""
    return reinterpret(bits(size) ^ bits(x) & -(1 << x.width - 1), x.type)


def add_exactly(larger: Any, smaller: Value) -> tuple[Value, Value]:
    """A sum and its rounding error. `larger` must be zero or have the higher exponent."""
    total = larger + smaller
    return total, (larger - total) + smaller


def multiply_exactly(x: Value, y: Any) -> tuple[Value, Value]:
    """A product and its rounding error."""
    product = x * y
    return product, fma(x, y, -product)


def round_product(x: Value, factor: float, offset: int = 0) -> tuple[Value, Value]:
    """The whole number n nearest x * factor, and an integer whose low bits are n + offset.

    Floats near the constant that is added are one apart, so the addition does the rounding.
    """
    magic = 1.5 * 2.0 ** fraction_bits(x) + offset
    shifted = fma(x, factor, magic)
    return shifted - magic, bits(shifted)


def from_exponent(biased: Value) -> Value:
    """The power of two whose exponent field is the low bits of `biased`."""
    name = f"float{biased.width}"
    return reinterpret(biased << int(np.finfo(name).nmant), name)


def scale(x: Value, twice_biased: Value) -> Value:
    """x * 2^n from n + 2 * bias. Two factors reach overflow and subnormals, and round once."""
    first = from_exponent(m.logical_right_shift(twice_biased, 1))
    second = reinterpret(bits(from_exponent(twice_biased)) - bits(first), x.type)
    return x * first * second


def decompose(x: Value) -> tuple[Value, Value]:
    """A positive normal number as a mantissa in [sqrt(1/2), sqrt(2)) and its exponent."""
    places = fraction_bits(x)
    lowest = int(np.dtype(x.type).type(math.sqrt(0.5)).view(f"int{x.width}"))
    above = bits(x) - lowest
    mantissa = reinterpret((above & (1 << places) - 1) + lowest, x.type)
    if x.type == "float32":
        return mantissa, convert(above >> places, x.type)
    # AVX2 can neither convert 64-bit integers nor shift them with their sign. Below 2^52's
    # exponent field, a small integer reads as a float.
    field = m.logical_right_shift(above + (1023 << places), places)
    return mantissa, reinterpret(field | (1023 + places) << places, x.type) - (2.0**places + 1023)


def decompose_any(x: Value) -> tuple[Value, Value]:
    """`decompose`, for subnormal numbers too."""
    tiny, places = x < smallest_normal(x), fraction_bits(x)
    mantissa, exponent = decompose(m.where(tiny, x * 2.0**places, x))
    return mantissa, exponent - m.where(tiny, x.constant(places), 0)

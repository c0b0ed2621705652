"""Circular functions and their inverses. Only huge angles are left to the C library."""

from fractions import Fraction

from opgen import math as m
from opgen.runtime.lower import coefficients, floats
from opgen.runtime.lower.floats import PI, Table, horner, polynomial
from opgen.runtime.lower.value import Value, bits, fma, library, lowers, rarely, reinterpret


def _is_huge(x: Value) -> Value:
    """Returns whether x is so large that its quadrant or remainder would need more bits of pi."""
    return abs(x) > (2.0**17 if x.type == "float32" else 2.0**32)


def _is_odd(quadrant: Value) -> Value:
    return quadrant << quadrant.width - 1 < 0


def _half_pi(x: Value) -> tuple[float, float, float]:
    """Returns pi / 2 as three floats, since subtracting a multiple of it may cancel many bits."""
    first, _ = floats.split(PI / 2, x)
    return first, *floats.split(PI / 2 - Fraction(first), x)


def _shifted_sine(size: Value, quarter_turns: int) -> tuple[Value, Value]:
    """Returns v and an integer s. sin(size + quarter_turns * pi / 2) is -v if s < 0, or else v."""
    n, quadrant = floats.round_product(size, float(2 / PI), quarter_turns)
    r = size
    for part in _half_pi(size):
        r = fma(n, -part, r)
    sine, cosine = _near_zero(r)
    return m.where(_is_odd(quadrant), cosine, sine), quadrant << quadrant.width - 2


def _near_zero(r: Value) -> tuple[Value, Value]:
    """Returns the sine and the cosine of an angle of at most pi / 4."""
    square = r * r
    sine = fma(r * square, polynomial(square, coefficients.SIN), r)
    return sine, fma(square, polynomial(square, coefficients.COS), 1)


def on_unit_circle(turns: Value) -> tuple[Value, Value]:
    """Returns the cosine and the sine of 2 pi * turns, for `turns` between 0 and 1."""
    n, quadrant = floats.round_product(turns, 4.0)
    sine, cosine = _near_zero(fma(turns, 4, -n) * float(PI / 2))
    is_odd = _is_odd(quadrant)
    sizes = m.where(is_odd, sine, cosine), m.where(is_odd, cosine, sine)
    signs = (reinterpret(k << k.width - 2, turns.type) for k in (quadrant + 1, quadrant))
    x, y = map(floats.with_sign_of, sizes, signs)
    return x, y


@lowers(m.sin, "f")
def sin(x: Value) -> Value:
    value, sign = _shifted_sine(abs(x), 0)
    usual = floats.with_sign_of(value, reinterpret(sign ^ bits(x), x.type))
    return rarely(_is_huge(x), lambda: library("sin", x), usual)


@lowers(m.cos, "f")
def cos(x: Value) -> Value:
    value, sign = _shifted_sine(abs(x), 1)
    usual = floats.with_sign_of(value, reinterpret(sign, x.type))
    return rarely(_is_huge(x), lambda: library("cos", x), usual)


@lowers(m.tan, "f")
def tan(x: Value) -> Value:
    """Uses pairs of floats, as the slope doubles the reduction's error and a reciprocal follows."""
    n, quadrant = floats.round_product(abs(x), float(2 / PI))
    first, second, third = _half_pi(x)
    product, product_tail = floats.multiply_exactly(n, -second)
    r, lost = floats.add_exactly(fma(n, -first, abs(x)), product)
    r_tail = fma(n, -third, lost + product_tail)
    square = r * r
    rest = fma(r * square, polynomial(square, coefficients.TAN), fma(r_tail, square, r_tail))
    tangent, tail = floats.add_exactly(r, rest)
    inverse = -1 / tangent
    cotangent = fma(inverse, fma(tail, inverse, fma(tangent, inverse, 1)), inverse)
    usual = floats.with_sign_of(m.where(_is_odd(quadrant), cotangent, tangent), x)
    # libdevice's float32 tangent is only within 4 ulp.
    return rarely(_is_huge(x), lambda: m.cast(library("tan", m.cast(x, "float64")), x.type), usual)


def _turned(quarter_turns: Value, s: Value, square: Value, table: Table) -> Value:
    """Returns quarter_turns * pi / 2 + s + s * square * P(square). Only the last sum errs much."""
    head, tail = floats.split(PI / 2, s)
    total = fma(quarter_turns, head, s)
    lost = fma(quarter_turns, head, -total) + s
    # In two chains, float64's many terms of alternating sign would cancel.
    series = polynomial(square, table) if s.type == "float32" else horner(square, *table[s.type])
    return total + fma(s * square, series, fma(quarter_turns, tail, lost))


def _fold_arcsine(x: Value) -> tuple[Value, Value, Value]:
    """Reduces |x| > 1/2, where the series is slow, to a smaller argument.

    It uses arcsin |x| = pi / 2 - 2 arcsin sqrt((1 - |x|) / 2).
    """
    is_far = abs(x) > 0.5
    square = m.where(is_far, fma(abs(x), -0.5, 0.5), x * x)
    return is_far, square, 2 * m.sqrt(square)


@lowers(m.arcsin, "f")
def arcsin(x: Value) -> Value:
    is_far, square, chord = _fold_arcsine(x)
    s = m.where(is_far, -chord, abs(x))
    return floats.with_sign_of(_turned(m.cast(is_far, x.type), s, square, coefficients.ARCSIN), x)


@lowers(m.arccos, "f")
def arccos(x: Value) -> Value:
    is_far, square, chord = _fold_arcsine(x)
    quarter_turns = m.where(is_far, m.where(x < 0, x.constant(2), 0), 1)
    s = m.where(is_far, floats.with_sign_of(chord, x), -x)
    return _turned(quarter_turns, s, square, coefficients.ARCSIN)


@lowers(m.arctan, "f")
def arctan(x: Value) -> Value:
    is_steep = abs(x) > 1
    s = m.where(is_steep, -1 / abs(x), abs(x))
    return floats.with_sign_of(_turned(m.cast(is_steep, x.type), s, s * s, coefficients.ARCTAN), x)


@lowers(m.arctan2, "f")
def arctan2(y: Value, x: Value) -> Value:
    is_steep, is_left = abs(y) > abs(x), m.signbit(x)
    low, high = m.where(is_steep, abs(x), abs(y)), m.where(is_steep, abs(y), abs(x))
    # Two zeros lie along the x axis, and two infinities along a diagonal.
    ratio = m.where(low == high, m.cast(high != 0, x.type), low / high)
    quarter_turns = m.where(is_steep, 1, m.where(is_left, x.constant(2), 0))
    s = m.where(is_steep ^ is_left, -ratio, ratio)
    return floats.with_sign_of(_turned(quarter_turns, s, s * s, coefficients.ARCTAN), y)

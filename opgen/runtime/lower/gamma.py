"""The logarithm of the gamma function, and its derivatives.

Each has a polynomial near its zeros, a recurrence from there up to 8, an asymptotic series
beyond, and a reflection for negative arguments. None calls C's lgamma, which writes to a global.
"""

import math
from fractions import Fraction
from functools import cache

from opgen import math as m
from opgen.runtime.lower import coefficients
from opgen.runtime.lower.floats import polynomial, split
from opgen.runtime.lower.value import Value, fma, iterate, lowers, rarely

_FAR = 8


@lowers(m.lgamma, "f")
def lgamma(x: Value) -> Value:
    is_reflected = x < -0.5
    a = m.where(is_reflected, -x, x)
    whole = m.rint(a)
    t = a - whole
    # gamma(a) is gamma(2 + t) times this product, or divided by it below 1.5.
    product = m.where(whole == 0, abs(fma(a, a, a)), m.where(whole == 1, a, 1))
    for k in range(2, _FAR):
        product *= m.where(whole > k, t + k, 1)
    log = m.log(m.where(a < _FAR, product, a))
    near = fma(t, polynomial(t, coefficients.LGAMMA_NEAR), m.where(whole < 2, 0 - log, log))
    inverse = 1 / a
    series = polynomial(inverse * inverse, coefficients.LGAMMA_FAR)
    far = fma(a - 0.5, log - 1, fma(inverse, series, (math.log(2 * m.pi) - 1) / 2))
    direct = m.where(a < _FAR, near, far)

    def reflected() -> Value:
        return m.where(t == 0, m.inf, -m.log(abs(a * m.sin(m.pi * t)) / m.pi) - direct)

    return m.where(m.isinf(x), m.inf, rarely(is_reflected, reflected, direct))


@lowers(m.digamma, "f")
def digamma(x: Value) -> Value:
    a = m.where(x < 0, 1 - x, x)
    whole = m.floor(a)
    t = a - whole
    # The recurrence's sum of reciprocals is kept as one fraction, which takes one division.
    top, bottom = m.where(whole == 0, a.constant(-1), 0), m.where(whole == 0, a, 1)
    for k in range(1, _FAR - 1):
        top = m.where(whole > k, fma(top, t + k, bottom), top)
        bottom = m.where(whole > k, bottom * (t + k), bottom)
    # The root of digamma is a factor, so the result keeps its relative accuracy near that root.
    root, root_tail = split(Fraction(coefficients.DIGAMMA_ROOT) - 1, x)
    near = fma(t - root - root_tail, polynomial(t - 0.5, coefficients.DIGAMMA_NEAR), top / bottom)
    inverse = 1 / a
    series = fma(inverse, polynomial(inverse * inverse, coefficients.DIGAMMA_FAR), 0.5)
    direct = m.where(a < _FAR, near, fma(-inverse, series, m.log(a)))

    def reflected() -> Value:
        offset = x - m.rint(x)
        return m.where(offset == 0, m.nan, direct - m.pi / m.tan(m.pi * offset))

    return rarely(x < 0, reflected, direct)


@lowers(m.polygamma, "f")
def polygamma(n: Value, x: Value) -> Value:
    """Returns the nth derivative of digamma, or NaN unless n is a whole number from 0 up."""
    is_higher = (n > 0) & (m.rint(n) == n) & (n < m.inf)
    result = rarely(n == 0, lambda: m.digamma(x), x.constant(m.nan))
    return rarely(is_higher, lambda: _higher_derivative(m.where(is_higher, n, 1), x), result)


def _higher_derivative(n: Value, x: Value) -> Value:
    """Returns (-1)^(n + 1) n! times the sum of (x + k)^-(n + 1) over k = 0, 1, ..."""
    sign = m.where(m.rint(n * 0.5) == n * 0.5, x.constant(-1), 1)
    offset = x - m.rint(x)
    side = m.where(offset < 0, sign, 1)

    # For negative x, this equals the sum over all integers k minus the sum over negative k. The
    # first is two sums outward from the nearest pole. A loop emits the code for all three once.
    def add_sum(left: Value, total: Value) -> tuple[Value, ...]:
        last = m.where(x < 0, 1 - x, x)
        start = m.where(left == 3, abs(offset), m.where(left == 2, 1 - abs(offset), last))
        weight = m.where(left == 3, side, m.where(left == 2, side * sign, m.where(x < 0, -sign, 1)))
        # The first sum is the largest, so it decides an overflow.
        is_open = (left > 0) & ~m.isinf(total)
        return left - 1, m.where(is_open, fma(weight, _scaled_zeta(n, start), total), total)

    count = m.where(x < 0, x.constant(3), 1)
    _, total = iterate(lambda left, _: left > 0, add_sum, count, x.constant(0))
    is_pole = (x <= 0) & (m.rint(x) == x)
    return sign * m.where(is_pole, m.inf, m.where(x == m.inf, 0, total))


def _scaled_zeta(n: Value, x: Value) -> Value:
    """Returns n! zeta(n + 1, x) for x > 0, as its first terms and an Euler-Maclaurin remainder."""
    count = 5 if x.type == "float32" else 10

    # Every term is divided by n! / x^n, since n! or x^n may overflow when their ratio does not.
    def add_term(k: Value, total: Value, _: Value) -> tuple[Value, ...]:
        weight = m.power(x / (x + k), n)
        return k + 1, m.where(k < count, total + weight / (x + k), total), weight

    _, total, weight = iterate(lambda k, *_: k <= count, add_term, x.constant(1), x * 0, x)
    inverse = 1 / (x + count)
    series = x.constant(0)
    for j in range(count, 0, -1):
        growth = ((n + 2 * j) * inverse) * ((n + (2 * j + 1)) * inverse)
        series = fma(series, growth, float(_bernoulli(2 * j) / math.factorial(2 * j)))
    remainder = fma(fma(series, (n + 1) * inverse, 0.5), inverse, 1 / n)
    total += m.where(weight == 0, 0, weight * remainder)
    return _factorial_over_power(n, x) * (total + 1 / x)


def _factorial_over_power(n: Value, x: Value) -> Value:
    """Returns n! / x^n. The loop stops at zero or infinity, which keeps it short for any n."""

    def is_unfinished(k: Value, product: Value) -> Value:
        return (k <= n) & (product > 0) & (product < m.inf)

    def step(k: Value, product: Value) -> tuple[Value, ...]:
        return k + 1, m.where(is_unfinished(k, product), product * (k / x), product)

    return iterate(is_unfinished, step, x.constant(1), x.constant(1))[1]


@cache
def _bernoulli(index: int) -> Fraction:
    if index == 0:
        return Fraction(1)
    return -sum(math.comb(index + 1, k) * _bernoulli(k) for k in range(index)) / Fraction(index + 1)

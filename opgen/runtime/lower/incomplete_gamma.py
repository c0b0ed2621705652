"""The regularised upper incomplete gamma function Q(a, x), and the gamma distribution's density.

Q has four regions. Each takes a number of steps that is bounded, whatever a and x are.
"""

from fractions import Fraction
from functools import cache

from opgen import math as m
from opgen.runtime.lower import coefficients, floats
from opgen.runtime.lower.floats import polynomial
from opgen.runtime.lower.value import Value, fma, iterate, lowers, rarely

# Stirling's series and Temme's expansion hold for an a of at least this.
_LARGE = 8
# x is near a if |x - a| / (x + a) is below this.
_NEAR = 0.4


@lowers(m.gammaincc, "f")
def gammaincc(a: Value, x: Value) -> Value:
    is_usual, gap = _is_usual(a, x), _gap(a, x)
    exponent = _exponent(a, x, gap)
    density = _density(a, x, exponent)
    is_central = is_usual & (a >= _LARGE) & (abs(gap) < _NEAR)
    is_small = is_usual & (a < 1.5) & (x < 0.75)
    is_other = is_usual & ~(is_central | is_small)
    is_below, is_above = is_other & (x < a), is_other & (x >= a)
    result = _at_limits(a, x, m.where(x < a, x.constant(1), 0))
    result = rarely(is_central, lambda: _by_temme(a, x, exponent, density), result)
    result = rarely(is_small, lambda: _near_zero(a, x), result)
    result = rarely(is_below, lambda: 1 - density * _lower_series(a, x, is_below), result)
    return rarely(is_above, lambda: density * _continued_fraction(a, x, is_above), result)


@lowers(m.gamma_pdf, "f")
def gamma_pdf(a: Value, x: Value) -> Value:
    at_zero = m.where(a < 1, m.inf, m.where(a == 1, a, 0))
    limit = _at_limits(a, x, m.where(x == 0, at_zero, 0))
    return m.where(_is_usual(a, x), _density(a, x, _exponent(a, x, _gap(a, x))), limit)


def _is_usual(a: Value, x: Value) -> Value:
    return (a > 0) & (a < m.inf) & (x > 0) & (x < m.inf)


def _at_limits(a: Value, x: Value, limit: Value) -> Value:
    """Returns `limit` where a or x is zero or infinite, or NaN where there is no limit."""
    return m.where((a >= 0) & (x >= 0) & (a != x), limit, m.nan)


def _gap(a: Value, x: Value) -> Value:
    """Returns (x - a) / (x + a), without overflow."""
    return (x - a) * 0.5 / fma(x, 0.5, a * 0.5)


def _exponent(a: Value, x: Value, gap: Value) -> Value:
    """Returns x - a - a log(x / a). Near a, the logarithm is the series of 2 artanh(gap)."""
    count, square = 9 if x.type == "float32" else 20, gap * gap
    series = floats.horner(square, *(2 / (2 * k + 3) for k in range(count)))
    near = gap * fma(-a * square, series, x - a)
    return m.where(abs(gap) < _NEAR, near, fma(-a, m.log(x / a), x - a))


def _density(a: Value, x: Value, exponent: Value) -> Value:
    """Returns x^(a - 1) exp(-x) / gamma(a). It applies exponentials in halves, for their range."""

    def by_product() -> Value:
        whole = m.rint(a)
        t = a - whole
        # gamma(1 + a) is gamma(2 + t) times this product, or divided by 1 + a below a half.
        product = a.constant(1)
        for k in range(2, _LARGE + 1):
            product *= m.where(whole >= k, t + k, 1)
        # a - 1 would be rounded below a half. Beyond the cap, the result is zero anyway.
        power = m.power(floats.at_most(x, 1024), m.where(whole == 0, a, a - 1))
        power *= m.exp(-t * polynomial(t, coefficients.LGAMMA_NEAR))
        top, half = power * m.where(whole == 0, fma(a, a, a), a), m.exp(x * -0.5)
        return top / m.where(whole == 0, x, product) * half * half

    def by_stirling() -> Value:
        inverse = 1 / a
        series = polynomial(inverse * inverse, coefficients.LGAMMA_FAR)
        half = m.exp(fma(inverse, series, exponent) * -0.5)
        return half * m.sqrt(a * (0.5 / m.pi)) / x * half

    return rarely(a < _LARGE, by_product, rarely(a >= _LARGE, by_stirling, x))


def _by_temme(a: Value, x: Value, exponent: Value, density: Value) -> Value:
    """Returns Q as a normal tail and a correction, which is a power series in eta.

    The series' coefficients depend on a, and come from a recurrence that starts at the last one.
    """
    root, inverse = m.copysign(m.sqrt(exponent), x - a), 1 / a
    eta = root * m.sqrt(2 * inverse)
    total = following = beyond = x.constant(0)
    for k in range(16 if x.type == "float32" else 40, 0, -1):
        following, beyond = fma(beyond * inverse, k + 1, float(_temme_coefficient(k))), following
        total = fma(total, eta, following)
    return fma(density * (x * inverse), total, m.erfc(root) * 0.5)


def _near_zero(a: Value, x: Value) -> Value:
    """Returns Q for a small a and x, where it may be tiny, and so cannot be found from 1 - Q."""
    t = m.where(a < 0.5, a, a - 1)
    log_gamma = fma(t, polynomial(t, coefficients.LGAMMA_NEAR), -m.log1p(m.where(a < 0.5, a, 0)))
    # 1 - Q is x^a / gamma(1 + a), which is 1 + excess, times 1 - a * series.
    excess = m.expm1(fma(a, m.log(x), -log_gamma))

    def step(k: Value, series: Value) -> tuple[Value, ...]:
        return k - 1, (1 / (a + k) - series) * (x / k)

    start = x.constant(10 if x.type == "float32" else 17)
    _, series = iterate(lambda k, _: k > 0, step, start, x.constant(0))
    # The terms of a subnormal a are rounded so coarsely that a zero may get the wrong sign.
    return abs(fma(fma(excess, a, a), series, -excess))


def _lower_series(a: Value, x: Value, is_wanted: Value) -> Value:
    """Returns (1 - Q) / density, for an x below a. It takes at most 45 terms."""
    negligible = 2.0 ** -(floats.fraction_bits(x) + 2)

    def is_unfinished(k: Value, term: Value, total: Value) -> Value:
        return is_wanted & (term > total * negligible)

    def step(k: Value, term: Value, total: Value) -> tuple[Value, ...]:
        following = m.where(is_unfinished(k, term, total), term * (x / (a + k)), 0)
        return k + 1, following, total + following

    return iterate(is_unfinished, step, x.constant(1), x / a, x / a)[2]


def _continued_fraction(a: Value, x: Value, is_wanted: Value) -> Value:
    """Returns Q / density, for an x of at least a and 0.75. It takes at most 142 steps."""
    least, most = (6, 20) if x.type == "float32" else (14, 96)

    # Legendre's fraction is evaluated from its end, where rounding errors do not pile up.
    def step(k: Value, tail: Value) -> tuple[Value, ...]:
        return k - 1, m.where(k > 0, (a - k) / (x - a + fma(k, 2, 1) + tail) * k, tail)

    depth = m.where(is_wanted, m.ceil(least + most / x), 0)
    _, tail = iterate(lambda k, _: k > 0, step, depth, x.constant(0))
    return x / (x - a + 1 + tail)


@cache
def _temme_coefficient(k: int) -> Fraction:
    """Returns the coefficient of eta^k in f = eta / mu, where eta^2 / 2 = mu - log(1 + mu).

    The recurrence follows from the equation f - eta f' = f^2 (f + eta).
    """
    if k == 0:
        return Fraction(1)
    f, square = _temme_coefficient, _square_coefficient
    own = sum(f(j) * f(k - j) for j in range(1, k))
    return -(own + square(k - 1) + sum(f(j) * square(k - j) for j in range(1, k))) / (k + 2)


@cache
def _square_coefficient(k: int) -> Fraction:
    return sum(
        (_temme_coefficient(j) * _temme_coefficient(k - j) for j in range(k + 1)), Fraction()
    )

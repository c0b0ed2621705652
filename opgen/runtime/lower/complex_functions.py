"""Elementary functions of complex numbers, with NumPy's branch cuts and C's special values."""

from collections.abc import Callable

from opgen import math as m
from opgen.runtime.lower import floats
from opgen.runtime.lower.arithmetic import scaled_hypot
from opgen.runtime.lower.floats import LN2, LN10
from opgen.runtime.lower.value import Value, fma, join, lowers, parts, rarely


def _is_huge(x: Value, y: Value) -> Value:
    """Returns whether 1 is negligible beside x + iy. If not, the squares cannot overflow."""
    edge = 2.0 ** (floats.fraction_bits(x) + 2)
    return (abs(x) > edge) | (abs(y) > edge)


def _exp_overflows(x: Value) -> Value:
    """Returns whether exp(x) is near or past overflow. Its product with a sine may still fit."""
    return x > floats.exponent_bias(x) * float(LN2)


def _cos_and_sin(y: Value, x: Value) -> tuple[Value, Value]:
    """Returns cos y and sin y. If x is infinite and y is not finite, cos y is 1, as C requires."""
    return m.where(m.isinf(x) & ~m.isfinite(y), 1, m.cos(y)), m.sin(y)


def _one_plus(cosine: Value, sine: Value) -> Value:
    """Returns 1 + cosine, computed without cancellation."""
    return m.where(cosine < 0, sine * sine / (1 - cosine), 1 + cosine)


@lowers(m.sqrt, "c")
def sqrt(z: Value) -> Value:
    x, y = parts(z)
    length, scale, inverse = scaled_hypot(x, y)
    larger = m.sqrt(fma(abs(x), scale, length) * 0.5) * m.sqrt(inverse)
    larger = m.where(m.isinf(x), m.inf, larger)
    smaller = m.where(z == 0, 0, abs(y) / (larger + larger))
    real, imag = m.where(x < 0, smaller, larger), m.where(x < 0, larger, smaller)
    return m.where(m.isinf(y), join(abs(y), y), join(real, m.copysign(imag, y)))


@lowers(m.exp, "c")
def exp(z: Value) -> Value:
    x, y = parts(z)
    cosine, sine = _cos_and_sin(y, x)
    is_split = _exp_overflows(x)
    first = m.exp(m.where(is_split, x * 0.5, x))
    second = m.where(is_split, first, 1)
    imag = m.where((x == -m.inf) & ~m.isfinite(y), m.copysign(0, y), first * sine * second)
    return join(first * cosine * second, m.where(y == 0, y, imag))


@lowers(m.expm1, "c")
def expm1(z: Value) -> Value:
    x, y = parts(z)
    cosine, sine = _cos_and_sin(y, x)
    real, imag = parts(m.exp(z))
    near = fma(m.expm1(x), cosine, -_one_plus(-cosine, sine))
    return join(m.where(abs(x) < 1, near, real - 1), imag)


@lowers(m.sigmoid, "c")
def sigmoid(z: Value) -> Value:
    is_left = z.real < 0
    x, y = parts(m.where(is_left, z, -z))
    cosine, sine = _cos_and_sin(y, x)
    small = m.exp(join(x, y))
    # 1 + small cancels near the poles, which are the odd multiples of i pi.
    near = fma(m.expm1(x), cosine, _one_plus(cosine, sine))
    return m.where(is_left, small, 1) / join(m.where(x > -1, near, 1 + small.real), small.imag)


def _log_modulus(x: Value, y: Value) -> Value:
    length, _, inverse = scaled_hypot(x, y)
    finite = fma(floats.decompose(inverse)[1], float(LN2), m.log(length))
    return m.where(m.isinf(x) | m.isinf(y), m.inf, finite)


def _log(x: Value, y: Value, excess: Value) -> Value:
    """Returns log(x + iy). `excess` is x^2 + y^2 - 1, which stays accurate near the unit circle."""
    is_near = (excess > -0.625) & (excess < 3)
    near = 0.5 * m.log1p(m.where(is_near, excess, 0))
    return join(m.where(is_near, near, _log_modulus(x, y)), m.arctan2(y, x))


@lowers(m.log, "c")
def log(z: Value) -> Value:
    x, y = parts(z)
    is_flat = abs(x) > abs(y)
    larger, smaller = m.where(is_flat, x, y), m.where(is_flat, y, x)
    return _log(x, y, fma(smaller, smaller, fma(larger, larger, -1)))


@lowers(m.log1p, "c")
def log1p(z: Value) -> Value:
    x, y = parts(z)
    return _log(1 + x, y, fma(y, y, fma(x, x, x + x)))


@lowers(m.log2, "c")
def log2(z: Value) -> Value:
    return join(*(part * float(1 / LN2) for part in parts(m.log(z))))


@lowers(m.log10, "c")
def log10(z: Value) -> Value:
    return join(*(part * float(1 / LN10) for part in parts(m.log(z))))


def _sinh_and_cosh(z: Value) -> tuple[Value, Value]:
    """Returns sinh z and cosh z, which share the costly work. LLVM drops an unused result."""
    x, y = parts(z)
    cosine, sine = _cos_and_sin(y, x)
    is_split = _exp_overflows(abs(x))
    second = rarely(is_split, lambda: m.exp(abs(x) * 0.5), x.constant(1))
    odd = m.where(is_split, floats.with_sign_of(second * 0.5, x), m.sinh(x))
    even = m.where(is_split, second * 0.5, m.cosh(x))

    def product(a: Value, b: Value) -> Value:
        # On an axis one factor is zero, and the part is zero even beside an infinity or NaN.
        zero = floats.with_sign_of(m.copysign(0, a), b)
        return m.where((a == 0) | (b == 0), zero, a * b * second)

    return (
        join(product(odd, cosine), product(even, sine)),
        join(product(even, cosine), product(odd, sine)),
    )


lowers(m.sinh, "c")(lambda z: _sinh_and_cosh(z)[0])
lowers(m.cosh, "c")(lambda z: _sinh_and_cosh(z)[1])
lowers(m.cos, "c")(lambda z: m.cosh(join(-z.imag, z.real)))


@lowers(m.tanh, "c")
def tanh(z: Value) -> Value:
    """Computes (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels."""
    x, y = parts(z)
    # Beyond 20 the real part is 1, and the imaginary part only decays.
    size = floats.at_most(abs(x), 20)
    odd, cosine = m.sinh(size), m.cos(y)
    divisor = fma(odd, odd, cosine * cosine)
    # In this form with tanh, the error of sinh cancels between the numerator and the divisor.
    real = m.where(size == 20, 1, m.tanh(size) * (fma(odd, odd, 1) / divisor))
    imag = m.sin(y) * cosine / divisor * m.exp(2 * (size - abs(x)))
    is_lost = ~m.isfinite(y)
    real = m.where(x == 0, 0, m.where(is_lost & ~m.isinf(x), m.nan, real))
    imag = m.where((y == 0) | is_lost & m.isinf(x), m.copysign(0, y), imag)
    return join(m.copysign(real, x), imag)


def _arcsine_terms(z: Value) -> tuple[Value, Value]:
    """Returns the real part of sqrt(1 - z^2), and the magnitude of arcsin z's imaginary part.

    Both come from products of sqrt(1 - z) and sqrt(1 + z), whose terms all have the same sign.
    """
    x, y = abs(z.real), abs(z.imag)
    (a, b), (c, d) = parts(m.sqrt(join(1 - x, y))), parts(m.sqrt(join(1 + x, y)))
    usual = join(fma(a, c, b * d), m.arcsinh(fma(a, d, b * c)))
    terms = rarely(_is_huge(x, y), lambda: join(y, _log_modulus(x, y) + float(LN2)), usual)
    base, height = parts(terms)
    # On the imaginary axis the angle is known even if y is NaN.
    return m.where(x == 0, 1, base), height


@lowers(m.arcsin, "c")
def arcsin(z: Value) -> Value:
    base, height = _arcsine_terms(z)
    return join(m.arctan2(z.real, base), m.copysign(height, z.imag))


@lowers(m.arccos, "c")
def arccos(z: Value) -> Value:
    base, height = _arcsine_terms(z)
    return join(m.arctan2(base, z.real), -m.copysign(height, z.imag))


@lowers(m.arccosh, "c")
def arccosh(z: Value) -> Value:
    base, height = _arcsine_terms(z)
    return join(height, m.copysign(m.arctan2(base, z.real), z.imag))


@lowers(m.arctanh, "c")
def arctanh(z: Value) -> Value:
    x, y = abs(z.real), abs(z.imag)
    gap = 1 - x
    real = 0.25 * m.log1p(4 * x / fma(gap, gap, y * y))
    # Beside the pole, y^2 underflows.
    is_beside_pole = (x == 1) & (y < 2.0 ** -floats.fraction_bits(x))
    real = rarely(is_beside_pole, lambda: 0.5 * (float(LN2) - m.log(y)), real)
    usual = join(real, 0.5 * m.arctan2(y + y, fma(-y, y, fma(-x, x, 1))))

    def far() -> Value:
        length = m.hypot(x, y)
        real = m.where(m.isinf(length), 0, x / length / length)
        return join(real, m.where(m.isnan(y) | m.isnan(length), m.nan, x.constant(m.pi / 2)))

    real, imag = parts(rarely(_is_huge(x, y), far, usual))
    return join(m.copysign(m.where(x == 0, 0, real), z.real), m.copysign(imag, z.imag))


def _across_diagonal(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    """Returns f(iz) / i for an odd f that is real on the real axis, by swapping parts twice."""
    return lambda z: join(*parts(function(join(z.imag, z.real)))[::-1])


lowers(m.sin, "c")(_across_diagonal(m.sinh))
lowers(m.tan, "c")(_across_diagonal(m.tanh))
lowers(m.arcsinh, "c")(_across_diagonal(m.arcsin))
lowers(m.arctan, "c")(_across_diagonal(m.arctanh))

"""Complex arithmetic, in terms of real primitives."""

import numpy as np

from opgen import math as m
from opgen.runtime.lower.arithmetic import scaled_hypot
from opgen.runtime.lower.value import Value, join, lowers, parts

lowers(m.complex, "f")(join)
lowers(m.real, "c")(lambda z: parts(z)[0])
lowers(m.imag, "c")(lambda z: parts(z)[1])
lowers(m.conj, "c")(lambda z: join(z.real, -z.imag))
lowers(m.negative, "c")(lambda z: join(-z.real, -z.imag))
lowers(m.rint, "c")(lambda z: join(m.rint(z.real), m.rint(z.imag)))
lowers(m.abs, "c")(lambda z: m.hypot(z.real, z.imag))
lowers(m.add, "c")(lambda x, y: join(x.real + y.real, x.imag + y.imag))
lowers(m.subtract, "c")(lambda x, y: join(x.real - y.real, x.imag - y.imag))
lowers(m.equal, "c")(lambda x, y: (x.real == y.real) & (x.imag == y.imag))
lowers(m.not_equal, "c")(lambda x, y: (x.real != y.real) | (x.imag != y.imag))
lowers(m.isnan, "c")(lambda z: m.isnan(z.real) | m.isnan(z.imag))
lowers(m.isinf, "c")(lambda z: m.isinf(z.real) | m.isinf(z.imag))
lowers(m.isfinite, "c")(lambda z: m.isfinite(z.real) & m.isfinite(z.imag))


@lowers(m.multiply, "c")
def multiply(x: Value, y: Value) -> Value:
    (a, b), (c, d) = parts(x), parts(y)
    return join(a * c - b * d, a * d + b * c)


@lowers(m.divide, "c")
def divide(x: Value, y: Value) -> Value:
    """Divides by Smith's algorithm, after scaling the operands away from overflow and underflow."""
    (a, b, x_scale), (c, d, y_scale) = _moderate(x), _moderate(y)
    # Dividing both sides by i swaps their parts, and puts the divisor's larger part first.
    swap = ~(abs(c) >= abs(d))
    a, b = m.where(swap, b, a), m.where(swap, -a, b)
    c, d = m.where(swap, d, c), m.where(swap, -c, d)
    ratio = d / c
    denominator, scale = c + d * ratio, y_scale / x_scale
    quotient = join((a + b * ratio) / denominator * scale, (b - a * ratio) / denominator * scale)
    return m.where(y == 0, join(x.real * m.inf, x.imag * m.inf), quotient)


def _moderate(z: Value) -> tuple[Value, Value, Value]:
    """Returns the parts of `z` times a power of two, and then that power."""
    a, b = parts(z)
    limits = np.finfo(a.type)
    larger, margin = m.fmax(abs(a), abs(b)), 2.0 ** (limits.nmant + 1)
    tiny = larger < float(limits.smallest_normal) * margin
    scale = m.where(larger > float(limits.max) / 4, a.constant(0.25), m.where(tiny, margin, 1.0))
    return a * scale, b * scale, scale


@lowers(m.sign, "c")
def sign(z: Value) -> Value:
    a, b = parts(z)
    length, scale, _ = scaled_hypot(a, b)
    direction = m.where(z == 0, 0, join(a * scale / length, b * scale / length))
    # If exactly one part is infinite, that part alone gives the direction.
    along_real = join(m.sign(a), a.constant(0))
    along_imag = join(a.constant(0), m.sign(b))
    return m.where(m.isinf(a) != m.isinf(b), m.where(m.isinf(a), along_real, along_imag), direction)


@lowers(m.remainder, "c")
def remainder(x: Value, y: Value) -> Value:
    return x - y * join(*map(_round_half_away, parts(x / y)))


def _round_half_away(x: Value) -> Value:
    whole = m.trunc(x)
    return m.where(abs(x - whole) >= 0.5, whole + m.copysign(1, x), whole)

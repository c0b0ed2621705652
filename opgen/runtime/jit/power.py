"""x ** y for integers, floats and complex numbers."""

from collections.abc import Callable
from fractions import Fraction

from opgen import math as m
from opgen.runtime.jit import coefficients
from opgen.runtime.jit.floats import (
    LN2,
    add_exactly,
    decompose_any,
    exponent_bias,
    from_exponent,
    multiply_exactly,
    polynomial,
    round_product,
    scale,
    split,
    split_ln2,
    with_sign_of,
)
from opgen.runtime.jit.value import (
    Value,
    bits,
    fma,
    iterate,
    join,
    lowers,
    parts,
    rarely,
    reinterpret,
)

_Power = Callable[[Value, Value], Value]


def _lowers_power(kind: str) -> Callable[[_Power], None]:
    """Registers a general power, behind the literal exponents that need only arithmetic."""

    def register(general: _Power) -> None:
        @lowers(m.power, kind)
        def power(x: Value, y: Value) -> Value:
            match [part.literal for part in parts(y)]:
                case [0] | [0, 0]:
                    return x.constant(1)
                case [1] | [1, 0]:
                    return x
                case [2] | [2, 0]:
                    return x * x
                case [3] | [3, 0]:
                    return x * (x * x)
                case [-1] if kind == "i":
                    return m.where(abs(x) == 1, x, 0)
                case [-1]:
                    return 1 / x
                case [-1, 0]:
                    return m.where(x == 0, complex(m.nan, m.nan), 1 / x)
            return general(x, y)

    return register


@_lowers_power("i")
def _integer_power(x: Value, y: Value) -> Value:
    def step(product: Value, base: Value, rest: Value) -> tuple[Value, ...]:
        return m.where(rest & 1, product * base, product), base * base, rest >> 1

    # Only 1 and -1 have whole negative powers, and those depend on the exponent's parity alone.
    exponent = m.where(y < 0, y & 1, y)
    product, _, _ = iterate(lambda _, __, rest: rest != 0, step, x.constant(1), x, exponent)
    return m.where((y < 0) & (abs(x) != 1), 0, product)


@_lowers_power("f")
def _real_power(x: Value, y: Value) -> Value:
    """exp(y log |x|), carried in pairs of floats because exp magnifies its argument's error."""
    size, bias = abs(x), exponent_bias(x)
    log_head, log_tail = _wide_log(size)
    head, tail = multiply_exactly(y, log_head)
    mantissa, exponent = _wide_exp(head, fma(y, log_tail, tail))

    def extreme() -> Value:
        rough = y * m.where(size < m.inf, log_head, size)
        # The bias, read as a natural logarithm, is past both ends yet within `scale`'s reach.
        within = scale(mantissa, exponent + 2 * bias)
        beyond = m.where(rough > 0, m.inf, m.where(rough < 0, 0, rough))
        is_one = (y == 0) | (x == 1) | (x == -1) & ~m.isnan(y)
        return m.where(is_one, 1, m.where(abs(rough) < bias, within, beyond))

    usual = reinterpret(bits(mantissa) + bits(from_exponent(exponent)), x.type)
    is_usual = (abs(head) < (bias - 3) * float(LN2)) & (size < m.inf)
    result = rarely(~is_usual & (x != 0), extreme, usual)
    # y + 1 is 1 for a zero exponent, and NaN for NaN.
    result = m.where(x == 0, m.where(y > 0, 0, m.where(y < 0, m.inf, y + 1)), result)
    is_odd = abs(y * 0.5 - m.rint(y * 0.5)) == 0.5
    result = with_sign_of(result, m.where(is_odd, x, 0))
    return m.where((x < 0) & (size < m.inf) & (m.rint(y) != y), m.nan, result)


def _wide_log(x: Value) -> tuple[Value, Value]:
    """log(x) as a head and a tail, which together hold about ten bits more than one float."""
    mantissa, exponent = decompose_any(x)
    # log(1 + f) = 2 artanh(u / 2) = u + u^3 / 12 + ..., where u = f / (1 + f / 2).
    f = mantissa - 1
    half = f * 0.5
    divisor = 1 + half
    u = f / divisor
    # What the division lost, times the series' slope.
    tail = fma(-u, half, f - u) * (divisor / mantissa)
    square, square_tail = multiply_exactly(u, u)
    cube, cube_tail = multiply_exactly(square, u)
    twelfth, twelfth_tail = split(Fraction(1, 12), x)
    series = fma(cube, twelfth, u)
    tail += fma(cube, twelfth, u - series)
    tail = fma(fma(square_tail, u, cube_tail), twelfth, tail)
    ln2, ln2_tail = split_ln2(x)
    head, lost = add_exactly(exponent * ln2, series)
    higher = fma(polynomial(square, coefficients.LOG_WIDE), square, twelfth_tail)
    return head, fma(cube, higher, fma(exponent, ln2_tail, tail + lost))


def _wide_exp(head: Value, tail: Value) -> tuple[Value, Value]:
    """exp(head + tail) as a mantissa, and an integer whose low bits are its exponent."""
    n, exponent = round_product(head + tail, float(1 / LN2))
    ln2, ln2_tail = split_ln2(head)
    head, tail = fma(n, -ln2, head), fma(n, -ln2_tail, tail)
    r = head + tail
    # Only the last addition rounds by much, so a power that a float can hold comes out exact.
    linear, lost = add_exactly(1, head)
    return linear + fma(r * r, polynomial(r, coefficients.EXP), lost + tail), exponent


@_lowers_power("c")
def _complex_power(x: Value, y: Value) -> Value:
    """Computed in complex128, since the error of y log x grows with its size."""
    base, exponent = m.cast(x, "complex128"), m.cast(y, "complex128")
    n = exponent.real
    is_small_whole = (exponent.imag == 0) & (abs(n) < 100) & (m.rint(n) == n)
    product = _repeated_product(base, m.where(is_small_whole, abs(n), 0))
    product = rarely(is_small_whole & (n < 0), lambda: 1 / product, product)
    result = rarely(~is_small_whole, lambda: m.exp(exponent * m.log(base)), product)
    of_zero = m.where(y.real > 0, x.constant(0), complex(m.nan, m.nan))
    return m.where((x == 0) & (y != 0), of_zero, m.cast(result, x.type))


def _repeated_product(z: Value, count: Value) -> Value:
    """z ** count by squaring. It never multiplies by the initial 1, which would spoil infinities."""

    def step(rest: Value, is_empty: Value, *state: Value) -> tuple[Value, ...]:
        product, base = join(*state[:2]), join(*state[2:])
        halved = m.floor(rest * 0.5)
        is_odd = rest != halved + halved
        product = m.where(is_odd, m.where(is_empty, base, product * base), product)
        return halved, is_empty & ~is_odd, *parts(product), *parts(base * base)

    start = (count, count >= 0, *parts(z.constant(1)), *parts(z))
    return join(*iterate(lambda rest, *_: rest > 0, step, *start)[2:4])

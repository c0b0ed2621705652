"""Modified Bessel functions of orders 0 and 1: a series in x^2 up to 8, and one in 1 / x beyond."""

from functools import partial

from opgen import math as m
from opgen.runtime.lower import coefficients
from opgen.runtime.lower.floats import polynomial, with_sign_of
from opgen.runtime.lower.value import Value, fma, lowers


def _bessel(x: Value, order: int, is_scaled: bool) -> Value:
    size, square = abs(x), x * x
    if order == 0:
        near = fma(square, polynomial(square, coefficients.I0_NEAR), 1)
    else:
        near = size * fma(square, polynomial(square, coefficients.I1_NEAR), 0.5)
    table = coefficients.I1_FAR if order else coefficients.I0_FAR
    far = polynomial(8 / size - 0.5, table) / m.sqrt(size)
    if is_scaled:
        near *= m.exp(-size)
    else:
        # exp |x| itself overflows before the result does.
        half = m.exp(size * 0.5)
        far = far * half * half
    result = m.where(size < 8, near, far)
    return with_sign_of(result, x) if order else result


lowers(m.i0, "f")(partial(_bessel, order=0, is_scaled=False))
lowers(m.i0e, "f")(partial(_bessel, order=0, is_scaled=True))
lowers(m.i1, "f")(partial(_bessel, order=1, is_scaled=False))
lowers(m.i1e, "f")(partial(_bessel, order=1, is_scaled=True))

"""SciPy gives the poles and special values. It is no wider than float64, so other values come
from long double: C's own functions, or the defining series."""

import ctypes
import ctypes.util
import math

import numpy as np
import pytest
from scipy import special

from opgen import math as m
from opgen.testing.primitives import CpuFunction, ulp_errors

FLOATS = ["float32", "float64"]
PI = np.arccos(np.longdouble(-1))


class LongDouble(ctypes.c_longdouble):
    """ctypes does not narrow a subclass to a Python float."""


def from_libm(name, x):
    function = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name + "l")
    function.argtypes, function.restype = [ctypes.c_longdouble], LongDouble
    return np.frombuffer(b"".join(bytes(function(float(value))) for value in x), np.longdouble)


def erfinv(x):
    """One Newton step from SciPy's answer, through erfc where erf has no digits left."""
    size, y = abs(x), special.erfinv(abs(x).astype(float))
    excess = np.where(size < 0.5, from_libm("erf", y) - size, 1 - size - from_libm("erfc", y))
    better = y - excess * np.sqrt(PI) / 2 * np.exp(np.longdouble(y) ** 2)
    return np.copysign(np.where(np.isfinite(y), better, y), x)


def bessel(order, x):
    """The power series, whose terms have one sign. Past 1000, the asymptotic one."""
    size = abs(np.longdouble(x))
    near = term = (size / 2) ** order
    for k in range(1, 800):
        term = term * (size * size / 4) / (k * (k + order))
        near = near + term
    far = term = 1 / np.sqrt(2 * PI * size)
    for k in range(1, 10):
        term = term * ((2 * k - 1) ** 2 - 4 * order) / (8 * k * size)
        far = far + term
    return np.where(size < 1000, near * np.exp(-size), far) * np.copysign(1, x) ** order


def polygamma(n, x):
    """Four hundred terms of the defining sum, and the start of the remainder's series."""
    x = np.longdouble(x)
    w, s = x + 400, n + 1
    terms = sum((x + k) ** -s for k in reversed(range(400)))
    rest = 0.5 + s / (12 * w) * (
        1 - (s + 1) * (s + 2) / (60 * w**2) * (1 - (s + 3) * (s + 4) / (42 * w**2))
    )
    total = terms + rest * w**-s + (w**-n / n if n else -np.log(w))
    return (-1) ** s * np.longdouble(math.factorial(n)) * total


BOUNDS = {
    "erf": (2, lambda x: from_libm("erf", x)),
    "erfc": (2, lambda x: from_libm("erfc", x)),
    "erfinv": (4, erfinv),
    "i0": (8, lambda x: bessel(0, x) * np.exp(abs(np.longdouble(x)))),
    "i1": (8, lambda x: bessel(1, x) * np.exp(abs(np.longdouble(x)))),
    "i0e": (8, lambda x: bessel(0, x)),
    "i1e": (8, lambda x: bessel(1, x)),
}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", BOUNDS)
def test_within_bound(name, dtype, build, reals, widen, within):
    x, (bound, exact) = reals(dtype, 400), BOUNDS[name]
    within(bound, ulp_errors(build(getattr(m, name), dtype)(x), exact(widen(x))), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_ndtr(dtype, build, rng, within):
    x = np.append(rng.uniform(-12, 12, 2000), [0, np.inf, -np.inf, np.nan]).astype(dtype)
    z = -np.longdouble(x) / np.sqrt(np.longdouble(2))
    near = np.longdouble(np.float64(z))
    # libm is given a float64, and the slope makes up for what that rounding lost.
    lost = np.subtract(z, near, out=np.zeros_like(z), where=np.isfinite(z))
    exact = from_libm("erfc", near) / 2 - lost * np.exp(-near * near) / np.sqrt(np.pi)
    errors = ulp_errors(build(m.ndtr, dtype)(x), exact)
    within(1, errors / (6 + np.where(np.isfinite(x), x, 0) ** 2), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_lgamma(dtype, build, reals, widen, within):
    x = reals(dtype, 2000)
    actual = build(m.lgamma, dtype)(x)
    within(8, ulp_errors(actual, from_libm("lgamma", widen(x)), np.where(x < 0, 16, 0)), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_digamma(dtype, build, reals, widen, within):
    x = reals(dtype, 500)
    x = x[(x > 0) | (x > -100) & (x != np.rint(x))]
    # Near the positive zero, the reference has too few digits to judge float64 by its own size.
    floor = np.where(x < 0, 4, 1 / 16 if dtype == "float64" else 0)
    within(8, ulp_errors(build(m.digamma, dtype)(x), polygamma(0, widen(x)), floor), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_digamma_beside_its_zero(dtype):
    root = np.longdouble("1.461632144968362341262659542325721328")
    x = (root + np.arange(-9, 10) * np.finfo(dtype).eps).astype(dtype)
    # The reference's root has only 11 bits more than these float64 arguments.
    expected = (x - root) * special.polygamma(1, float(root))
    np.testing.assert_allclose(CpuFunction(m.digamma, dtype)(x), expected, rtol=1e-3)


@pytest.mark.parametrize("dtype", FLOATS)
def test_polygamma(dtype, build, reals, widen, within):
    function = build(m.polygamma, dtype, dtype)
    x = reals(dtype, 60)
    x = x[(x > 0) | (x > -100) & (x != np.rint(x))]
    for n in [1, 2, 3, 6, 11, 20]:
        # For even n and negative x the terms have both signs, so the largest sets the unit.
        largest = np.longdouble(math.factorial(n)) / abs(widen(x) - np.rint(x)) ** (n + 1)
        floor = np.where((x < 0) & (n % 2 == 0), largest, 0)
        errors = ulp_errors(function(np.full_like(x, n), x), polygamma(n, widen(x)), floor)
        within(6 + 2 * n, errors, np.full_like(x, n), x)


@pytest.mark.parametrize("dtype", FLOATS)
def test_polygamma_orders_share_a_vector(dtype, pairs):
    function = CpuFunction(m.polygamma, dtype, dtype)
    x = np.array([np.inf, -np.inf, np.nan, 0, -0.0, -1, -7, 0.3, -2.3, 50], dtype)
    n, x = pairs(np.arange(5, dtype=dtype), x)
    actual = function(n, x)
    np.testing.assert_allclose(actual, special.polygamma(n.astype(int), x.astype(float)), rtol=2e-6)
    alone = [function(n[i : i + 1], x[i : i + 1])[0] for i in range(x.size)]
    np.testing.assert_array_equal(actual, alone)


@pytest.mark.parametrize("dtype", FLOATS)
def test_polygamma_of_bad_and_huge_orders(dtype):
    n = np.array([-1, 0.5, np.nan, np.inf, 1e30, 1e30], dtype)
    x = np.array([2, 2, 2, 2, 2, np.nan], dtype)
    actual = CpuFunction(m.polygamma, dtype, dtype)(n, x)
    np.testing.assert_array_equal(actual, [*[np.nan] * 4, -np.inf, np.nan])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", [*BOUNDS, "gammaln", "digamma"])
def test_poles_and_special_values_match_scipy(name, dtype):
    x = np.array([0, -0.0, 1, -1, 2, -2, -1e20, np.inf, -np.inf, np.nan], dtype)
    expected = getattr(special, name)(x.astype(float)).astype(dtype)
    if name == "gammaln":
        # C, Python and PyTorch give +inf here, and SciPy gives -inf.
        expected[x == -np.inf] = np.inf
    np.testing.assert_allclose(CpuFunction(getattr(m, name), dtype)(x), expected, rtol=1e-6)

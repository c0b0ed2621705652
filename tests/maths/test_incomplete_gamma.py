"""`m.gammaincc` and `m.gamma_pdf`, against mpmath. SciPy is too inexact for their bounds."""

import re
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from opgen import math as m
from opgen.testing.primitives import ulp_errors

mp = pytest.importorskip("mpmath").mp


def density(a, x):
    return mp.exp((a - 1) * mp.log(x) - x - mp.loggamma(a))


def upper(a, x):
    """mpmath's series do not converge for a large a, where this integrates the nearer tail."""
    if a < 2000:
        return mp.gammainc(a, x, mp.inf, regularized=True)
    step = (1 if x >= a else -1) * min(mp.sqrt(a), x / (abs(x - a) + 1))

    def relative(t):
        return mp.exp((a - 1) * mp.log1p(t * step / x) - t * step)

    tail = mp.quad(relative, [0, 1.5, 3, 5, 8, 14, 24, 44], method="gauss-legendre", maxdegree=3)
    return (x < a) + tail * step * density(a, x)


@cache
def points():
    """Returns float32 inputs from each of the kernel's regions, and the exact results."""
    uniform, count = np.random.default_rng(0).uniform, 60
    middle, large, huge = (
        uniform(1, 16, count),
        2 ** uniform(3, 10, count),
        10 ** uniform(4, 12, 20),
    )
    pairs = [
        uniform(0, 2, (2, count)),
        (10 ** uniform(-8, 0, count), uniform(0.5, 1.5, count)),
        (10 ** uniform(-30, 1.5, count), 10 ** uniform(-37, 2.9, count)),
        (middle, middle * uniform(0.3, 3, count)),
        (large, large * uniform(0.2, 3, count)),
        (huge, huge + np.sqrt(huge) * uniform(-6, 10, huge.size)),
        ([0.5, 1.5, 8, 8, 8, 1e30], [0.75, 0.75, 8, 24 / 7, 56 / 3, 1e30]),
    ]
    a, x = np.concatenate(pairs, axis=1).astype(np.float32)
    exact = {}
    with mp.workdps(60):
        for primitive, function in (m.gammaincc, upper), (m.gamma_pdf, density):
            values = map(function, map(mp.mpf, a.tolist()), map(mp.mpf, x.tolist()))
            exact[primitive] = np.array([mp.nstr(value, 25) for value in values], np.longdouble)
    return a, x, exact


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("primitive", [m.gammaincc, m.gamma_pdf], ids=repr)
def test_values(primitive, dtype, build, within, pairs, widen):
    a, x, exact = points()
    a, x, exact = a.astype(dtype), x.astype(dtype), exact[primitive]
    function = build(primitive, dtype, dtype)
    actual = function(a, x)
    growth = np.where(a < 8, 0, np.minimum(abs(np.log(exact)), 750))
    within(16, ulp_errors(actual, exact.astype(widen(a).dtype)) / (1 + growth / 2), a, x)
    order = np.random.default_rng(0).permutation(a.size)
    assert_array_equal(function(a[order], x[order]), actual[order])

    ends = np.array([0, -0.0, 1e-20, 0.5, 1, 2, 60, 1e30, np.inf, -1, -np.inf, np.nan], dtype)
    a, x = pairs(ends, ends)
    reference = special.gammaincc if primitive is m.gammaincc else m.gamma_pdf
    assert_allclose(function(a, x), reference(a.astype(float), x).astype(dtype), 1e-4, 1e-40)
    if dtype == "float32" and hasattr(function, "ptx"):
        assert not re.findall(r"\S*\.f64\S*", function.ptx)


def test_the_density_of_numpy_arrays():
    a, x, exact = points()
    actual = m.gamma_pdf(a.astype(float), x.astype(float))
    assert_allclose(actual, exact[m.gamma_pdf].astype(float), 1e-11, 1e-320)
    assert m.gamma_pdf(np.array([0.5, 1, 2]), 0).tolist() == [np.inf, 1, 0]

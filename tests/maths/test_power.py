import numpy as np
import pytest

from opgen import math as m
from opgen.language import dtypes
from opgen.testing.primitives import CpuFunction, ulp_errors

FLOATS = ["float32", "float64"]


@pytest.mark.parametrize("dtype", FLOATS)
def test_within_one_ulp(dtype, build, rng, reals, edges, pairs, widen, within):
    bases = reals(dtype)
    # These exponents spread the results over the whole range, where a logarithm's error shows.
    reach = rng.uniform(-1.2, 1.2, bases.size) * np.log(np.finfo(dtype).max) / np.log(abs(bases))
    drawn = [abs(bases), reach], [bases, np.rint(reach)], [bases, reals(dtype)]
    x, y = np.hstack([pairs(edges(dtype), edges(dtype)), *drawn]).astype(dtype)
    exact = np.power(widen(x) * 1, widen(y) * 1)
    within(1, ulp_errors(build(m.power, dtype, dtype)(x, y), exact), x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_representable_powers_are_exact(dtype):
    ends = np.finfo(dtype)
    whole = [(b, n, b**n) for b in range(-999, 1000) for n in range(54)]
    cases = [case for case in whole if abs(case[2]) <= 2 ** (ends.nmant + 1)]
    cases += [(2, n, 2.0**n) for n in range(ends.minexp - ends.nmant, ends.maxexp)]
    cases += [(b * b, 0.5, b) for b in range(4096)]
    x, y, expected = np.array(cases, dtype).T
    np.testing.assert_array_equal(CpuFunction(m.power, dtype, dtype)(x, y), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, 2.0, 4, -2, 0.5])
def test_literal_real_exponents(exponent, dtype, reals, widen, within):
    x = reals(dtype)
    exact = np.power(widen(x) * 1, np.full(x.size, exponent))
    within(2, ulp_errors(CpuFunction(lambda x: x**exponent, dtype)(x), exact), x)


def integer_power(x, y, dtype):
    if y < 0:
        return x ** (y % 2) if abs(x) == 1 else 0
    low, span = np.iinfo(dtype).min, 2 ** np.iinfo(dtype).bits
    return (pow(x, y, span) - low) % span + low


@pytest.mark.parametrize("dtype", dtypes.INTS.names)
def test_integer_powers_wrap(dtype, build, edges, pairs):
    x, y = pairs(edges(dtype), edges(dtype))
    expected = [integer_power(a, b, dtype) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert build(m.power, dtype, dtype)(x, y).tolist() == expected


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int64"])
@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, 5])
def test_literal_integer_exponents(exponent, dtype, edges):
    x = edges(dtype)
    expected = [integer_power(a, exponent, dtype) for a in x.tolist()]
    assert CpuFunction(lambda x: x**exponent, dtype)(x).tolist() == expected


@pytest.mark.parametrize("dtype", dtypes.COMPLEX.names)
def test_complex_powers(dtype, build, rng, widen, within):
    x, y = (rng.normal(size=(2, 6000, 2)) * 3).view(complex)[..., 0].astype(dtype)
    y[:2000] = rng.integers(-20, 21, 2000)
    y[2000:3000].imag = 0
    exact = np.power(widen(x), widen(y))
    errors = abs(build(m.power, dtype, dtype)(x, y) - exact) / abs(exact) / np.finfo(dtype).eps
    if dtype == "complex128":
        errors /= 1 + abs(y) + abs(y * np.log(x))
    within(2, errors, x, y)


@pytest.mark.parametrize("dtype", dtypes.COMPLEX.names)
def test_complex_zeros_and_whole_exponents(dtype, pairs):
    function = CpuFunction(m.power, dtype, dtype)
    bases = np.array([0, 1, -1, 1j, 1 + 1j, 2, -2 + 2j], dtype)
    x, y = pairs(bases, np.array([0, 1, 2, 3, 7, 20, -1, -2, -5], dtype))
    np.testing.assert_array_equal(function(x, y), np.power(x, y))
    x, y = pairs(bases[:1], np.array([0.5, 2 + 1j, 1j, -1 + 1j, -0.5, np.nan, np.inf], dtype))
    np.testing.assert_array_equal(function(x, y), np.power(x, y))
    x, y = pairs(np.array([np.inf, np.nan], dtype), np.array([0, 1], dtype))
    np.testing.assert_array_equal(function(x, y), np.power(x, y))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, -1, 2 + 0j, 4])
def test_literal_complex_exponents(exponent):
    x = np.array([0, 1, -1, 1j, 1 + 1j, -2 + 2j], np.complex64)
    actual = CpuFunction(lambda x: x**exponent, "complex64")(x)
    np.testing.assert_array_equal(actual, np.power(x, np.full_like(x, exponent)))

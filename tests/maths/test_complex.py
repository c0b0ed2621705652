import numpy as np
import pytest

from opgen import math as m
from opgen.language import dtypes
from opgen.testing.primitives import CpuFunction

COMPLEX = dtypes.COMPLEX.names
FUNCTIONS = [
    *("sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "sigmoid"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
]


def log1p(z):
    """NumPy's adds 1 first, which loses a small z."""
    result = np.log1p(z)
    near = abs(z) < 0.5
    result.real[near] = np.log1p(z.real * (2 + z.real) + z.imag**2)[near] / 2
    return result


def expm1(z):
    """NumPy's multiplies an overflow by zero on the real axis."""
    return np.where(z.real > 1, np.exp(z) - 1, np.expm1(z))


def sigmoid(z):
    small = np.exp(np.where(z.real < 0, z, -z))
    return np.where(z.real < 0, small, 1) / (1 + small)


def reference(name):
    return {"log1p": log1p, "expm1": expm1, "sigmoid": sigmoid}.get(name) or getattr(np, name)


def modulus_errors(actual, exact):
    """The larger part's error, in ulp of the modulus. Parts that overflow must do so alike."""
    ends = np.finfo(actual.dtype)
    size = np.maximum(abs(exact), ends.smallest_normal)
    unit = np.ldexp(np.ones_like(size), np.frexp(size)[1] - ends.nmant - 1)
    errors = []
    for ours, true in [(actual.real, exact.real), (actual.imag, exact.imag)]:
        agrees = (ours == true.astype(ours.dtype)) | np.isnan(ours) & np.isnan(true)
        errors.append(np.where(agrees, 0, np.nan_to_num(abs(ours - true) / unit, nan=np.inf)))
    return np.maximum(*errors)


@pytest.fixture
def numbers(rng, reals, edges, pairs, join):
    """Finite numbers: on both sides of each axis, beside 1 and i, and at all scales."""

    def numbers(dtype):
        real = dtypes.REAL_PART[dtype]
        x, y = reals(real, 500), reals(real, 500)
        z = join(*np.hstack([pairs(edges(real), edges(real)), [x, y], [x, rng.permutation(y)]]))
        return z[np.isfinite(z)]

    return numbers


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_six_ulp_of_the_modulus(name, dtype, build, numbers, widen, within):
    z = numbers(dtype)
    actual, exact = build(getattr(m, name), dtype)(z), reference(name)(widen(z))
    # Beside a part that overflows by far, the other has no ulp of the modulus to be judged by.
    is_held = abs(exact) < 4 * widen(np.finfo(dtype).max)
    assert not np.isfinite(actual[~is_held]).any()
    within(6, modulus_errors(actual, exact)[is_held], z[is_held])


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name not in ("expm1", "sigmoid")])
def test_zeros_infinities_and_nan(name, dtype, pairs, join):
    sizes = np.array([0, 0.5, 1, 2, np.inf, np.nan], dtypes.REAL_PART[dtype])
    z = join(*pairs(np.r_[sizes, -sizes], np.r_[sizes, -sizes]))
    actual, expected = CpuFunction(getattr(m, name), dtype)(z), getattr(np, name)(z)
    for ours, theirs in [(actual.real, expected.real), (actual.imag, expected.imag)]:
        # C leaves signs open beside a NaN, and where a periodic function meets an infinity.
        is_open = (
            np.isnan(z) | np.isnan(expected) | np.isinf(z.real) & np.isinf(z.imag) & (theirs == 0)
        )
        is_right = np.isclose(abs(ours), abs(theirs), rtol=1e-5, atol=0, equal_nan=True)
        is_right &= is_open | (np.signbit(ours) == np.signbit(theirs))
        assert is_right.all(), np.c_[z, actual, expected][~is_right]


@pytest.mark.parametrize("dtype", COMPLEX)
def test_limits_of_expm1_and_sigmoid(dtype):
    z = np.array([np.inf, -np.inf, complex(-np.inf, 1), 0], dtype)
    np.testing.assert_array_equal(CpuFunction(m.expm1, dtype)(z), [np.inf, -1, -1, 0])
    np.testing.assert_array_equal(CpuFunction(m.sigmoid, dtype)(z), [1, 0, 0, 0.5])


@pytest.mark.parametrize("dtype", COMPLEX)
def test_division_does_not_overflow_on_the_way(dtype, build, rng, numbers, widen, within):
    z = numbers(dtype)
    x, y = np.r_[z[1:], z], np.r_[z[:-1], rng.permutation(z)]
    exact = widen(x) / widen(y)
    is_held = abs(exact) < np.finfo(dtype).max
    errors = modulus_errors(build(m.divide, dtype, dtype)(x, y), exact)
    within(4, errors[is_held], x[is_held], y[is_held])


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(("name", "bound"), [("abs", 2), ("sign", 3)])
def test_modulus_and_direction(name, bound, dtype, build, numbers, widen, within):
    z = numbers(dtype)
    actual = build(getattr(m, name), dtype)(z).astype(dtype)
    within(bound, modulus_errors(actual, getattr(np, name)(widen(z))), z)


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize(
    "name",
    [
        *("add", "subtract", "multiply", "divide", "negative", "conj", "rint", "real", "imag"),
        *("equal", "not_equal", "isnan", "isinf", "isfinite", "abs", "sign"),
    ],
)
def test_arithmetic_on_special_values(name, dtype, pairs, join):
    sizes = np.array([0, 1, -2.5, np.inf, -np.inf, np.nan], dtypes.REAL_PART[dtype])
    z, primitive = join(*pairs(sizes, sizes)), getattr(m, name)
    args = pairs(z, z) if primitive.arity == 2 else [z]
    actual = CpuFunction(primitive, *[dtype] * len(args))(*args)
    expected = getattr(np, name)(*args)
    assert actual.dtype == expected.dtype
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(actual), part(expected), rtol=1e-6)


def test_remainder_rounds_each_part_away_from_zero():
    x, y = np.array([[5 + 3j, -5 - 3j, 7 + 1j], [2, 2, 2 + 1j]], np.complex64)
    actual = CpuFunction(m.remainder, "complex64", "complex64")(x, y)
    np.testing.assert_array_equal(actual, [-1 - 1j, 1 + 1j, 0])

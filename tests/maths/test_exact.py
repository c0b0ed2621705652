"""The primitives that have one right answer: arithmetic, division, comparisons and casts."""

import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from opgen import math as m
from opgen.language import dtypes
from opgen.testing.primitives import CpuFunction

REAL = ["bool", *dtypes.INTS.names, "float32", "float64"]
ALL_TARGETS = pytest.mark.parametrize("build", ["cpu", "baseline", "cuda"], indirect=True)
EXTREMES = ["maximum", "minimum", "fmax", "fmin"]
NAMES = [
    *("add", "subtract", "multiply", "divide", "negative", "sqrt", "abs", "sign", "signbit"),
    *("floor_divide", "trunc_divide", "remainder", "fmod", "copysign", "nextafter", "heaviside"),
    *("floor", "ceil", "trunc", "rint", "real", "imag", "conj", "isnan", "isinf", "isfinite"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert"),
    *("left_shift", "right_shift", "logical_right_shift", *EXTREMES),
]


def expected_of(name, x, *rest):
    """NumPy's result, but for integers that NumPy would convert to floats."""
    is_float = x.dtype.kind == "f"
    if name == "trunc_divide":
        (y,) = rest
        return np.trunc(x / y) if is_float else (x - np.fmod(x, y)) // y
    if name == "logical_right_shift":
        unsigned = f"u{x.itemsize}"
        return (x.view(unsigned) >> rest[0].view(unsigned)).view(x.dtype)
    if name == "copysign" and not is_float:
        return x if x.dtype == bool else np.where((x < 0) != (rest[0] < 0), -x, x)
    if name == "heaviside" and not is_float:
        return np.where(x == 0, rest[0], x > 0)
    if name in ("rint", "conj") and not is_float:
        return x
    return getattr(np, name)(x, *rest)


def assert_same(actual, expected, *inputs, signed_zeros=True):
    assert actual.dtype == expected.dtype
    is_same = (actual == expected) | (actual != actual) & (expected != expected)
    if signed_zeros and dtypes.kind(actual.dtype.name) == "f":
        is_same &= (actual != 0) | (np.signbit(actual) == np.signbit(expected))
    assert is_same.all(), [array[~is_same][:5] for array in (*inputs, actual, expected)]


@pytest.fixture
def values(rng, reals, edges):
    def values(dtype):
        if dtypes.kind(dtype) == "f":
            # C's fmax treats a signalling NaN as an error. Multiplying quietens it.
            return reals(dtype, 300) * 1
        if dtype == "bool":
            return edges(dtype)
        ends = np.iinfo(dtype)
        drawn = rng.integers(ends.min, ends.max, 2000, dtype)
        return np.r_[edges(dtype), drawn >> rng.integers(0, ends.bits, 2000, dtype)]

    return values


@pytest.fixture
def check(rng, values, edges, pairs):
    def check(build, name, dtype):
        primitive, args = getattr(m, name), [values(dtype)]
        if primitive.arity == 2:
            x, y = values(dtype), values(dtype)
            args = np.hstack([pairs(edges(dtype), edges(dtype)), [x, y], [x, rng.permutation(y)]])
        actual = build(primitive, *[dtype] * len(args))(*args)
        assert_same(actual, expected_of(name, *args), *args, signed_zeros=name not in EXTREMES)

    return check


def cases(names, types):
    return [(n, t) for n in names for t in types if dtypes.kind(t) in getattr(m, n).kinds]


@pytest.mark.parametrize(("name", "dtype"), cases(NAMES, REAL))
def test_matches_numpy(name, dtype, check):
    check(CpuFunction, name, dtype)


# These have instructions of their own on a GPU, and library calls on a CPU with no FMA or rounding.
PER_TARGET = ["multiply", "floor_divide", "remainder", "floor", "rint", "sqrt", "copysign", "abs"]


@pytest.mark.parametrize("build", ["baseline", "cuda"], indirect=True)
@pytest.mark.parametrize(("name", "dtype"), cases(PER_TARGET, ["int8", "float32", "float64"]))
def test_matches_numpy_on_other_targets(name, dtype, build, check):
    check(build, name, dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("name", ["floor_divide", "remainder", "trunc_divide"])
def test_every_8_bit_division(name, dtype, pairs):
    x, y = pairs(*[np.arange(256).astype(dtype)] * 2)
    assert_same(CpuFunction(getattr(m, name), dtype, dtype)(x, y), expected_of(name, x, y), x, y)


@pytest.mark.parametrize("shift", [operator.lshift, operator.rshift])
@pytest.mark.parametrize("places", [0, 5, 15, 16, -1])
def test_literal_shifts(shift, places, values):
    x = values("int16")
    assert_same(CpuFunction(lambda x: shift(x, places), "int16")(x), shift(x, places), x)


def test_a_product_is_rounded_before_a_sum(build, values):
    x, y = values("float32"), values("float32")
    actual = build(lambda x, y: x * y + x, "float32", "float32")(x, y)
    assert_same(actual, x * y + x, x, y)


@pytest.mark.parametrize("target", [*REAL, *dtypes.COMPLEX.names])
@pytest.mark.parametrize("source", REAL)
def test_casts(source, target, values):
    x = values(source)
    expected = x.astype(target)
    if dtypes.kind(source) == "f" and dtypes.kind(target) == "i":
        # A float saturates to 32 or 64 bits, with NaN as 0, and narrower integers wrap from there.
        ends = np.iinfo("int64" if target == "int64" else "int32")
        held = [int(min(max(a, ends.min), ends.max)) if a == a else 0 for a in x.tolist()]
        expected = np.array(held).astype(target)
    assert_same(CpuFunction(lambda x: m.cast(x, target), source)(x), expected, x)


@pytest.mark.parametrize("target", ["bool", "int32", "float64", "complex128"])
def test_casts_from_complex(target):
    z = np.array([0, 1j, -2.5 + 3j, 7], np.complex64)
    expected = (z if target in ("bool", "complex128") else z.real).astype(target)
    assert_same(CpuFunction(lambda z: m.cast(z, target), "complex64")(z), expected, z)


def every(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtypes.numpy_dtype(dtype))


@ALL_TARGETS
@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_every_16_bit_float_widens(dtype, build):
    x = every(dtype)
    assert_same(build(lambda x: x, dtype)(x), x.astype(np.float32), x)


@ALL_TARGETS
@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_rounds_once_to_16_bits(dtype, source, build):
    """Each midpoint goes to the even side, and the numbers beside it to their own."""
    words = np.arange(np.array(np.inf, dtypes.numpy_dtype(dtype)).view(np.uint16), dtype=np.uint16)
    below = every(dtype)[words].astype(np.float64)
    above = np.r_[below[1:], 2.0 ** ml_dtypes.finfo(every(dtype).dtype).maxexp]
    middle = ((below + above) / 2).astype(source)
    x = np.r_[np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)]
    expected = every(dtype)[np.r_[words, words + words % 2, words + 1]]
    function = build(lambda x: x, source, result=dtype)
    assert_same(function(np.r_[x, -x]), np.r_[expected, -expected], np.r_[x, -x])
    nans = np.array([-1, 2**63 - 1, 2**31 - 1 << 32 | 2**31 - 1]).view(source)
    assert np.isnan(function(nans[np.isnan(nans)])).all()
    assert np.isinf(function(np.array([np.inf, np.finfo(source).max], source))).all()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_round_once_to_bfloat16(dtype):
    places = np.arange(1, np.iinfo(dtype).bits - 9)
    x = np.concatenate([(odd << places) + step for odd in (257, 259) for step in (-1, 0, 1)])
    units = [1 << max(a.bit_length() - 8, 0) for a in x.tolist()]
    rounded = [round(Fraction(a, unit)) * unit for a, unit in zip(x.tolist(), units, strict=True)]
    function = CpuFunction(lambda x: x, dtype, result="bfloat16")
    assert function(x.astype(dtype)).astype(float).tolist() == rounded
    assert (-function(-x.astype(dtype)).astype(float)).tolist() == rounded

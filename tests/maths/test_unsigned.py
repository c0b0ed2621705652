"""The primitives on uint16, uint32 and uint64, at the edges of each, against NumPy."""

import functools
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opgen import UINTS
from opgen import math as m
from opgen.testing.primitives import CpuFunction

UNARY = ["negative", "abs", "sign", "invert"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BINARY = [
    *("add", "subtract", "multiply", "floor_divide", "remainder", "fmod", "power"),
    *("maximum", "minimum", "bitwise_xor", "left_shift", "right_shift", *COMPARISONS),
]


@pytest.fixture
def values(edges, rng):
    """The edges, both sides of the sign bit, and random numbers of every length."""

    def values(dtype):
        bits = np.iinfo(dtype).bits
        drawn = rng.integers(np.iinfo(dtype).max, size=60, dtype=dtype) >> rng.integers(
            bits, size=60, dtype=dtype
        )
        middle = np.array([(1 << bits - 1) + step for step in (-1, 0, 1)], np.uint64)
        return np.r_[edges(dtype), middle.astype(dtype), drawn]

    return values


def each_of(build, functions, *arrays):
    """Returns the result of each function. They share one compilation, which is the slow part."""

    def chosen(number, *args):
        results = enumerate(m.cast(function(*args), "uint64") for function in functions)
        return functools.reduce(lambda a, b: m.where(number == b[0], b[1], a), results, 0)

    compiled = build(chosen, "int32", *(array.dtype.name for array in arrays))
    return [compiled(np.full(len(arrays[0]), k, "int32"), *arrays) for k in range(len(functions))]


@pytest.mark.parametrize("dtype", UINTS.names)
def test_arithmetic(dtype, build, values, pairs):
    def functions(module):
        unary = [lambda x, y, name=name: getattr(module, name)(x) for name in UNARY]
        return unary + [getattr(module, name) for name in BINARY]

    x, y = pairs(values(dtype), values(dtype))
    results = each_of(build, functions(m), x, y)
    for name, actual, reference in zip(UNARY + BINARY, results, functions(np), strict=True):
        assert_array_equal(actual, reference(x, y).astype(np.uint64), name)


def test_uint64_compares_exactly_with_a_signed_integer(build, values, pairs):
    x, y = pairs(values("uint64"), values("int64"))
    functions = [getattr(m, name) for name in COMPARISONS] + [lambda x, y: y < x]
    expected = [getattr(np, name)(x, y) for name in COMPARISONS] + [y < x]
    assert_array_equal(each_of(build, functions, x, y), expected)


@pytest.mark.parametrize("source", ["float32", "float64"])
def test_floats_convert(source, build, edges):
    """A float saturates to a signed type that is wide enough, and wraps from there."""
    powers = np.array([2.0**16, 2.0**31, 2.0**32, 2.0**63, 2.0**64], source)
    near = np.r_[powers, np.nextafter(powers, 0), powers * 1.25]
    x = np.r_[edges(source), near, -near]
    ends = [(-(2**31), 2**31 - 1), (-(2**63), 2**63 - 1), (-(2**63), 2**64 - 1)]
    results = each_of(build, [lambda x, name=name: m.cast(x, name) for name in UINTS], x)
    for dtype, actual, (low, high) in zip(UINTS, results, ends, strict=True):
        held = [int(min(max(a, low), high)) if a == a else 0 for a in x.tolist()]
        assert actual.tolist() == [a & np.iinfo(dtype).max for a in held]
        fits = (x > -1) & (x < 2.0 ** np.iinfo(dtype).bits)
        assert_array_equal(actual[fits], x[fits].astype(dtype))


@pytest.mark.parametrize("dtype", UINTS.names)
def test_unsigned_integers_convert(dtype, build, values):
    x = values(dtype)
    for target in ("float16", "float32", "float64", "int64"):
        assert_array_equal(build(lambda x: x, dtype, result=target)(x), x.astype(target))


def test_uint64_rounds_once_to_bfloat16():
    x = [(odd << k) + step for odd in (257, 259, 511) for k in range(1, 56) for step in (-1, 0, 1)]
    units = [1 << max(a.bit_length() - 8, 0) for a in x]
    rounded = [round(Fraction(a, unit)) * unit for a, unit in zip(x, units, strict=True)]
    function = CpuFunction(lambda x: x, "uint64", result="bfloat16")
    assert function(np.array(x, np.uint64)).astype(float).tolist() == rounded

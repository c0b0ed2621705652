"""Floating-point instructions, against exact fractions and at their special values."""

import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

NAN, INF = float("nan"), float("inf")
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
MODES = ["rn", "rz", "rm", "rp"]
TINY = 2.0**-140  # A subnormal float32.


def round_exactly(x, type, mode):
    info = ml_dtypes.finfo(DTYPES[type])
    size = abs(Fraction(x))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    outward = mode == ("rm" if x < 0 else "rp")
    units = round(size / unit) if mode == "rn" else -(-size // unit) if outward else size // unit
    overflow = INF if outward or mode == "rn" else float(info.max)
    result = overflow if units * unit > float(info.max) else float(units * unit)
    return -result if x < 0 else result


def scattered(type, low, high, seed=0):
    """Numbers of both signs, with exponents from `low` to `high`."""
    rng = np.random.default_rng(seed)
    return np.ldexp(rng.uniform(-1, 1, 200), rng.integers(low, high, 200)).astype(DTYPES[type])


def as_double(array):
    with np.errstate(invalid="ignore"):  # Widening a signalling NaN raises the flag.
        return array.astype(np.float64)


@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize("mode", MODES)
def test_arithmetic_is_correctly_rounded(evaluate, assert_same, type, mode):
    operations = {
        "add d, a, b": operator.add,
        "sub d, a, b": operator.sub,
        "mul d, a, b": operator.mul,
        "div d, a, b": operator.truediv,
        "rcp d, a": lambda a: 1 / a,
        "fma d, a, b, c": lambda a, b, c: a * b + c,
    }
    for text, exact in operations.items():
        name, operands = text.split(" ", 1)
        inputs = [scattered(type, -8, 8, seed) for seed in range(operands.count(","))]
        rows = np.transpose(inputs).tolist()
        expected = [round_exactly(exact(*map(Fraction, row)), type, mode) for row in rows]
        assert_same(evaluate(f"{name}.{mode}.{type} {operands};", DTYPES[type], *inputs), expected)


def test_a_rounding_mode_applies_to_constants_and_ends_with_its_instruction(evaluate):
    body = "add.rp.f32 %r1, 0f3F800000, 0f00800000; add.f32 d, %r1, a;"
    assert evaluate(body, np.float32, np.float32([2.0**-60])) == 1 + 2.0**-23


def test_only_fma_is_fused(evaluate):
    a = np.float64([1 + 2.0**-30])
    assert evaluate("fma.rn.f64 d, a, a, b;", np.float64, a, -(a * a)) == 2.0**-60
    assert evaluate("mul.f64 d, a, a; add.f64 d, d, b;", np.float64, a, -(a * a)) == 0


@pytest.mark.parametrize(
    ("instruction", "rows"),
    [
        ("min", [(NAN, 1, 1), (1, NAN, 1), (NAN, NAN, NAN), (0.0, -0.0, -0.0), (-0.0, 0.0, -0.0)]),
        ("max", [(NAN, 1, 1), (1, NAN, 1), (2, 3, 3), (0.0, -0.0, 0.0), (-0.0, 0.0, 0.0)]),
        ("min.NaN", [(NAN, 1, NAN), (1, NAN, NAN), (2, 3, 2)]),
        ("max.NaN", [(NAN, 1, NAN), (1, NAN, NAN), (2, 3, 3)]),
        ("copysign", [(-0.0, 3, -3), (1, -INF, INF)]),
        ("add.rm", [(1, -1, -0.0)]),
        ("mul.rz", [(2.0**100, 2.0**100, np.finfo(np.float32).max)]),
        ("mul", [(TINY, 2.0**100, 2.0**-40), (2.0**-70, -(2.0**-70), -TINY)]),
        ("mul.ftz", [(TINY, 2.0**100, 0.0), (2.0**-70, -(2.0**-70), -0.0)]),
        ("add.sat", [(1, 1, 1), (-2, 1, 0.0), (0.25, 0.5, 0.75), (INF, -INF, 0.0)]),
        ("div.approx", [(1, 4, 0.25), (2.0**127, -(2.0**127), -0.0), (INF, 2.0**127, NAN)]),
        ("div.full", [(2.0**127, 2.0**127, 1)]),
        ("sqrt.rn", [(-1, NAN), (-0.0, -0.0), (2, 1.4142135)]),
        ("sqrt.rp", [(4, 2), (2, 1.4142137)]),
        ("sqrt.approx", [(9, 3)]),
        ("rsqrt.approx", [(4, 0.5), (-0.0, -INF), (TINY, 2.0**70)]),
        ("rsqrt.approx.ftz", [(TINY, INF)]),
        ("ex2.approx", [(3, 8), (-140, TINY), (-INF, 0.0), (128, INF)]),
        ("ex2.approx.ftz", [(-140, 0.0)]),
        ("lg2.approx", [(8, 3), (0, -INF), (-1, NAN), (TINY, -140)]),
        ("sin.approx", [(1, np.sin(1.0)), (INF, NAN)]),
        ("cos.approx", [(1, np.cos(1.0))]),
        ("tanh.approx", [(1, np.tanh(1.0)), (-INF, -1)]),
        ("neg", [(0.0, -0.0), (TINY, -TINY)]),
        ("abs.ftz", [(-2, 2), (-TINY, 0.0)]),
        ("cvt.sat.f32", [(NAN, 0.0), (7, 1), (-0.0, 0.0)]),
        ("cvt.rni.f32", [(2.5, 2), (3.5, 4), (-0.5, -0.0)]),
        ("cvt.rpi.ftz.f32", [(TINY, 0.0), (0.1, 1)]),
    ],
)
def test_special_values(evaluate, assert_same, instruction, rows):
    *inputs, expected = np.array(rows, np.float32).T
    operands = ", ".join("dab"[: 1 + len(inputs)])
    assert_same(evaluate(f"{instruction}.f32 {operands};", np.float32, *inputs), expected)


def test_float32_nan_is_canonical(evaluate):
    operands = np.float32([INF, -NAN])
    assert evaluate("sub.f32 d, a, a;", np.uint32, operands).tolist() == [0x7FFFFFFF] * 2


def test_coarse_reciprocal_has_only_a_high_word(evaluate):
    actual = evaluate("rcp.approx.ftz.f64 d, a;", np.uint64, np.float64([3, 5e-310, NAN]))
    assert actual.tolist() == [0x3FD55555 << 32, 0x7FF00000 << 32, 0x7FFFFFFF << 32]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("setp.ne.f32 %p0, a, 1.0", "11010"),
        ("setp.neu.f32 %p0, a, 1.0", "11011"),
        ("setp.lt.f32 %p0, a, 1.0", "11000"),
        ("setp.geu.f32 %p0, a, 1.0", "00111"),
        ("setp.nan.f32 %p0, a, 1.0", "00001"),
        ("setp.eq.ftz.f32 %p0, a, 0.0", "11000"),
        ("testp.finite.f32 %p0, a", "11100"),
        ("testp.infinite.f32 %p0, a", "00010"),
        ("testp.number.f32 %p0, a", "11110"),
        ("testp.notanumber.f32 %p0, a", "00001"),
        ("testp.normal.f32 %p0, a", "10100"),
        ("testp.subnormal.f32 %p0, a", "01000"),
    ],
)
def test_predicates(evaluate, test, expected):
    x = np.float32([-0.0, TINY, 1, INF, NAN])
    assert "".join(map(str, evaluate(f"{test}; selp.u32 d, 1, 0, %p0;", np.uint32, x))) == expected


@pytest.mark.parametrize(
    ("conversion", "dtype", "expected"),
    [
        ("rni.s32.f32", np.int32, [2, -2, 2**31 - 1, -(2**31), 0]),
        ("rzi.u32.f32", np.uint32, [2, 0, 2**32 - 1, 0, 0]),
        ("rpi.s8.f32", np.int16, [3, -1, 127, -128, 0]),
        ("rmi.s32.f64", np.int32, [2, -2, 2**31 - 1, -(2**31), -(2**31)]),
        ("rzi.s64.f32", np.int64, [2, -1, 2**63 - 1, -(2**63), -(2**63)]),
        ("rzi.u64.f64", np.uint64, [2, 0, 2**64 - 1, 0, 2**63]),
    ],
)
def test_float_to_integer_saturates(evaluate, conversion, dtype, expected):
    x = np.array([2.5, -1.5, 1e30, -INF, NAN], DTYPES[conversion[-3:]])
    assert evaluate(f"cvt.{conversion} d, a;", dtype, x).tolist() == expected


@pytest.mark.parametrize("type", DTYPES)
@pytest.mark.parametrize("mode", MODES)
def test_integer_to_float(evaluate, assert_same, type, mode):
    just_past_a_tie = 2**60 + 2**52 + 1  # For bfloat16; by way of a double it would be the tie.
    bits = np.uint64([0, 1, 2049, 2**24 + 1, 2**53 + 1, just_past_a_tie, 2**63 + 1, 2**64 - 1])
    for source, x in (("u64", bits), ("s64", bits.view(np.int64)), ("u32", bits.astype(np.uint32))):
        actual = evaluate(f"cvt.{mode}.{type}.{source} d, a;", DTYPES[type], x)
        assert_same(as_double(actual), [round_exactly(n, type, mode) for n in x.tolist()])


@pytest.mark.parametrize("type", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("mode", MODES)
def test_narrowing_a_double_rounds_once(evaluate, assert_same, type, mode):
    info = ml_dtypes.finfo(DTYPES[type])
    tie = 1 + 2.0 ** -(info.nmant + 1)
    x = scattered("f64", info.minexp - info.nmant - 4, info.maxexp + 8)
    x = np.append(x, [tie, np.nextafter(tie, 2), 1e300, -1e300, 5e-324, -5e-324])
    expected = [round_exactly(number, type, mode) for number in x.tolist()]
    specials = [-0.0, INF, -INF, NAN]
    actual = evaluate(f"cvt.{mode}.{type}.f64 d, a;", DTYPES[type], np.append(x, specials))
    assert_same(as_double(actual), expected + specials)


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_every_half_and_every_tie_between_two(evaluate, assert_same, type):
    halves = np.arange(2**16, dtype=np.uint16).view(DTYPES[type])
    wide = evaluate(f"cvt.f32.{type} d, a;", np.float32, halves)
    assert_same(as_double(wide), as_double(halves))

    with np.errstate(all="ignore"):
        ties = wide[:-1] + np.diff(wide) / 2
        x = np.concatenate([wide, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
        expected = as_double(x.astype(DTYPES[type]))
    assert_same(as_double(evaluate(f"cvt.rn.{type}.f32 d, a;", DTYPES[type], x)), expected)


@pytest.mark.parametrize(("type", "expected"), [("f16x2", 0x3C007FFF), ("bf16x2", 0x3F807FFF)])
def test_the_first_of_a_pair_goes_in_the_upper_half(evaluate, type, expected):
    a, b = np.float32([1]), np.float32([-NAN])
    assert evaluate(f"cvt.rn.{type}.f32 d, a, b;", np.uint32, a, b) == expected

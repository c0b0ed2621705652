"""Whole ops on UINTS and FLOAT8."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen
import opgen_ops as ops
from opgen import Meta
from opgen.language.dtypes import numpy_dtype, promote
from support import run_cli

E4M3, E5M2 = map(numpy_dtype, opgen.FLOAT8)
CODES = np.arange(256, dtype=np.uint8)


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    assert_array_equal(actual.astype(float), expected.astype(float))


def test_the_older_sets_and_their_ops_are_unchanged():
    assert len(opgen.ALL) == 12
    assert opgen.ALL == opgen.INTS | opgen.FLOATS | opgen.COMPLEX | "bool"
    assert opgen.EVERY - opgen.ALL == opgen.UINTS | opgen.FLOAT8
    with pytest.raises(TypeError, match="relu: x has dtype float8_e5m2; the dtypes allowed are"):
        ops.relu(np.ones(2, E5M2))


@pytest.mark.parametrize("float8", opgen.FLOAT8.names)
def test_float8_promotes_to_a_dtype_that_holds_both(float8):
    (other,) = opgen.FLOAT8 - float8
    expected = dict.fromkeys((float8, "bool", "int", "float"), float8)
    expected |= dict.fromkeys((other, "int8", "uint8", "float16"), "float16")
    expected |= {"bfloat16": "bfloat16", "uint16": "float32", "int32": "float64"}
    expected |= {"complex": "complex64", "float32": "float32"}
    assert {name: promote(float8, name) for name in expected} == expected


def test_cast_takes_and_gives_every_dtype():
    for source in opgen.EVERY:
        for target in opgen.EVERY:
            assert ops.infer_meta.cast(Meta((2,), source), target) == Meta((2,), target)


def test_a_copy_of_float8_keeps_every_bit(run):
    x = np.tile(CODES, (40, 1)).view(E5M2).T
    assert_array_equal(run(ops.cast, x, E5M2).view(np.uint8), x.view(np.uint8))
    assert_same(run(ops.cast, x, E4M3), x.astype(E4M3))


def test_float8_computes_in_float32_and_has_a_gradient(run, own):
    x, y = np.tile(CODES, (3, 1)).view(E4M3), np.array([[0.5], [-3], [1.25]], E4M3)
    wide_x, wide_y = x.astype("float32"), y.astype("float32")
    assert_same(run(own.scaled, x, y), (wide_x * wide_y + wide_x).astype(E4M3))
    x, wide_x = x[:, :60].copy(), wide_x[:, :60]
    x_grad, y_grad = run(own.scaled_grad, x, y, x)
    assert_same(x_grad, (wide_x * wide_y + wide_x).astype(E4M3))
    assert_same(y_grad, (wide_x * wide_x).sum(1, keepdims=True).astype(E4M3))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_a_weak_integer_keeps_its_value(run, own, dtype):
    top = int(np.iinfo(dtype).max)
    numbers = [0, 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 1]
    held = [n for n in numbers if n <= top]
    for n in [*numbers, 2**32, 2**64, -1, -(2**63) - 1]:
        forms = [[a < n, a >= n, a == n, min(a, n), max(a, n), a * n + 1 & top] for a in held]
        for form, expected in enumerate(zip(*forms, strict=True)):
            if 0 <= min(expected) <= max(expected) <= top and (form < 5 or 0 <= n <= top):
                assert run(own.mixed, np.array(held, dtype), n, form).tolist() == list(expected)
            else:
                with pytest.raises(ValueError, match=f"mixed: n is {n}, and {dtype} holds 0 to"):
                    run(own.mixed, np.array(held, dtype), n, form)


def test_a_number_in_place_of_a_uint64_tensor(run, own):
    x = np.array([0, 3, 2**64 - 1], np.uint64)
    for n in (5, 2**63 + 5):
        assert_array_equal(run(own.scaled, x, n), x * n + x, strict=True)
    with pytest.raises(ValueError, match="y is -1, and uint64 holds"):
        run(own.scaled, x, -1)


def test_uint64_and_int64_are_compared_exactly(run, own):
    x, y = np.array([2**53, 2**63, 0, 5], np.uint64), np.array([2**53 + 1, 2**63 - 1, -1, 6])
    assert run(own.below, x, y).tolist() == [True, False, False, True]


def test_the_catalogue_promotes_uint64_and_int64_as_numpy_does():
    x, y = np.array([2**53, 2**64 - 1], np.uint64), np.array([2**53 + 1, -1])
    assert_array_equal(ops.add(x, y), x + y, strict=True)
    assert ops.equal(x, y).tolist() == [False, False]


@pytest.mark.parametrize(("dtype", "axis"), [("uint16", 0), ("uint64", 1)])
def test_unsigned_totals_are_numpys(run, own, dtype, axis):
    x = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(37, 300), dtype=dtype) | 1
    for actual, total in zip(run(own.totals, x, axis), (np.sum, np.prod, np.max), strict=True):
        assert_array_equal(actual, total(x, axis), strict=True)


def test_float8_totals_round_once(run, own):
    x = np.resize(np.array([1, 0.5, 2], E5M2), (2, 999))
    assert [t.tolist() for t in run(own.totals, x)] == [[1280] * 2, [1] * 2, [2] * 2]


def test_a_dtype_attribute(own):
    x = np.array([-1000, 0.3, 1000], np.float32)
    assert_same(own.quantised(x), np.array([-448, 0.3125, 448], E4M3))
    with pytest.raises(ValueError, match="quantised: dtype cannot be float8_e5m2"):
        own.quantised(x, E5M2)


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("verify scaled --quick --dtype float8_e4m3fn", "ok"),
        ("explain scaled --dtype float8_e5m2 --shape 64x64", "float8_e5m2"),
        ("new scaled", "scaled_grad"),
        ("list", "uints float8 float32"),
    ],
)
def test_commands(own, folder, command, text):
    result = run_cli(folder, *command.split(), "--out", "dtype_ops")
    assert result.exit_code == 0 and text in result.output, result.output


def test_an_arrays_dtype_is_found_in_a_set_of_dtypes():
    assert np.zeros(1, "complex64").dtype in opgen.COMPLEX
    assert np.zeros(1).dtype not in opgen.COMPLEX


def test_a_float8_with_a_byte_order():
    x = CODES.view(E5M2.newbyteorder())
    assert_same(ops.cast(x, "float8_e4m3fn"), CODES.view(E5M2).astype(E4M3))

"""The stated values of the core ops, and how their dtypes promote."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy import inf, nan

import opgen_ops
from opgen.language.dtypes import EXTENSIONS

LOW, HIGH = -(2**63), 2**63 - 1


def case(op, dtype, *args, to=None):
    return pytest.param(op, dtype, args[:-1], args[-1], to or dtype, id=f"{op}-{np.dtype(dtype)}")


STATED = [
    # 16-bit floats compute in float32 and round once, to even.
    case("add", "float16", [2048, 2048, 2050, nan], [1, 3, 1, 1], [2048, 2052, 2052, nan]),
    case("add", bfloat16, [256, 256, 258, nan], [1, 3, 1, 1], [256, 260, 260, nan]),
    case("multiply", "float16", [256, 2**-12], [256, 2**-12], [inf, 2**-24]),
    # Integers wrap, and never pass through a float.
    case("add", "int64", [2**53, HIGH], [1, 1], [2**53 + 1, LOW]),
    case("subtract", "uint8", [0, 5], [1, 3], [255, 2]),
    case("multiply", "int8", [64, -128], [2, -1], [-128, -128]),
    case("abs", "int64", [LOW, -(2**53) - 1], [LOW, 2**53 + 1]),
    case("maximum", "int64", [HIGH, 0], [HIGH - 1, 2**53 + 1], [HIGH, 2**53 + 1]),
    case("elementwise_pow", "int64", [3, 2], [39, 64], [3**39, 0]),
    case("divide", "int32", [1, 1, 0, -1], [2, 0, 0, 0], [0.5, inf, nan, -inf], to="float64"),
    case("divide", "bool", [True, False], [True, True], [1, 0], to="float64"),
    case("copysign", "int64", [HIGH, -3, 4], [-1, 0, -9], [-HIGH, 3, -4]),
    case("copysign", "bool", [True, True, False], [False, True, True], [True, True, False]),
    case("heaviside", "int64", [-2, 0, 2], [5, HIGH, 5], [0, HIGH, 1]),
    # Division by zero, and of the smallest integer by -1.
    case("floor_divide", "int64", [7, LOW, -7, HIGH], [0, -1, 2, 1], [0, LOW, -4, HIGH]),
    case("trunc_divide", "int64", [7, LOW, -7, HIGH], [0, -1, 2, 1], [0, LOW, -3, HIGH]),
    case("remainder", "int64", [7, LOW, -7, HIGH], [0, -1, 2, 2], [0, 0, 1, 1]),
    case("floor_divide", "int8", [7, -128], [0, -1], [0, -128]),
    case("remainder", "int32", [7, -(2**31)], [0, -1], [0, 0]),
    case("elementwise_pow", "int32", [2, 1, -1, -1, 0], [-1, -5, -3, -2, -1], [0, 1, -1, 1, 0]),
    case("floor_divide", "float64", [1, -1, 1, -0.0], [0.1, inf, 0, 2], [9, -1, inf, -0.0]),
    case("remainder", "float64", [2.5, -2.5, 4, 1], [inf, inf, -2, 0], [2.5, inf, -0.0, nan]),
    case("trunc_divide", "float64", [1, -7, -1], [0.1, 2, 4], [10, -3, -0.0]),
    case("remainder", "complex128", [5 + 3j, -5 - 1j], [2, 2], [-1 - 1j, 1 + 1j]),
    case("maximum", "float32", [nan, 1, 1], [1, nan, 2], [nan, nan, 2]),
    case("minimum", "float32", [nan, 1, 1], [1, nan, 2], [nan, nan, 1]),
    case("fmax", "float32", [nan, 1, nan], [1, nan, nan], [1, 1, nan]),
    case("fmin", "float32", [nan, 1, nan], [1, nan, nan], [1, 1, nan]),
    # The squares of these parts overflow or vanish.
    case("abs", "complex64", [(3 + 4j) * 2.0**k for k in (0, 100, -100)],
         [5, 5 * 2.0**100, 5 * 2.0**-100], to="float32"),
    case("sign", "complex64", [0, 2.0**100 * 1j, -(2.0**-100)], [0, 1j, -1]),
    case("divide", "complex64", [(2 + 2j) * 2.0**100], [(1 + 1j) * 2.0**100], [2]),
    case("divide", "complex128", [(2 + 2j) * 2.0**-900], [(1 + 1j) * 2.0**-900], [2]),
    # The sign of zero.
    case("add", "float32", [-0.0, -0.0, 1], [-0.0, 0.0, -1], [-0.0, 0.0, 0.0]),
    case("multiply", "float32", [0.0, -0.0], [-1, -1], [-0.0, 0.0]),
    case("copysign", "float32", [0.0, 1, inf], [-1, -0.0, -2], [-0.0, -1, -inf]),
    case("nextafter", "float32", [0, 1, 0.0], [1, 0, -0.0], [2.0**-149, 1 - 2.0**-24, -0.0]),
]  # fmt: skip


@pytest.mark.parametrize(("op", "dtype", "inputs", "expected", "result_dtype"), STATED)
def test_a_stated_value(on, same, op, dtype, inputs, expected, result_dtype):
    # Repeated, so that a loop's vectors and its tail both see each value.
    with np.errstate(all="raise"):
        result = getattr(on, op)(*(np.array(values * 67, dtype) for values in inputs))
    same(result, expected * 67, result_dtype)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ("float32", "float16", "float32"),
        ("float32", bfloat16, "float32"),
        ("float16", bfloat16, "float32"),
        ("uint8", "int8", "int16"),
        ("int32", "float32", "float64"),
        ("float64", "complex64", "complex128"),
    ],
)
def test_two_dtypes_promote(on, same, x, y, expected):
    same(on.add(np.full(70, 120, x), np.full(70, 96, y)), [216] * 70, expected)


def test_promotion_is_numpys():
    names = [name for name in opgen_ops._specs.op_add.declared_dtypes if name not in EXTENSIONS]
    for x, y in ((np.ones(1, a), np.ones(1, b)) for a in names for b in names):
        assert opgen_ops.infer_meta.add(x, y).dtype == (x + y).dtype
        assert opgen_ops.infer_meta.add(x, 2.5).dtype == (x + 2.5).dtype
        assert opgen_ops.infer_meta.add(2, y).dtype == (2 + y).dtype


@pytest.mark.parametrize(
    ("dtype", "number", "expected"),
    [
        ("float32", 0.5, "float32"),
        (bfloat16, 0.5, bfloat16),
        ("int8", 3, "int8"),
        ("int8", 0.5, "float64"),
        ("float32", 2j, "complex64"),
    ],
)
def test_a_python_number_is_weak(on, same, dtype, number, expected):
    same(on.multiply(np.full(70, 6, dtype), number), [6 * number] * 70, expected)


def test_a_python_integer_that_does_not_fit_is_refused(on):
    with pytest.raises(ValueError, match=r"multiply: y is 300, and int8 holds -128 to 127"):
        on.multiply(np.ones(70, "int8"), 300)


def test_a_value_does_not_depend_on_length_or_layout(on):
    x, y = np.random.default_rng(0).uniform(0.1, 9, (2, 403)).astype("float32")
    whole = on.elementwise_pow(x, y)
    np.testing.assert_array_max_ulp(whole, (x.astype("float64") ** y).astype("float32"), 2)
    for length in (2, 7, 33, 130):
        np.testing.assert_array_equal(on.elementwise_pow(x[-length:], y[-length:]), whole[-length:])
    strided = opgen_ops.elementwise_pow(on.put(x)[::3], on.put(y)[::3])
    np.testing.assert_array_equal(on.get(strided), whole[::3])


def test_a_value_does_not_depend_on_the_thread_count():
    x, y = np.random.default_rng(0).uniform(0.1, 9, (2, 2000, 300)).astype("float32")
    before, results = opgen_ops.get_num_threads(), []
    try:
        for count in (1, 3):
            opgen_ops.set_num_threads(count)
            results.append(
                (opgen_ops.elementwise_pow(x, y), opgen_ops.multiply_grad(x, y[0], y)[1])
            )
    finally:
        opgen_ops.set_num_threads(before)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(("shape", "small"), [((2500, 8), (8,)), ((8, 2500), (8, 1))])
def test_2500_float16_ones_sum_to_2500(on, same, shape, small):
    ones = np.ones(shape, "float16")
    same(on.add_grad(ones, np.ones(small, "float16"), ones)[1], np.full(small, 2500), "float16")
    same(on.sum(ones, [shape.index(2500)]), [2500] * 8, "float16")


def test_no_axes_means_all_and_whole_sums_are_int64(on, same):
    same(on.sum(np.full((3, 100), 100, "int8"), []), 30_000, "int64")
    same(on.sum(np.ones((3, 100), "bool"), []), 300, "int64")
    same(on.prod(np.full((2, 20), 2, "int32"), [], False, False), 2**40, "int64")


def test_an_attribute_that_is_not_implemented_raises(on):
    x = np.ones(4, "float32")
    with pytest.raises(ValueError, match="add_grad: axis must be -1, not 0"):
        on.add_grad(x, x, x, 0)


def test_a_dtype_that_an_op_lacks_raises(on):
    with pytest.raises(TypeError, match=r"nextafter: .*int32.*float32, float64"):
        on.nextafter(np.ones(4, "int32"), np.ones(4, "int32"))

"""From its third call on, a composite on NumPy arrays may run as one native call."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
import opgen_ops as ops

KERNELS = """
    @opgen.composite
    def mixed(ops, x, y, shift):
        out = opgen.empty((3, *x.shape), "float64")
        ops.add(x, y, out=out[0])
        opgen.write([out[1], out[2, :1], out[2, 1:]], [(x * 2)[::-1], shift, np.arange(4.0)])
        return out, (x + y).T, [x[0], y * 1]
"""


def python_calls(function):
    """Counts the Python functions that one call runs."""
    events = []
    sys.setprofile(lambda frame, event, arg: events.append(event))
    try:
        function()
    finally:
        sys.setprofile(None)
    return events.count("call")


def test_each_kind_of_instruction_on_new_values(composites):
    signature = "mixed (Tensor x, Tensor y, float shift) -> Tensor(out), Tensor(t), Tensor[](parts)"
    own = composites(KERNELS, signature.replace("(parts)", "(parts){2}"), gradients=False)
    rng = np.random.default_rng(0)
    for y in 0.5, 1.5, -2.0, 7.0:
        x = rng.normal(size=(6, 8))[::-2, 1:5]
        out, turned, parts = own.mixed(x, y, 9.0)
        assert_array_equal(out, [x + y, 2 * x[::-1], [[9] * 4, range(4), range(4)]])
        assert_array_equal(turned, (x + y).T)
        assert_array_equal(parts[0], x[0])
        assert (parts[1].shape, parts[1]) == ((), y)
    assert python_calls(lambda: own.mixed(x, y, 9.0)) < 40


@pytest.mark.parametrize("dtype", ["int8", ">f4", "complex128"])
@pytest.mark.parametrize("shape", [(5, 7), (0, 3), (2000, 2), (300, 300)])
def test_copies_in_each_layout(dtype, shape):
    rng = np.random.default_rng(0)
    for arrange in np.asarray, np.transpose, np.flipud:
        for _ in range(3):
            x = arrange(rng.integers(99, size=shape).astype(dtype))
            assert_array_equal(
                ops.pad(x, [1, 2, 3, 0], 5), np.pad(x, [(1, 2), (3, 0)], constant_values=5)
            )
            assert_array_equal(ops.roll(x, [1, 2], [0, 1]), np.roll(x, (1, 2), (0, 1)))
            assert_array_equal(ops.tile(x, [2, 1, 2]), np.tile(x, (2, 1, 2)))
        if shape[0] > 99 and dtype != "int8":
            # Each layout of a large array compiles a kernel.
            break


def test_each_call_draws_a_new_seed():
    def draws():
        opgen.seed(3)
        return [ops.uniform([41], "float32", 0.0, 1.0, 0).tolist() for _ in range(4)]

    first = draws()
    assert draws() == first
    assert len({tuple(values) for values in first}) == 4


def test_an_update_in_place_on_new_arrays():
    for value in range(4):
        x = np.zeros((3, 3))
        ops.set_value_with_tensor_(x, float(value), [1], [2], [1], [0], [], [])
        assert x.sum(1).tolist() == [0, 3 * value, 0]


def test_a_kernel_whose_input_must_be_copied_before_it_is_overwritten():
    rng, mean, variance = np.random.default_rng(0), np.zeros(3), np.ones(3)
    for _ in range(4):
        x = rng.normal(size=(4, 3, 5))
        wanted = (mean + x.mean((0, 2))) / 2, (variance + x.var((0, 2))) / 2
        ops.batch_norm(x, mean, variance, None, None, False, 0.5, 1e-5, "NCHW", False, False)
        assert_allclose((mean, variance), wanted)


def test_a_reshape_that_copies():
    for start in range(4):
        x = np.arange(start, start + 12).reshape(3, 4).T
        assert_array_equal(ops.reshape(x, [2, 6]), x.reshape(2, 6))
        assert_array_equal(ops.roll(x, [5]), np.roll(x, 5))


def test_a_number_that_does_not_fit_still_raises():
    x = np.zeros(3, "int8")
    for value in 1, 2, 3:
        ops.set_value_with_tensor_(x, value, [0], [1], [1], [0], [], [])
    with pytest.raises(ValueError, match="values is 300, and int8 holds"):
        ops.set_value_with_tensor_(x, 300, [0], [1], [1], [0], [], [])
    assert x.tolist() == [3, 0, 0]

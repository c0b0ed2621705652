"""Random shapes, strides and dtypes against NumPy. Values are small integers, so all is exact."""

import numpy as np
import pytest

import opgen_ops as ops
from opgen.language import dtypes
from opgen.runtime import backends

SIZES = [0, 1, 1, 2, 3, 5, 8, 16, 17, 33, 64, 130, 700]


def draw_shape(rng):
    while np.prod(shape := tuple(rng.choice(SIZES, rng.integers(5)).tolist())) > 200_000:
        pass
    return shape


def draw_view(rng, device, shape, dtype, broadcasts=True):
    """An array that broadcasts to `shape`, with its axes in any order, reversed or spaced."""
    if broadcasts:
        shape = [1 if rng.random() < 0.25 else size for size in shape][rng.choice([0, 0, 0, 1]) :]
    order = rng.permutation(len(shape)) if rng.random() < 0.4 else np.arange(len(shape))
    steps = [rng.choice([1, 1, 1, 1, -1, 2]) for _ in shape]
    stored = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
    whole = device.from_numpy(rng.integers(-2, 3, stored).astype(dtypes.numpy_dtype(dtype)))
    return whole[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))


def summed_like(full, array):
    padded = (1,) * (full.ndim - array.ndim) + array.shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.asarray(full.sum(axes)).reshape(array.shape).astype(array.dtype)


@pytest.fixture(params=["cpu", "cuda-emulated"])
def device(request):
    found = backends.get(request.param)
    if reason := found.why_unavailable():
        pytest.skip(reason)
    return found


@pytest.mark.parametrize("dtype", ["float32", "int8", "complex128"])
def test_any_layout_of_inputs_and_output(device, dtype):
    rng = np.random.default_rng(1)
    for _ in range(60 if device.name == "cpu" else 12):
        shape = draw_shape(rng)
        x, y = (draw_view(rng, device, shape, dtype) for _ in range(2))
        expected = np.asarray(x) * np.asarray(y)
        out = draw_view(rng, device, expected.shape, dtype, broadcasts=False)
        result = ops.multiply(x, y, out=out if rng.random() < 0.5 else None)
        np.testing.assert_array_equal(np.asarray(result), expected, strict=True)


def test_any_layout_of_a_gradient(device):
    rng = np.random.default_rng(2)
    for _ in range(70 if device.name == "cpu" else 20):
        shape = draw_shape(rng)
        x, y = (draw_view(rng, device, shape, "float32") for _ in range(2))
        g = draw_view(rng, device, np.broadcast_shapes(x.shape, y.shape), "float32", False)
        wide = np.asarray(g, np.float64)
        for grad, own, other in zip(ops.multiply_grad(x, y, g), (x, y), (y, x), strict=True):
            expected = summed_like(np.asarray(wide * np.asarray(other)), own)
            np.testing.assert_array_equal(np.asarray(grad), expected, strict=True)


def test_any_pair_of_dtypes():
    rng = np.random.default_rng(3)
    names = [name for name in dtypes.ALL if name != "bfloat16"]
    for _ in range(20):
        x, y = (rng.integers(0, 100, 77).astype(name) for name in rng.choice(names, 2))
        np.testing.assert_array_equal(ops.add(x, y), x + y, strict=True)


def test_promotion_is_numpys():
    names = [name for name in dtypes.NAMES if name not in dtypes.EXTENSIONS]
    for first in names:
        for second in names:
            assert dtypes.promote(first, second) == np.result_type(first, second)
        for number in (1, 1.0, 1j):
            assert dtypes.promote(first, type(number).__name__) == np.result_type(first, number)

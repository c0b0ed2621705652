"""Shapes, strides, aliasing, and the arrays that are refused."""

import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import opgen_ops as ops

X = np.arange(150, dtype="float32")


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, "uint8")[1:].view(array.dtype)
    moved[...] = array
    assert not moved.flags.aligned
    return moved


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


@pytest.fixture
def host_like(on):
    """For arrays that only NumPy's interface can make: the emulator's have it, a GPU's do not."""
    if not isinstance(on.put(X), np.ndarray):
        pytest.skip(f"{on.backend.name} arrays have no such views")
    return on


def test_empty_and_0d_arrays(on, same):
    empty = np.ones((0, 3), "float32")
    same(on.add(empty, X[:3]), empty, "float32")
    result = ops.add(on.put(np.array(1, "float32")), on.put(np.array(2, "float32")))
    assert type(result) is type(on.put(X))
    same(on.get(result), 3, "float32")


def test_negative_and_zero_strides(host_like, same):
    x = host_like.put(X)
    repeated = as_strided(x[5:], (150,), (0,), subok=True)
    same(host_like.get(ops.subtract(x[::-1], repeated)), X[::-1] - 5, "float32")
    with pytest.raises(ValueError, match=r"subtract: .*share memory"):
        ops.subtract(x, x, out=repeated)
    same(host_like.get(x), X, "float32")


def test_a_read_only_array_is_read_and_never_written(host_like, same):
    x = host_like.put(X)
    ops.add_(x, host_like.put(0 * X))
    x.flags.writeable = False
    same(host_like.get(ops.add(x, x)), 2 * X, "float32")
    with pytest.raises(ValueError, match=r"add: .*read-only"):
        ops.add_(x, host_like.put(X))
    same(host_like.get(x), X, "float32")


@pytest.mark.parametrize("odd", [unaligned, swapped])
@pytest.mark.parametrize("dtype", ["int16", "float64", "complex64"])
def test_unaligned_and_byte_swapped_arrays(same, odd, dtype):
    x = X.astype(dtype)
    same(ops.add(odd(x), x), 2 * x, dtype)
    target = odd(x)
    assert ops.add_(target, x) is target
    np.testing.assert_array_equal(target, 2 * x)


@pytest.mark.parametrize(("odd", "why"), [(unaligned, "aligned"), (swapped, "byte order")])
def test_a_gpu_refuses_what_it_cannot_load(odd, why):
    from opgen.runtime.emulator.backend import EmulatedArray

    x = odd(X).view(EmulatedArray)
    with pytest.raises((TypeError, ValueError), match=why):
        ops.add(x, x)


def test_a_masked_array_is_refused():
    masked = np.ma.masked_less(X, 3)
    with pytest.raises(TypeError, match=r"add: y.*masked"):
        ops.add(X, masked)
    with pytest.raises(TypeError, match="masked"):
        ops.add(X, X, out=masked)


def test_mixed_dtypes_are_read_with_no_copy():
    x, y = np.ones(1 << 20, "float32"), np.ones(1 << 20, "float16")
    ops.add_(x, y)
    tracemalloc.start()
    try:
        ops.add_(x, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes // 8
    assert (x == 3).all()


def test_more_than_2_to_the_31_elements():
    """Zero strides make the inputs that large in a few bytes, and the sum visits every element."""
    shape = (2, 2**30 + 5)
    huge = np.broadcast_to(np.array([[1], [3]], "int64"), shape)
    _, total = ops.add_grad(huge, np.array(0, "int64"), huge, needs=["y_grad"])
    assert total == 4 * shape[1]


@pytest.mark.parametrize("shift", [1, -1])
def test_an_output_that_overlaps_an_input(on, same, shift):
    x = on.put(X)
    source, target = (slice(None, -1), slice(1, None))[::shift]
    ops.add(x[source], x[source], out=x[target])
    same(on.get(x[target]), 2 * X[source], "float32")


def test_an_update_by_its_own_transpose_or_row(on, same):
    square = X[:144].reshape(12, 12)
    x = on.put(square)
    same(on.get(ops.add_(x, x.T)), square + square.T, "float32")
    x = on.put(square)
    same(on.get(ops.add_(x, x[0])), square + square[0], "float32")


@pytest.mark.parametrize(
    ("op", "target", "other", "error"),
    [
        (ops.add_, X, np.ones((2, 150), "float32"), ValueError),
        (ops.add_, X, X.astype("float64"), TypeError),
        (ops.divide_, X.astype("int32"), X.astype("int32"), TypeError),
        (ops.add_, X, X[:7], ValueError),
    ],
)
def test_a_bad_in_place_call_raises_before_it_writes(on, same, op, target, other, error):
    x = on.put(target)
    with pytest.raises(error, match=op.__name__.rstrip("_")):
        op(x, on.put(other))
    same(on.get(x), target, target.dtype)


@pytest.mark.parametrize(("out", "error"), [(X[:9], ValueError), (X.astype("int32"), TypeError)])
def test_a_bad_out_raises_before_it_is_written(on, same, out, error):
    target = on.put(out)
    with pytest.raises(error, match="add: out is"):
        ops.add(on.put(X), on.put(X), out=target)
    same(on.get(target), out, out.dtype)

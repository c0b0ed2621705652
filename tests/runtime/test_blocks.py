"""Each way of cutting a CPU call into blocks, at its ragged edges. Small integers are exact."""

import itertools

import numpy as np
import pytest
from scipy import special

import opgen_ops as ops
from opgen.language.dtypes import numpy_dtype
from opgen.runtime.cpu.plan import blocks, program, variants

# One for each size of element.
DTYPES = ["int8", "bfloat16", "float32", "complex64", "complex128"]
# Around each width of pack and each depth of tile.
LENGTHS = [2, 3, 4, 5, 7, 8, 9, 17, 31, 32, 33, 50, 64, 65, 100]


def draw(shape, dtype="float32", seed=0):
    rng = np.random.default_rng([seed, *np.atleast_1d(shape)])
    values = rng.integers(-3, 4, shape)
    if "complex" in dtype:
        values = values + 1j * rng.integers(-3, 4, shape)
    return values.astype(numpy_dtype(dtype))


def check_product(x, y, transposed=False):
    """Writes between margins, which must stay as they are."""
    expected = x * y
    padded = np.full(expected.size + 200, 77, expected.dtype)
    inside = padded[100:-100]
    out = inside.reshape(expected.shape[::-1]).T if transposed else inside.reshape(expected.shape)
    np.testing.assert_array_equal(ops.multiply(x, y, out=out), expected, strict=True)
    assert (padded[:100] == 77).all()
    assert (padded[-100:] == 77).all()


def check_gradients(x, y):
    g = draw(np.broadcast_shapes(x.shape, y.shape), x.dtype.name, seed=2)
    for grad, own, other in zip(ops.multiply_grad(x, y, g), (x, y), (y, x), strict=True):
        padded = (1,) * (g.ndim - own.ndim) + own.shape
        axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
        terms = g.astype(np.complex128) * other.astype(np.complex128).conj()
        total = terms.sum(axes).reshape(own.shape)
        expected = (total if own.dtype.kind == "c" else total.real).astype(own.dtype)
        np.testing.assert_array_equal(grad, expected, strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_length_of_a_partial_pack(dtype):
    for length in range(1, 131):
        check_product(draw(length, dtype), draw(length, dtype, seed=1))


@pytest.mark.parametrize("dtype", DTYPES)
def test_transposed_inputs_and_outputs(dtype):
    for shape in [(70, 300), (300, 70), (257, 67), (259, 64)]:
        x, across = draw(shape, dtype), draw(shape[::-1], dtype, seed=1).T
        check_product(x, across)
        check_product(x, x, transposed=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64"])
def test_short_rows_that_meet_a_row(dtype):
    for length in LENGTHS:
        x, y = draw((9001 // length * 3, length), dtype), draw(2 * length, dtype, seed=1)[::-2]
        check_product(x, y)
        check_gradients(x, y.copy())


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_short_rows_that_meet_a_column(dtype):
    for length in LENGTHS:
        x, y = draw((101, length), dtype), draw((101, 1), dtype, seed=1)
        check_product(x, y)
        check_gradients(x, y)


def test_a_short_row_in_the_other_byte_order():
    x, y = draw((5000, 7)), draw(7, seed=1)
    np.testing.assert_array_equal(ops.multiply(x, y.astype(y.dtype.newbyteorder())), x * y)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(4001, 3), (3, 4001), (1500, 20), (70, 700), (40, 21, 50)])
def test_reductions_along_each_axis(shape, dtype):
    x = draw(shape, dtype)
    for axes in [*range(x.ndim), (0, -1)]:
        np.testing.assert_array_equal(ops.sum(x, axes), x.sum(axes), strict=True)
        np.testing.assert_array_equal(ops.max(x - 9, axes), (x - 9).max(axes), strict=True)
    for axis in range(x.ndim):
        np.testing.assert_array_equal(ops.argmax(x, axis), x.argmax(axis), strict=True)


def test_infinite_sums_survive_their_rounding_errors():
    x = draw((5000, 20), "float64")
    x[7, 0], x[4000, 1], x[[5, 4999], 2] = np.inf, -np.inf, (np.inf, -np.inf)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(ops.sum(x, 0), x.sum(0))


@pytest.mark.parametrize("length", [*LENGTHS, 1000, 70_000])
def test_softmax_is_the_same_along_rows_and_down_columns(length):
    x = draw((37 if length < 70_000 else 2, length))
    expected = special.softmax(x.astype(np.float64), 1)
    along = ops.softmax(x, 1)
    np.testing.assert_allclose(along, expected, rtol=1e-6)
    np.testing.assert_array_equal(ops.softmax(x.T.copy(), 0).T, along)
    np.testing.assert_array_equal(ops.softmax(x, 1, out=x), along)


def test_totals_too_many_to_keep_run_in_slabs_with_one_left_over():
    x = draw((70, 3, 50_021))
    np.testing.assert_array_equal(ops.mean(x, (0, 1)), x.sum((0, 1)) / np.float32(210))
    np.testing.assert_array_equal(ops.argmax(x, 0), x.argmax(0))


@pytest.mark.parametrize("scratch", [300, 5000])
def test_many_tasks_and_slabs(monkeypatch, threads, scratch):
    """Small limits give small arrays the plans of large ones."""
    threads(3)
    monkeypatch.setattr(blocks, "_TASK_WORK", 512)
    monkeypatch.setattr(blocks, "_COMBINING_WORK", 64)
    monkeypatch.setattr(program, "_SCRATCH_BYTES", scratch)
    for op in (ops._specs.op_multiply, ops._specs.op_multiply_grad):
        monkeypatch.setattr(op, "_plans", {})
    x = draw((67, 9, 259))
    for shape in itertools.product(*((1, size) for size in x.shape)):
        check_product(x, draw(shape, seed=1))
        check_gradients(x, draw(shape, seed=1))
        check_gradients(x[:, :1], draw(shape, seed=1))


@pytest.mark.parametrize("length", [*LENGTHS, 4096, 4099])
def test_a_bfloat16_sum_keeps_small_terms_beside_large_ones(length):
    x = draw((3, length), "bfloat16")
    x[:, 0], x[:, -1] = 2.0**40, -(2.0**40)
    expected = x[:, 1:-1].astype(np.int64).sum(1).astype(x.dtype)
    np.testing.assert_array_equal(ops.sum(x, 1), expected, strict=True)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("rows", [5, 20, 70])
def test_lines_that_lie_whole_pages_apart(rows, dtype):
    x = draw((rows, 2048), dtype)[:, :2001]
    np.testing.assert_array_equal(ops.max(x, 0), x.max(0), strict=True)
    np.testing.assert_array_equal(ops.sum(x, 0), x.astype(np.int64).sum(0).astype(x.dtype))
    check_gradients(x, draw(2001, dtype, seed=1))


@pytest.mark.parametrize("offset", [0, 4, 16, 32])
def test_stores_that_bypass_the_caches_at_each_alignment(monkeypatch, offset):
    """A small limit gives small arrays the kernels of large ones."""
    monkeypatch.setattr(variants, "BEYOND_CACHES", 1)
    gradient, rowwise = ops._specs.op_multiply_grad, ops._specs.op_softmax_grad
    for op in (gradient, rowwise):
        monkeypatch.setattr(op, "_plans", {})
    x, y, g = (draw((40, 300), seed=seed) for seed in range(3))
    memory = np.full((2, x.nbytes + 256), 77, np.uint8)
    start = 64 + -memory.ctypes.data % 64 + offset
    outs = tuple(row[start : start + x.nbytes].view(x.dtype).reshape(x.shape) for row in memory)
    np.testing.assert_array_equal(gradient.call((x, y, g, -1), outs), [g * y, g * x])
    expected = x * (g - (g * x).sum(1, keepdims=True))
    np.testing.assert_array_equal(rowwise.call((x, g, -1), outs[0]), expected)
    assert (memory[:, :start] == 77).all() and (memory[:, start + x.nbytes :] == 77).all()

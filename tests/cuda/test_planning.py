"""The planner's edges against NumPy, on the emulator, which also checks bounds and alignment."""

import mmap

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops
from opgen.language import dtypes
from opgen.runtime.cuda.frame import magic
from opgen.runtime.emulator.backend import EmulatedArray


@pytest.fixture
def draw(gpu):
    """Small integers, whose sums are exact in any order."""
    rng = np.random.default_rng(0)
    return lambda shape, dtype="float32": gpu.from_numpy(rng.integers(-8, 9, shape).astype(dtype))


def summed_to(array, shape):
    padded = (1,) * (array.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return np.asarray(array).sum(axes, "float64").astype(array.dtype).reshape(shape)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("size", [1, 2, 3, 255, 257, 1023, 1024, 1025, 4095, 4096, 4111])
def test_ragged_sizes(draw, size, dtype):
    x, y = draw(size, dtype), draw(size, dtype)
    assert_array_equal(ops.add(x, y), x + y)


@pytest.mark.parametrize("starts", [(1, 0, 0), (0, 0, 2), (3, 3, 3), (4, 4, 4)])
def test_misaligned_views(draw, starts):
    whole = [draw(2060) for _ in starts]
    x, y, out = (array[start:][:2051] for array, start in zip(whole, starts, strict=True))
    expected = np.array(whole[2])
    expected[starts[2] :][:2051] = x + y
    ops.add(x, y, out=out)
    assert_array_equal(whole[2], expected)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:, :, :20],
        lambda a: a[:, :, 1:19],
        lambda a: a[::-1, :, ::-1],
        lambda a: a[:, ::2, ::3],
        lambda a: a.transpose(2, 0, 1),
    ],
)
def test_strided_views(draw, view):
    x = view(draw((5, 14, 22)))
    y = draw(x.shape)
    assert_array_equal(ops.add(x, y), x + y)


def test_an_array_that_is_not_aligned_to_its_dtype_is_refused(draw):
    with pytest.raises(ValueError, match="must be aligned to 4 bytes"):
        ops.abs(draw(17, "uint8")[1:].view("float32"))


def test_an_empty_array_launches_nothing(draw, launches):
    x = draw((0, 4))
    assert ops.add(x, draw(4)).shape == ops.multiply_grad(x, x, x)[1].shape == (0, 4)
    assert not launches
    assert_array_equal(ops.multiply_grad(x, draw(4), x)[1], np.zeros(4))


@pytest.mark.parametrize(
    ("shape", "summed", "count"),
    [
        ((3, 8), (8,), 1),
        ((100, 260), (260,), 1),
        ((5001, 8), (8,), 2),
        ((5001, 3), (3,), 2),
        ((300, 4), (300, 1), 1),
        ((7, 2052), (7, 1), 1),
        ((2, 70001), (2, 1), 2),
        ((70001,), (), 2),
        ((9, 5, 36), (5, 1), 1),
        ((4, 50, 12), (4, 1, 12), 1),
    ],
)
def test_sums(draw, launches, shape, summed, count):
    x, y, out_grad = draw(shape), draw(summed), draw(shape)
    x_grad, y_grad = ops.multiply_grad(x, y, out_grad)
    assert_array_equal(x_grad, out_grad * y)
    assert_array_equal(y_grad, summed_to(out_grad * x, summed))
    assert len(launches) == count


@pytest.mark.parametrize("dtype", ["float16", "int32", "complex128"])
def test_partial_sums_in_a_wider_type(draw, dtype):
    x, y = draw((5001, 16), dtype), draw(16, dtype)
    expected = np.asarray(x).sum(0, "complex128" if dtype == "complex128" else "float64")
    assert_array_equal(ops.add_grad(x, y, x)[1], expected.astype(dtype))


def test_outputs_summed_along_different_axes_take_a_launch_each(draw, launches):
    x, y, out_grad = draw((40, 1)), draw(24), draw((40, 24))
    x_grad, y_grad = ops.multiply_grad(x, y, out_grad)
    assert_array_equal(x_grad, summed_to(out_grad * y, x.shape))
    assert_array_equal(y_grad, summed_to(out_grad * x, y.shape))
    assert len(launches) == 2


def test_a_sum_does_not_depend_on_the_order_of_blocks(gpu, draw, monkeypatch):
    x = gpu.from_numpy(np.random.default_rng(0).standard_normal((5001, 8), "float32"))
    forwards, run = ops.multiply_grad(x, x[0], x)[1], gpu.run

    def run_backwards(launch, values):
        run(launch, values, list(np.ndindex(launch.grid))[::-1])

    monkeypatch.setattr(gpu, "run", run_backwards)
    assert ops.multiply_grad(x, x[0], x)[1].tobytes() == forwards.tobytes()


@pytest.mark.parametrize(
    ("shape", "axis", "is_fused"),
    [((70, 3), 1, True), ((3, 4100), 1, True), ((50, 12), 0, True), ((2, 160_001), 1, False)],
)
def test_rows(own, draw, launches, shape, axis, is_fused):
    x = draw(shape)
    expected = x - x.max(axis, keepdims=True) + x.sum(axis, keepdims=True)
    assert_array_equal(own.centre(x, axis), expected)
    assert (len(launches) == 1) == is_fused


@pytest.mark.parametrize(
    ("dtype", "number"),
    [
        *[("bool", True), ("int8", -128), ("uint8", 255), ("int16", -32768)],
        *[("int32", -(2**31)), ("int64", -(2**63)), ("float16", -0.1), ("bfloat16", -0.1)],
        *[("float32", -0.1), ("float64", -0.1), ("complex64", 0.1 - 3j), ("complex128", -0.1 - 3j)],
    ],
)
def test_a_number_travels_by_value(own, draw, dtype, number):
    dtype = dtypes.numpy_dtype(dtype)
    assert_array_equal(own.pick(draw(1, dtype), number), np.array([number], dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_float_attribute_is_rounded_to_the_kernels_type(own, gpu, dtype):
    x = gpu.from_numpy(np.ones(1, dtype))
    for number in (-0.1, 1e-42, -1e300):
        with np.errstate(over="ignore"):
            expected = np.array([number], dtype)
        assert_array_equal(own.axpy(x, x - x, number), expected)


@pytest.mark.parametrize(("source", "target"), [("float32", "float16"), ("int8", "complex64")])
def test_copy_converts_and_transposes(gpu, draw, source, target):
    x, out = draw((36, 20), source).T, draw((20, 36), target)
    gpu.copy(out, x)
    assert_array_equal(out, x.astype(target))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("shift", [-600, -599, -4, 0, 4, 599, 600])
def test_a_kept_plan_still_sees_overlap(draw, shift, step):
    memory = draw(1800)
    x, out = memory[600:1200][::step], memory[600 + shift :][:600]
    ops.add(x, 1.0, out=draw(1800)[600 + shift :][:600])
    expected = x + 1
    assert_array_equal(ops.add(x, 1.0, out=out), expected)


def test_a_kept_plan_still_refuses_a_read_only_array(draw):
    x, out = draw(4), draw(4)
    ops.add(x, x, out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ops.add(x, x, out=out)


def test_division_by_multiplying_is_exact_below_two_to_the_31():
    rng = np.random.default_rng(0)
    for divisor in [1, 2, 3, 7, 2**30, 2**30 + 1, 2**31 - 1, *rng.integers(1, 2**20, 200).tolist()]:
        shift, factor = divmod(magic(divisor), 2**32)
        last = (2**31 - 1) // divisor * divisor
        for number in (0, divisor - 1, divisor, last - 1, last, 2**31 - 1):
            assert ((number * factor >> 32) + number) % 2**32 >> shift == number // divisor


@pytest.mark.parametrize("shape", [(2**31 - 2**20,), (2**32 + 4099,), (2**16 + 3, 2**16 + 1)])
def test_the_ends_of_a_huge_array(gpu, draw, monkeypatch, shape):
    """Pages that no block touches take no memory."""
    size, run, widths = int(np.prod(shape)), gpu.run, []
    x, out = (np.frombuffer(mmap.mmap(-1, size), "int8").view(EmulatedArray) for _ in range(2))
    x[:256], x[-256:] = draw(256, "int8"), draw(256, "int8")
    y = draw(shape[1:], "int8")

    def run_ends(launch, values):
        widths.append(launch.kernel.variant.is_large)
        last = launch.grid[0] - 1
        run(launch, values, [(block, 0) for block in {0, max(last - 1, 0), last}])

    monkeypatch.setattr(gpu, "run", run_ends)
    ops.add(x.reshape(shape), y, out=out.reshape(shape))
    assert widths[0] == (size >= 2**31)
    for end in (slice(256), slice(-256, None)):
        assert_array_equal(out[end], x[end] + (y[end] if y.ndim else y))


def test_a_sum_of_more_than_two_to_the_32_packs(gpu, draw, monkeypatch):
    """The last of the first launch's blocks runs, and takes what the others leave."""
    out_grad = np.broadcast_to(gpu.from_numpy(np.int64(1)), (2**32 + 5,), subok=True)
    run, parts = gpu.run, []

    def run_last(launch, values):
        if (blocks := launch.grid[0]) > 1:
            run(launch, values, [(blocks - 1, 0)])
            parts.append((blocks, values[-1].view("int64").reshape(blocks, -1)[-1, 0]))

    monkeypatch.setattr(gpu, "run", run_last)
    ops.add_grad(out_grad, draw((), "int64"), out_grad, needs=["y_grad"])
    assert parts == [(1024, 2**32 + 5 - 1023 * (2**22 + 1024))]

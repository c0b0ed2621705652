"""Random chains of views, beside NumPy. A view of positions shows where each gradient must go."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import opgen_ops
from opgen.language import dtypes

KERNELS = """
    @opgen.view
    def chain(x, steps):
        for step in steps:
            x = eval("x" + step)
        return x
"""


def random_step(rng, x):
    """Returns a view's code for a traced array, and NumPy's result."""
    axis, other = rng.permutation(max(x.ndim, 2))[:2].tolist()
    kind = rng.integers(7) if x.ndim > 1 and x.size else rng.integers(2)
    if kind == 0:
        return f".broadcast_to({(2, *x.shape)})", np.broadcast_to(x, (2, *x.shape))
    if kind == 1:
        shape = (*x.shape[::-1], *[1] * rng.integers(2))
        return f".reshape({shape})", x.reshape(shape)
    if kind == 2:
        perm = rng.permutation(x.ndim).tolist()
        return f".transpose({perm})", x.transpose(perm)
    if kind == 3:
        items = ["0", "-1", "::-1", "1:", "::2", "-1::-2", ":", "None", "5:1"]
        key = f"[{', '.join(rng.choice(items, 2))}, ...]"
        return key, eval("x" + key)
    if kind == 4:
        offset = int(rng.integers(-2, 3))
        return f".diagonal({offset}, {axis}, {other})", x.diagonal(offset, axis, other)
    if kind == 5:
        size, step = int(rng.integers(1, x.shape[axis] + 1)), int(rng.integers(1, 4))
        every = sliding_window_view(x, size, axis)
        return f".windows({axis}, {size}, {step})", every.take(
            range(0, every.shape[axis], step), axis
        )
    start, *strides = rng.integers(0, x.size // 7 + 1, 3).tolist()
    positions = start + np.add.outer(np.arange(3) * strides[0], np.arange(4) * strides[1])
    return f".as_strided((3, 4), {strides}, {start})", x.ravel()[positions]


@pytest.fixture(scope="module")
def ops(composites):
    return composites(KERNELS, "chain (Tensor x, str[] steps) -> Tensor(out)")


def chains(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        positions, steps = np.arange(60).reshape(3, 4, 5), []
        for _ in range(rng.integers(1, 5)):
            step, positions = random_step(rng, positions)
            steps.append(step)
        weights = rng.integers(1, 9, positions.shape).astype(float)
        gradient = np.bincount(positions.ravel(), weights.ravel(), 60).reshape(3, 4, 5)
        yield steps, positions, weights, gradient


def test_values_in_every_layout(ops):
    values = np.arange(60.0).reshape(3, 4, 5)
    layouts = values, np.asfortranarray(values), np.repeat(values[::-1], 2, 1)[::-1, ::2]
    for steps, positions, _, _ in chains(150):
        for x in layouts:
            # The second call takes the plan's short cut, on other memory.
            ops.chain(x.copy(order="K"), steps)
            assert_array_equal(
                ops.chain(x, steps), positions.astype(float), str(steps), strict=True
            )


def test_gradients(ops):
    x = np.zeros((3, 4, 5))
    for steps, _, weights, gradient in chains(40):
        assert_array_equal(ops.chain_grad(x, weights, steps), gradient, str(steps))


def test_under_pytorch(ops):
    torch = pytest.importorskip("torch", reason="torch is not installed")
    for steps, positions, weights, gradient in chains(150):
        x = torch.arange(60.0, dtype=torch.float64).reshape(3, 4, 5).requires_grad_()
        out = ops.chain(x.mT.contiguous().mT, steps)
        out.backward(torch.tensor(weights))
        assert_array_equal(out.detach(), positions, str(steps))
        assert_array_equal(x.grad, gradient, str(steps))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", ">f8"])
def test_a_view_shares_memory_and_keeps_a_read_only_flag(dtype):
    for is_writable in True, True, False, False, True:
        x = np.zeros(
            (2, 6), opgen_ops.zeros([1], "bfloat16").dtype if dtype == "bfloat16" else dtype
        )
        x.flags.writeable = is_writable
        for view in opgen_ops.reshape(x, [3, 4]), opgen_ops.flip(x, [1]), *opgen_ops.unbind(x):
            assert np.shares_memory(view, x)
            assert (view.dtype, view.flags.writeable) == (x.dtype, is_writable)


@pytest.mark.parametrize("dtype", dtypes.EVERY.names)
def test_new_strides_in_every_dtype(dtype):
    x = np.eye(3).astype(dtypes.numpy_dtype(dtype))[:, ::-1]
    found = (
        opgen_ops.diagonal(x),
        opgen_ops.expand(x, [2, 3, 3]),
        opgen_ops.tensor_unfold(x, 0, 2, 1),
    )
    wanted = x.diagonal(), np.stack([x, x]), np.stack([x[:2].T, x[1:].T])
    for view, values in zip(found, wanted, strict=True):
        assert (view.dtype, view.tolist()) == (x.dtype, values.tolist())


def test_a_plan_does_not_confuse_two_arguments_that_were_once_one_array():
    x, other = np.zeros((7, 2)), np.ones((7, 2))
    opgen_ops.reshape_grad(x, x)
    assert opgen_ops.reshape_grad(x, other).all()

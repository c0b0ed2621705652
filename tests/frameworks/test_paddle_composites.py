"""Views, new tensors and a user's composites in Paddle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops

paddle = pytest.importorskip("paddle", reason="Paddle is not installed")

X = np.random.default_rng(0).standard_normal((3, 4))


def leaf(values):
    return paddle.to_tensor(values, stop_gradient=False)


VIEWS = {
    "reshape": ([2, -1],),
    "transpose": ([1, 0],),
    "strided_slice": ([0, 1], [2, 1], [-9, 4], [-2, 2]),
    "unsqueeze": ([0, -1],),
    "diagonal": (1, 1, 0),
    "expand": ([2, 3, 4],),
    "tensor_unfold": (1, 3, 1),
    "as_strided": ([3, 2], [1, 2], 0),
}


@pytest.mark.parametrize("name", VIEWS)
def test_a_view_shares_memory_and_versions_and_has_the_right_gradient(name):
    op, x = getattr(ops, name), leaf(np.vstack([X[:1], X]))
    base = (x * 1)[1:]
    view = op(base, *VIEWS[name])
    wanted, pullback = ops.vjp(op, X, *VIEWS[name])
    assert_array_equal(view.numpy(), wanted, strict=True)
    (view * view).sum().backward()
    assert_allclose(x.grad.numpy()[1:], pullback(2 * wanted)[0])
    version = view.inplace_version
    with paddle.no_grad():
        ops.scale_(base, 2.0)
    assert_array_equal(view.numpy(), 2 * wanted)
    assert view.inplace_version > version


@pytest.mark.parametrize("dtype", ["bool", "uint32", "float16"])
def test_views_of_other_dtypes_and_of_nothing(dtype):
    values = np.arange(12).reshape(3, 4).astype(dtype)
    calls = [(getattr(ops, name), *args) for name, args in VIEWS.items()]
    calls += [(ops.diagonal, 9), (ops.tensor_unfold, 1, 0, 2), (ops.view_dtype, "uint8")]
    calls += [(lambda x: ops.reshape(ops.split(x, [0, 3], 0)[0], [2, 0, 5]),)]
    for op, *args in calls:
        found = op(paddle.from_dlpack(values), *args)
        assert_array_equal(np.from_dlpack(found), op(values, *args), strict=True)


def test_a_view_outlives_the_result_that_it_was_taken_of():
    for op, *args in [(ops.view_dtype, "uint32"), (ops.expand, [2, 3, 4]), (ops.flip, [0])]:
        view = op(ops.add(leaf(X), 0), *args)
        assert_array_equal(np.from_dlpack(view.detach()), op(X, *args))
        del view
    offset = ops.as_strided(paddle.to_tensor(X)[1:], [2], [3], 16)
    assert offset.tolist() == [X[1, 2], X[2, 1]]


def test_a_write_through_a_view_reaches_its_base(layers):
    base = paddle.zeros([3, 4])
    ops.add_(layers.split_heads(base, 2)[1], 1.0)
    ops.split(base, [1, 3], 1)[0].fill_(5)
    assert base.tolist() == [[5, 0, 1, 1]] * 3
    base = leaf(X) * 1
    loss = ops.multiply(base, base).sum()
    ops.reshape(base, [-1]).scale_(2.0)
    with pytest.raises((OSError, RuntimeError), match="overwritten"):
        loss.backward()


@pytest.mark.parametrize("name", ["gated_sum", "weigh", "damp_"])
def test_derived_gradients(layers, name):
    op, x, w = getattr(layers, name), leaf(X), leaf(X[0].astype("float32"))
    is_listed = name == "weigh"
    wanted, pullback = layers.vjp(op, [X] if is_listed else X.copy(), w.numpy())
    found = op([x], w)[0] if is_listed else op(x * 1, w)
    assert_allclose(found.numpy(), wanted[0] if is_listed else wanted)
    found.sum().backward()
    x_grad, w_grad = pullback([np.ones_like(X)] if is_listed else 1.0)
    assert_allclose(x.grad.numpy(), x_grad[0] if is_listed else x_grad, 1e-6)
    assert_allclose(w.grad.numpy(), w_grad, 1e-5, strict=True)


def test_a_library_call_inside_a_derived_composite(layers):
    x = leaf(X)
    layers.gram_trace(x).backward()
    assert_allclose(x.grad.numpy(), 2 * np.tanh(X) / np.cosh(X) ** 2)


def test_a_random_composites_gradient_sees_its_seed(layers):
    results = []
    for seed, needs_gradient in [(1, False), (1, True), (2, True)]:
        paddle.seed(seed)
        x = paddle.to_tensor(X, stop_gradient=not needs_gradient)
        results.append((out := layers.noisy(x)).numpy())
        if needs_gradient:
            out.sum().backward()
            assert_allclose(x.grad.numpy() * X, results[-1])
    assert_array_equal(results[0], results[1])
    assert not np.array_equal(results[1], results[2])


def test_like_and_place(layers):
    x = leaf(X)
    for made in (ops.ones_like(x), ops.ones([3, 4], place="cpu", like=x), ops.ones_like(X, like=x)):
        assert made.stop_gradient and made.tolist() == [[1] * 4] * 3
    assert isinstance(layers.hann(3, like=x), paddle.Tensor)
    assert isinstance(ops.ones_like(x, like=X), np.ndarray)

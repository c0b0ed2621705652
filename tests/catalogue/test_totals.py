"""The norms, losses and other totals that are built on reductions."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from family import Family
from opgen import Meta

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, "float32")


def ones(*shape):
    return np.ones(shape, "float32")


def gradient(op, *args):
    out, pullback = ops.vjp(op, *args)
    return pullback(*((1.0, None) if isinstance(out, tuple) else [1.0]))[0]


class TestTotals(Family):
    names = "allclose dist dot equal_all identity_loss kldiv_loss nll_loss p_norm reduce_as trace"
    checks = ("values", "attributes", "infer-meta", "gradient")

    def call_paddle(self, paddle, name, args):
        if name == "dot":
            # Paddle takes only vectors and matrices.
            x, y = (array.flatten(0, -2) for array in args.values())
            return paddle._C_ops.dot(x, y).reshape(args["x"].shape[:-1])
        if name == "nll_loss":
            input, label, *others = args.values()
            if args["reduction"] == "none":
                loss, total = paddle._C_ops.nll_loss(input[..., None], label[..., None], *others)
                return loss[..., 0], total
            # In a sum or a mean, an ignored label makes Paddle corrupt its heap.
            kept = label != args["ignore_index"]
            return paddle._C_ops.nll_loss(input.moveaxis(1, -1)[kept], label[kept], *others)
        return super().call_paddle(paddle, name, args)


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, INF, -INF, -1.5])
def test_norms_of_zeros_and_ties_agree_with_pytorch(torch, p):
    x = f32([0, 2, -2, 1], [0, 0, 0, 0], [1, -1, 3, 3])
    leaf = torch.tensor(x, requires_grad=True)
    wanted = torch.linalg.vector_norm(leaf, p, -1)
    wanted.sum().backward()
    assert_allclose(ops.p_norm(x, p), wanted.detach(), 1e-6)
    assert_allclose(gradient(ops.p_norm, x, p), 0 if p == 0 else leaf.grad.nan_to_num(), 1e-5)


def test_a_norm_of_high_order_does_not_overflow():
    x = f32([1e30, -1e30], [1e-30, 0], [INF, 1], [NAN, INF])
    assert_allclose(ops.p_norm(x, 50), [1e30 * 2**0.02, 1e-30, INF, NAN], 1e-6)


def test_empty_tensors():
    none = ones(0)
    assert [ops.p_norm(none, p) for p in (0, 1, 2, 3, INF, -1, -INF)] == [0] * 5 + [INF] * 2
    assert ops.dot(none, none) == ops.trace(ones(0, 2)) == ops.reduce_as(none, ones()) == 0
    assert ops.allclose(none, none) and ops.equal_all(none, none)
    assert np.isnan(ops.kldiv_loss(none, none))
    assert ops.nll_loss(ones(0, 3), np.arange(0)) == (0, 0)


def test_equal_all_compares_shapes_and_exact_values():
    assert not ops.equal_all(ones(2), ones(1))
    assert not ops.equal_all(f32(NAN), f32(NAN))
    assert not ops.equal_all(np.array([2**60]), np.array([2**60 + 1]))


def test_integers_do_not_pass_through_a_float():
    x = np.array([[2**60 + 1, 5], [7, 2]])
    assert ops.trace(x) == 2**60 + 3
    assert (
        ops.dot(x, np.ones_like(x)).tolist() == ops.reduce_as(x.T, x[0]).tolist() == [2**60 + 6, 9]
    )


def test_a_masked_class_adds_nothing_to_kldiv_loss():
    x, label = f32(-INF, -1), f32(0, 1)
    assert ops.kldiv_loss(x, label, "sum") == ops.kldiv_loss(x, f32(-INF, 0), "sum", True) == 1


def test_gradients_that_need_no_values_take_a_meta():
    x = Meta((2, 2), "float32")
    assert ops.trace_grad(x, f32(3)[0], 0, 0, 1).tolist() == [[3, 0], [0, 3]]
    assert ops.kldiv_loss_grad(x, ones(2, 2), f32(4)[0], "mean", False).tolist() == [[-1, -1]] * 2


def test_nll_loss_is_nan_for_a_wrong_label_where_it_cannot_raise():
    da = pytest.importorskip("dask.array", reason="dask is not installed")
    x, label = da.from_array(f32(*[[-1, -INF]] * 4)), da.from_array(np.array([0, 1, -1, 2**32]))
    assert_array_equal(ops.nll_loss(x, label, None, 1, "none")[0], [1, 0, NAN, NAN])


def test_nll_loss_of_only_ignored_labels_is_zero():
    x, ignored = f32([-1, -INF]), np.array([1])
    assert ops.nll_loss(x, ignored, None, 1) == (0, 0)
    assert not gradient(ops.nll_loss, x, ignored, None, 1).any()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_16_bit_mean_is_right_though_its_total_weight_overflows_or_rounds(dtype):
    x, label = np.full((70_000, 1), -3, dtype), np.zeros(70_000, "int64")
    (loss, _), pullback = ops.vjp(ops.nll_loss, x, label)
    assert_array_equal(loss, np.array(3, dtype), strict=True)
    assert_array_equal(pullback(1024.0, None)[0], np.full_like(x, -1024 / 70_000), strict=True)


@pytest.mark.parametrize(
    ("name", "args", "argument"),
    [
        ("allclose", (ones(2), ones(3)), "y"),
        ("dist", (ones(2), ones(3)), "y"),
        ("dot", (ones(2), ones(1)), "y"),
        ("dot", (ones(), ones()), "x"),
        ("identity_loss", (ones(2), 3), "reduction"),
        ("kldiv_loss", (ones(2), ones(1)), "label"),
        ("kldiv_loss", (ones(2), ones(2), "batch"), "reduction"),
        ("nll_loss", (ones(2), np.arange(2)), "input"),
        ("nll_loss", (ones(2, 3), np.arange(3)), "label"),
        ("nll_loss", (ones(2, 3), np.arange(2), ones(2)), "weight"),
        ("nll_loss", (ones(2, 3), np.array([0, 3])), "each label"),
        ("p_norm", (ones(2), 2, 1), "axis"),
        ("reduce_as", (ones(2, 3), ones(2)), "target"),
        ("reduce_as", (ones(3), ones(1, 3)), "target"),
        ("trace", (ones(2),), "axis2"),
        ("trace", (ones(2, 2), 0, 1, -1), "axis2"),
    ],
)
def test_bad_input_names_the_op_and_the_argument(name, args, argument):
    with pytest.raises(ValueError, match=rf"^{name}\b") as caught:
        getattr(ops, name)(*args)
    assert argument in str(caught.value)

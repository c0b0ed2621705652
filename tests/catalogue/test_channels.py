"""The ops that work on channels and labels, and the cross product."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from family import Family

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, "float32")


def ones(*shape):
    return np.ones(shape, "float32")


class TestChannels(Family):
    names = "affine_channel label_smooth prelu shard_index maxout cross"
    checks = ("values", "attributes", "infer-meta", "gradient")


def test_a_float32_parameter_does_not_widen_x():
    x = np.array([[-2, 3]], ml_dtypes.bfloat16)
    wanted = np.array([[-1, 3]], x.dtype)
    assert_array_equal(ops.prelu(x, f32(0.5)), wanted, strict=True)
    assert_array_equal(ops.affine_channel_(x, f32(1, 2), f32(1, -3)), wanted, strict=True)


def test_prelu_has_the_slope_alpha_at_zero_and_selects_infinity():
    out, pullback = ops.vjp(ops.prelu, f32([0, -2, INF]), f32(0.5))
    assert out.tolist() == [[0, -1, INF]]
    assert [grad.tolist() for grad in pullback(ones(1, 3))] == [[[0.5, 0.5, 1]], [-2]]


def test_maxout_gives_the_gradient_to_the_first_of_a_tie_or_to_a_nan():
    out, pullback = ops.vjp(ops.maxout, f32([1, 1, 2, NAN, -INF, -INF]), 2)
    assert_array_equal(out, [[1, NAN, -INF]])
    assert pullback(f32([1, 2, 3]))[0].tolist() == [[1, 0, 0, 2, 3, 0]]


def test_shard_index_has_a_shorter_last_shard():
    assert ops.shard_index(np.array([13, 14, 19]), 20, 3, 2, -7).tolist() == [-7, 0, 5]


def test_label_smooth_takes_a_prior_of_one_row_at_any_rank():
    out = ops.label_smooth(f32([[1, 0]], [[0, 1]]), f32([0.25, 0.75]), 0.5)
    assert_allclose(out, [[[0.625, 0.375]], [[0.125, 0.875]]])


def test_empty_batches():
    x = ones(0, 3, 2)
    assert ops.affine_channel(x, ones(2), ones(2)).shape == ops.cross(x, x).shape == x.shape
    assert ops.maxout(x, 3).shape == (0, 1, 2)
    assert ops.vjp(ops.prelu, x, ones(3), "NCHW", "channel")[1](x)[1].tolist() == [0, 0, 0]


def test_cross_has_a_second_derivative(torch):
    x, y = torch.linspace(-1, 2, 12, dtype=torch.float64).reshape(2, 2, 3) ** 3
    assert torch.autograd.gradgradcheck(ops.cross, (x.requires_grad_(), y.requires_grad_()))


@pytest.mark.parametrize(
    ("name", "args", "argument"),
    [
        ("affine_channel", (ones(2, 3), ones(2), ones(3)), "scale"),
        ("affine_channel", (ones(2, 3), ones(3), ones(1)), "bias"),
        ("affine_channel", (ones(3), ones(3), ones(3)), "x"),
        ("affine_channel", (ones(2, 3), ones(3), ones(3), "CHW"), "data_layout"),
        ("label_smooth", (ones(2, 3), ones(2), 0.1), "prior_dist"),
        ("label_smooth", (ones(3), ones(2, 3), 0.1), "prior_dist"),
        ("prelu", (ones(2, 3), ones(3)), "alpha"),
        ("prelu", (ones(2, 3, 4), ones(4), "NCHW", "channel"), "alpha"),
        ("prelu", (ones(2, 3), ones(2, 3), "NCHW", "element"), "alpha"),
        ("shard_index", (np.arange(2), 5, 0, 0), "nshards"),
        ("shard_index", (np.arange(2), 5, 2, 2), "shard_id"),
        ("shard_index", (np.array([-1]), 5, 2, 1), "input"),
        ("shard_index", (np.array([2**32]), 5, 2, 1), "input"),
        ("maxout", (ones(2, 3), 2), "groups"),
        ("maxout", (ones(2, 3), 0), "groups"),
        ("maxout", (ones(2, 3), 3, 2), "axis"),
        ("cross", (ones(2, 3), ones(3)), "y"),
        ("cross", (ones(2, 2), ones(2, 2)), "axis"),
        ("cross", (ones(2, 3), ones(2, 3), 0), "axis"),
    ],
)
def test_bad_input_names_the_op_and_the_argument(name, args, argument):
    with pytest.raises(ValueError, match=rf"^{name}\b.*: .*\b{argument}\b"):
        getattr(ops, name)(*args)

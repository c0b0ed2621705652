"""Reductions, row-wise ops and optimizer updates beside Paddle's own CPU kernels."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen_ops as ops

SHAPE = (4, 5, 19)
REDUCED = [([], False), ([1], True), ([0, -1], False)]


@pytest.fixture(scope="module")
def paddle():
    return pytest.importorskip("paddle", reason="paddlepaddle is not installed")


def uniform(shape, low=-2, high=2, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape).astype("float32")


def labels(shape, classes):
    label = np.random.default_rng(0).integers(classes, size=shape)
    label.flat[0] = 2
    return label


def assert_same(ours, theirs):
    theirs = np.asarray(theirs)
    assert_allclose(ours.astype(float), theirs.astype(float), 2e-5, 2e-5, strict=True)
    assert ours.dtype == theirs.dtype


def tensors(paddle, args, has_gradient=False):
    return [
        paddle.to_tensor(arg, stop_gradient=not (has_gradient and arg.dtype.kind == "f"))
        if isinstance(arg, np.ndarray)
        else arg
        for arg in args
    ]


X, TIED, COLUMN = uniform(SHAPE), uniform(SHAPE).round(), uniform(19, seed=1)
WEIGHTS = uniform(SHAPE, 0.1, 1, 1) / uniform(SHAPE, 0.1, 1, 1).sum(-1, keepdims=True)
DIFFERENTIABLE = [
    *((name, TIED, *how) for name in ("max", "min", "amax", "amin") for how in REDUCED),
    *(("mean", X, *how) for how in REDUCED),
    *(("sum", X, axis, None, keepdim) for axis, keepdim in REDUCED),
    *(
        (name, uniform(SHAPE, 0.9, 1.1), axis, keepdim, not axis)
        for name in ("prod", "logsumexp", "frobenius_norm")
        for axis, keepdim in REDUCED
    ),
    *((name, TIED) for name in ("l1_norm", "squared_l2_norm", "mean_all")),
    *((name, X, axis) for name in ("softmax", "log_softmax") for axis in (-1, 1)),
    ("layer_norm", X, COLUMN, COLUMN[::-1].copy(), 1e-5, 2),
    ("layer_norm", X, uniform(95), None, 1e-3, 1),
    ("layer_norm", X, None, None, 1e-5, 1),
    ("cross_entropy_with_softmax", X, labels((4, 5, 1), 19), False, True, True, 2, -1),
    ("cross_entropy_with_softmax", X, labels((4, 1, 19), 5), False, True, True, -100, 1),
    ("cross_entropy_with_softmax", X, WEIGHTS, True, True, True, -100, -1),
    ("cross_entropy_with_softmax", WEIGHTS, labels((4, 5, 1), 19), False, False, True, 2, -1),
    ("cross_entropy_with_softmax", WEIGHTS, WEIGHTS[::-1].copy(), True, False, True, -100, -1),
]


def listed(results):
    return list(results) if isinstance(results, tuple | list) else [results]


@pytest.mark.parametrize("case", DIFFERENTIABLE, ids=lambda case: case[0])
def test_values_and_gradients(paddle, case):
    name, *args = case
    given = tensors(paddle, args, has_gradient=True)
    expected = listed(getattr(paddle._C_ops, name)(*given))
    results, pullback = ops.vjp(getattr(ops, name), *args)
    for result, wanted in zip(listed(results), expected, strict=True):
        assert_same(result, wanted.numpy())
    grad = uniform(expected[-1].shape, seed=2)
    expected[-1].backward(paddle.to_tensor(grad))
    gradients = pullback(*[None] * (len(expected) - 1), grad)
    assert gradients[0] is not None
    for gradient, tensor in zip(gradients, given, strict=False):
        if gradient is not None:
            assert_same(gradient, tensor.grad.numpy())


@pytest.mark.parametrize("name", ["all", "any"])
@pytest.mark.parametrize("how", REDUCED, ids=str)
def test_truths(paddle, name, how):
    for x in (TIED, TIED == 2):
        expected = getattr(paddle._C_ops, name)(paddle.to_tensor(x), *how)
        assert_same(getattr(ops, name)(x, *how), expected.numpy())


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 1])
@pytest.mark.parametrize(("keepdim", "dtype"), [(False, "int64"), (True, "int32")])
def test_positions(paddle, name, axis, keepdim, dtype):
    expected = getattr(paddle, name)(paddle.to_tensor(TIED), axis, keepdim, dtype)
    assert_same(getattr(ops, name)(TIED, axis or 0, keepdim, axis is None, dtype), expected.numpy())


UPDATES = [
    ("sgd_", {}),
    ("adagrad_", {"epsilon": 0.1}),
    ("adamax_", {"epsilon": 0.1}),
    ("momentum_", {"mu": 0.9}),
    ("momentum_", {"mu": 0.9, "use_nesterov": True}),
    ("momentum_", {"mu": 0.9, "regularization_method": "l2_decay", "regularization_coeff": 0.1}),
    ("rmsprop_", {"epsilon": 0.1}),
    ("rmsprop_", {"centered": True, "momentum": 0.5}),
    ("adam_", {"epsilon": 0.1}),
    ("adam_", {"amsgrad": True, "beta2": 0.5}),
    ("adam_", {"use_global_beta_pow": True}),
    ("adam_", {"skip_update": np.array([True])}),
    ("adamw_", {"epsilon": 0.1}),
    ("adamw_", {"with_decay": True, "coeff": 0.1, "amsgrad": True}),
]
ONE_ELEMENT = {"learning_rate": 0.1, "beta1_pow": 0.81, "beta2_pow": 0.9}


def initial(name, seed):
    if name in ONE_ELEMENT:
        return np.array([ONE_ELEMENT[name]], "float32")
    if name in ("master_param", "skip_update"):
        return None
    is_square = name in ("moment", "moment2", "moment2_max", "mean_square", "inf_norm")
    return uniform(SHAPE, *((1, 2) if is_square else (-1, 1)), seed)


@pytest.mark.parametrize(("name", "changes"), UPDATES)
def test_three_steps_of_an_optimizer(paddle, name, changes):
    function, described = getattr(ops, name), ops._specs.package.ops[name]
    state = {arg.name: initial(arg.name, seed) for seed, arg in enumerate(described.tensors)}
    bound = inspect.signature(function).bind(**state | changes)
    bound.apply_defaults()
    theirs = tensors(paddle, bound.args)
    for _ in range(3):
        function(*bound.args)
        getattr(paddle._C_ops, name)(*theirs)
    for array, tensor in zip(bound.args, theirs, strict=True):
        if isinstance(array, np.ndarray):
            assert_same(array, tensor.numpy())


def test_lr_ratio_scales_the_whole_step(paddle):
    """As in Paddle's GPU kernel. Its CPU kernel scales only the decay, so it gets half the rate."""
    names = [arg.name for arg in ops._specs.package.ops["adamw_"].tensors]
    state = [initial(name, seed) for seed, name in enumerate(names)]
    theirs, modes = tensors(paddle, state), (0.1, True, False, 1000, False, False, False)
    theirs[2] = theirs[2] / 2
    paddle._C_ops.adamw_(*theirs, 0.9, 0.999, 1e-8, 1.0, *modes)
    assert_same(ops.adamw_(*state, 0.9, 0.999, 1e-8, 0.5, *modes)[0], theirs[0].numpy())


@pytest.mark.parametrize("begin", [1, 2])
def test_rms_norm_beside_pytorch(begin):
    """Paddle's CPU kernel needs AVX-512, and has no gradient."""
    torch = pytest.importorskip("torch", reason="torch is not installed")
    row, unquantised = SHAPE[begin:], (-1.0, 0, 0.0, 0.0)
    bias, weight, shift = (uniform(row, seed=seed) for seed in (1, 2, 3))
    leaves = [torch.tensor(array, requires_grad=True) for array in (X, weight, shift)]

    def expected(total):
        return torch.nn.functional.rms_norm(total, row, leaves[1], 1e-5) + leaves[2]

    args = weight, shift, 1e-5, begin, *unquantised
    out, residual_out = ops.rms_norm(X, bias, TIED, *args)
    assert_same(residual_out, X + TIED + bias)
    assert_same(out, expected(torch.tensor(X + TIED + bias)).detach())
    _, pullback = ops.vjp(ops.rms_norm, X, bias, None, *args)
    x_grad, _, _, weight_grad, shift_grad = pullback(WEIGHTS, None)
    expected(leaves[0] + torch.tensor(bias)).backward(torch.tensor(WEIGHTS))
    for gradient, leaf in zip((x_grad, weight_grad, shift_grad), leaves, strict=True):
        assert_same(gradient, leaf.grad)

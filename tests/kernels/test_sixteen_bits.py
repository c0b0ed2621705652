"""Every input of each 16-bit type gives a result within 0.51 ulp of the exact one."""

import ml_dtypes
import numpy as np
import pytest
from scipy import special

import opgen_ops as ops
from opgen.language import dtypes


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def gelu_slope(x):
    x = np.clip(x, -50, 50)
    return special.ndtr(x) + x * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)


FUNCTIONS = {
    **{name: (getattr(ops, name), getattr(np, name)) for name in ("exp", "tanh", "log", "log1p")},
    **{name: (getattr(ops, name), getattr(np, name)) for name in ("log2", "log10", "expm1")},
    "sigmoid": (ops.sigmoid, sigmoid),
    "silu": (ops.silu, lambda x: x * sigmoid(x)),
    "gelu": (lambda x: ops.gelu(x, False), lambda x: x * special.ndtr(x)),
    "tanh gelu": (
        lambda x: ops.gelu(x, True),
        lambda x: x * sigmoid(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)),
    ),
    "logsigmoid": (ops.logsigmoid, lambda x: -np.logaddexp(0, -x)),
    "softplus": (lambda x: ops.softplus(x, 1.0, 50.0), lambda x: np.logaddexp(0, x)),
    "mish": (lambda x: ops.mish(x, 50.0), lambda x: x * np.tanh(np.logaddexp(0, x))),
    "rsqrt": (ops.rsqrt, lambda x: 1 / np.sqrt(x)),
}


def every(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtypes.numpy_dtype(dtype))


def assert_within(bound, actual, exact, x):
    """NaN, infinities and the sign of zero must be those of the rounded result."""
    limits, found = ml_dtypes.finfo(actual.dtype), actual.astype(float)
    rounded = exact.astype(actual.dtype).astype(float)
    exponent = np.frexp(np.maximum(abs(exact), float(limits.smallest_normal)))[1]
    errors = np.ldexp(abs(found - exact), limits.nmant + 1 - exponent)
    errors[np.isinf(found) & (found == rounded) | np.isnan(found) & np.isnan(exact)] = 0
    errors[np.isnan(errors) | (found == 0) & (np.signbit(found) != np.signbit(exact))] = np.inf
    assert errors.max() <= bound, f"{errors.max():.4f} ulp at {x.flat[errors.argmax()]}"


@pytest.mark.parametrize("dtype", dtypes.HALVES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_catalogue(on, name, dtype):
    function, reference = FUNCTIONS[name]
    x = every(dtype)
    assert_within(0.51, on(function, x), reference(x.astype(float)), x)


@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_gradients_that_cancel(on, dtype):
    x = every(dtype)
    x = x[abs(x) < 80]
    wide, ones = x.astype(float), np.ones_like(x)
    slope = sigmoid(wide) * (1 + wide * sigmoid(-wide))
    assert_within(0.51, on(ops.silu_grad, x, x, ones), slope, x)
    x, ones = x[x > -12], ones[x > -12]
    assert_within(0.51, on(ops.gelu_grad, x, ones, False), gelu_slope(x.astype(float)), x)


@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_softmax_of_every_input_beside_zeros(on, dtype):
    x = np.zeros((1 << 16, 8), dtypes.numpy_dtype(dtype))
    x[:, 3] = every(dtype)
    assert_within(0.51, on(ops.softmax, x, -1), special.softmax(x.astype(float), axis=-1), x)


@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_a_users_formulas(on, own, dtype):
    x = every(dtype)
    assert_within(0.51, on(own.swish, x), x.astype(float) * sigmoid(x.astype(float)), x)
    x = x[abs(x) < 87]
    assert_within(0.51, on(own.chain, x), np.exp(x.astype(float) / 16), x)


def test_a_difference_gets_the_float32_function(on, own):
    """An approximate exponential would be many ulp off here, where the subtraction cancels."""
    x = every("bfloat16")
    x = x[abs(x) < 1]
    in_float32 = on(own.complement, x.astype("float32")).astype(x.dtype)
    np.testing.assert_array_equal(on(own.complement, x).view("u2"), in_float32.view("u2"))


@pytest.mark.parametrize("dtype", dtypes.HALVES)
def test_division_and_roots_alone_are_correctly_rounded(on, dtype):
    x = every(dtype)
    y = np.random.default_rng(0).permutation(x)
    assert_within(0.5, on(ops.sqrt, x), np.sqrt(x.astype(float)), x)
    quotient = (x.astype("float32") / y.astype("float32")).astype(x.dtype)
    np.testing.assert_array_equal(on(ops.divide, x, y).astype(float), quotient.astype(float))

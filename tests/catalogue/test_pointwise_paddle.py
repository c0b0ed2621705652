"""Values and gradients of the pointwise ops against Paddle's own kernels."""

import numpy as np
import pytest

import opgen_ops as ops

paddle = pytest.importorskip("paddle")

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-5, 5, (2, 40, 6))
P, Q = RNG.uniform(0.01, 0.99, (2, 40, 6))
Z, W = X / 2 + 1j * Y, Y + 1j * P
N, K = RNG.integers(-9, 10, (2, 40, 6))
CLASSES = np.rint(Q)
COLUMN, COLUMN_CLASSES = (array.reshape(-1, 1).astype("float32") for array in (P, CLASSES))
IGNORING = np.where(Y > 3, -100, Q)
CORNERS = np.array([-6, -3, -1, -0.5, 0, 0.5, 1, 3, 6])

ANALYTIC = (
    "asinh atan cos cosh exp expm1 logsigmoid reciprocal sigmoid silu sin sinh square tan tanh"
)
REAL = "ceil erf floor hardswish i0 i0e i1 i1e lgamma relu relu6 softsign swish tanh_shrink trunc"
INSIDE = "acos asin atanh log log10 log1p log2 sqrt"
TESTS = "isfinite isinf isnan logical_not"
ORDERS = "equal not_equal less_than less_equal greater_than greater_equal"
LOGICAL = "logical_and logical_or logical_xor"

CASES = [
    *((name, x) for name in ANALYTIC.split() for x in (X, Z)),
    *((name, x) for name in REAL.split() for x in (X,)),
    *((name, x) for name in INSIDE.split() for x in (P, Z)),
    *((name, P) for name in ("digamma", "erfinv", "gammaln", "rsqrt")),
    *((name, Z) for name in ("angle", "conj", "imag", "real")),
    *((name, np.array([0, 1, np.inf, -np.inf, np.nan])) for name in TESTS.split()),
    *((name, N + 1j * K, K + 1j * N[::-1]) for name in ORDERS.split()),
    *((name, N, K) for name in f"{ORDERS} {LOGICAL} bitwise_and bitwise_or bitwise_xor".split()),
    *(
        (name, N, 8 * K, kind)
        for name in ("bitwise_left_shift", "bitwise_right_shift")
        for kind in (True, False)
    ),
    *((name, CORNERS) for name in ("hardswish", "relu", "relu6")),
    *((name, x, 0.5) for name in ("celu", "elu", "hardshrink", "softshrink") for x in (X, CORNERS)),
    *(("hardtanh", x, -1.0, 3.0) for x in (X, CORNERS)),
    *(("thresholded_relu", x, 1.0, 0.25) for x in (X, CORNERS)),
    *(("selu", x, 1.5, 0.75) for x in (X, CORNERS)),
    *(("gelu", X, approximate) for approximate in (False, True)),
    *(("scale", x, 2.5, 1.5, after) for x in (X, N) for after in (False, True)),
    *(("round", x, decimals) for x in (10 * X, 10 * Z) for decimals in (0, 2, -1)),
    *(
        ("sigmoid_cross_entropy_with_logits", X, IGNORING, weight, normalize, -100)
        for weight in (None, 3 * P)
        for normalize in (False, True)
    ),
    ("acosh", 1 + P),
    ("acosh", abs(Z.real) + 1j * Z.imag),
    ("leaky_relu", X, 0.5),
    ("add_n", [X, Y, P, Q, X]),
    ("angle", X),
    ("atan2", X, Y),
    ("bce_loss", P, Q),
    ("bce_loss", np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])),
    ("bitwise_not", N),
    ("cast", X, "float32"),
    ("cast", X, "int32"),
    ("clip", X, -1.0, 2.5),
    ("clip", CORNERS, -1.0, 3.0),
    ("clip", N, 0.5, 3.5),
    ("complex", X, Y[0]),
    ("hardsigmoid", X, 0.25, 0.5),
    ("hardswish", Z),
    ("hinge_loss", 4 * COLUMN - 2, COLUMN_CLASSES),
    ("huber_loss", X, Y, 1.5),
    ("increment", X[0, :1], 2.5),
    ("increment", N[0, :1], 2.5),
    ("isclose", X, Y, 0.5, 0.25, False),
    ("lerp", X, Y[0], P),
    ("log_loss", COLUMN, COLUMN_CLASSES, 0.125),
    ("logit", X / 4, 0.125),
    ("logit", P, 0.0),
    ("mish", X, 20.0),
    ("polygamma", P, 2),
    ("pow", P, 2.5),
    ("pow", Z, 3.0),
    ("pow", N, 2.5),
    ("softplus", X, 2.0, 4.0),
    ("softplus", Z, 1.0, 20.0),
    ("stanh", X, 0.5, 1.75),
    ("stanh", Z, 0.5, 1.75),
    ("swiglu", X, Y),
    ("swiglu", X, None),
    ("where", X > 0, X, Y),
]


def label(case):
    return "-".join(
        str(getattr(arg, "dtype", "list" if isinstance(arg, list) else arg)) for arg in case
    )


def to_paddle(arg):
    if isinstance(arg, np.ndarray):
        return paddle.to_tensor(arg, stop_gradient=arg.dtype.kind not in "fc")
    if isinstance(arg, str):
        return getattr(paddle, arg)
    return [to_paddle(item) for item in arg] if isinstance(arg, list) else arg


def assert_same(ours, theirs):
    theirs = theirs.numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    if ours.dtype.kind in "bi":
        np.testing.assert_array_equal(ours, theirs)
    else:
        # Paddle's complex128 exp is only as accurate as float32, and so are some of its constants.
        bound = 1e-7 if ours.dtype == "float64" else 1e-5
        np.testing.assert_allclose(ours, theirs, rtol=bound, atol=bound / 10)


@pytest.mark.parametrize("case", CASES, ids=label)
def test_values_and_gradients(case):
    name, *args = case
    given = [to_paddle(arg) for arg in args]
    expected = getattr(paddle._C_ops, name)(*given)
    out = getattr(ops, name)(*args)
    assert_same(out, expected)
    if expected.stop_gradient or out.dtype.kind in "bi" or name == "increment":
        return
    out_grad = np.resize(W if out.dtype.kind == "c" else Y, out.shape).astype(out.dtype)
    expected.backward(paddle.to_tensor(out_grad))
    gradients = ops.vjp(getattr(ops, name), *args)[1](out_grad)
    pairs = (
        zip(gradients[0], given[0], strict=True)
        if name == "add_n"
        else zip(gradients, given, strict=False)
    )
    compared = [(ours, tensor.grad) for ours, tensor in pairs if ours is not None]
    assert compared
    for ours, theirs in compared:
        assert_same(ours, theirs)


@pytest.mark.parametrize(
    ("name", "x", "attributes", "slope"),
    [
        ("leaky_relu", 0.0, (0.25,), 0.25),
        ("i0e", 0.0, (), 0),
        ("celu", 1000.0, (1.0,), 1),
        ("silu", -1000.0, (), 0),
        ("acosh", -2 + 1j, (), np.conj(1 / np.sqrt(-3 + 1j) / np.sqrt(-1 + 1j))),
    ],
)
def test_gradients_that_differ_on_purpose(name, x, attributes, slope):
    x = np.array([x])
    given, ones = to_paddle(x), np.ones_like(x)
    getattr(paddle._C_ops, name)(given, *attributes).backward(paddle.to_tensor(ones))
    gradient = ops.vjp(getattr(ops, name), x, *attributes)[1](ones)[0]
    np.testing.assert_allclose(gradient, [slope])
    assert not np.allclose(given.grad.numpy(), slope)


def test_complex_softsign_has_a_slope_for_each_direction():
    """A step at right angles to x leaves abs(x) alone, so it is only divided by 1 + abs(x)."""
    assert_same(ops.softsign(Z), paddle._C_ops.softsign(to_paddle(Z)))
    x, out_grad = np.array([3 + 0j]), np.array([1j])
    given = to_paddle(x)
    paddle._C_ops.softsign(given).backward(paddle.to_tensor(out_grad))
    assert ops.softsign_grad(x, out_grad) == 1j / 4
    assert given.grad.numpy() == 1j / 16


@pytest.mark.parametrize(
    ("name", "args", "value"),
    [
        ("relu", (np.array([np.nan]),), np.nan),
        ("angle", (np.array([-0.0]),), np.pi),
        ("erfinv", (np.array([2.0]),), np.nan),
        ("polygamma", (np.array([1.0]), 0), -np.euler_gamma),
        ("logsigmoid", (np.array([-np.inf]),), -np.inf),
        ("round", (np.array([26]), -1), 30),
        ("softshrink", (np.array([np.inf]), 0.5), np.inf),
        ("isclose", (np.array([np.inf]), np.array([-np.inf]), 1e-5, 1e-8, False), False),
    ],
)
def test_values_that_differ_on_purpose(name, args, value):
    np.testing.assert_allclose(getattr(ops, name)(*args), [value], rtol=1e-15)
    theirs = getattr(paddle._C_ops, name)(*map(to_paddle, args)).numpy()
    assert not np.allclose(theirs, [value], equal_nan=True)


def test_softmax_is_not_clipped():
    x = np.array([0.0, -100.0])
    assert ops.log_softmax(x)[1] == -100
    assert paddle._C_ops.log_softmax(to_paddle(x), -1).numpy()[1] == -64
    np.testing.assert_allclose(ops.softmax(x, -1)[1], np.exp(-100))
    np.testing.assert_allclose(paddle._C_ops.softmax(to_paddle(x), -1).numpy()[1], np.exp(-64))


def test_the_logit_cross_entropy_has_its_derivative_at_0():
    args = np.zeros(1), np.array([0.25]), None, False, -100
    given = [to_paddle(arg) for arg in args]
    paddle._C_ops.sigmoid_cross_entropy_with_logits(*given).backward()
    assert ops.vjp(ops.sigmoid_cross_entropy_with_logits, *args)[1](np.ones(1))[0] == 0.25
    assert given[0].grad.numpy() == -0.75


@pytest.mark.parametrize(
    ("name", "attributes"),
    [("logit", (1e-6,)), ("stanh", (0.5, 2.0)), ("logsumexp", ([0], False, False))],
)
def test_integers_that_only_paddle_takes(name, attributes):
    x = np.array([0, 1])
    assert getattr(paddle._C_ops, name)(to_paddle(x), *attributes).dtype == paddle.float32
    with pytest.raises(TypeError, match="x has dtype int64"):
        getattr(ops, name)(x, *attributes)


def test_complex_sign_has_paddles_gradient():
    x = np.array([1 + 2j])
    given = to_paddle(x)
    paddle._C_ops.sign(given).backward(paddle.to_tensor(x))
    assert ops.vjp(ops.sign, x)[1](x)[0] == given.grad.numpy() == 0

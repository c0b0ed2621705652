"""Smooth activation functions. Those with corners are in rectifiers.py."""

import math
from typing import Any

from opgen import COMPLEX, FLOATS, composite, elementwise, rowwise
from opgen import math as m
from opgen.library import _activation_references as references
from opgen.library._pointwise import INEXACT, PRIMITIVE, Value

# From this value up, log1p(exp(x)) is x even in float64, and exp(x) still fits in float32.
_SOFTPLUS_IS_LINEAR = 40
_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_SLOPE


@elementwise(dtypes=INEXACT, promote="float", reference=references.sigmoid, tolerance=PRIMITIVE)
def sigmoid(x: Value) -> Value:
    """1 / (1 + exp(-x))."""
    return m.sigmoid(x)


@elementwise(
    dtypes=INEXACT, reference=references.logsigmoid, tolerance={FLOATS: 4, COMPLEX: (16, 1)}
)
def logsigmoid(x: Value) -> Value:
    """log(sigmoid(x))."""
    return m.where(x.real < -_SOFTPLUS_IS_LINEAR, x, -m.log1p(m.exp(-x)))


@elementwise(
    dtypes=INEXACT,
    reference=references.softplus,
    sample={"beta": [1.0, 2.0, 0.5], "threshold": [20.0, 1.0, 1000.0]},
    tolerance={FLOATS: 4, COMPLEX: (16, 1)},
)
def softplus(x: Value, beta: Value, threshold: Value) -> Value:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold."""
    scaled = beta * x
    is_linear = scaled.real > m.minimum(threshold, _SOFTPLUS_IS_LINEAR)
    return m.where(is_linear, x, m.log1p(m.exp(scaled)) / beta)


@elementwise(
    dtypes=FLOATS,
    reference=references.logit,
    sample={"x": (0, 1), "eps": [1e-6, 0.0, 0.125]},
    tolerance=4,
)
def logit(x: Value, eps: Value) -> Value:
    """log(x / (1 - x)). If eps is positive, x is first clipped to between eps and 1 - eps."""
    # The distance to the nearer end is exact, which 1 - eps is not.
    edge = m.minimum(x, 1 - x)
    edge = m.where((edge < eps) & (eps > 0), eps, edge)
    size = m.where(edge < 0.25, -m.log(edge / (1 - edge)), m.log1p((1 - 2 * edge) / edge))
    return m.where(x < 0.5, -size, size)


@elementwise
def logit_grad(x: Value, out_grad: Value, eps: Value) -> Value:
    """Computes the gradient of logit. It is 0 where x was clipped, and NaN where logit is NaN."""
    edge = m.minimum(x, 1 - x)
    inside = m.where(edge < 0, m.nan, out_grad / (x * (1 - x)))
    return m.where((edge < eps) & (eps > 0), 0, inside)


@elementwise(dtypes=INEXACT, reference=references.silu, tolerance=references.tail(4))
def silu(x: Value) -> Value:
    """x * sigmoid(x)."""
    return x * m.sigmoid(x)


swish = silu


@elementwise
def swish_grad(x: Value, out_grad: Value) -> Value:
    # The slope is computed first, because out_grad * x could overflow.
    gate = m.sigmoid(x)
    return out_grad * m.conj(gate * (1 + x * (1 - gate)))


@elementwise
def silu_grad(x: Value, out: Value, out_grad: Value) -> Value:
    return swish_grad(x, out_grad)


def _gelu_gate(x: Value, approximate: bool) -> Value:
    """Returns gelu's gate. It avoids 1 + tanh and 1 + erf, which cancel for a negative x."""
    if approximate:
        return m.sigmoid(x * (_GELU_SLOPE + _GELU_CUBIC * (x * x)))
    return m.ndtr(x)


@elementwise(dtypes=FLOATS, reference=references.gelu, tolerance=references.GELU_TOLERANCE)
def gelu(x: Value, approximate: bool) -> Value:
    """Multiplies x by the normal distribution function of x, or by its usual tanh approximation."""
    return x * _gelu_gate(x, approximate)


@elementwise
def gelu_grad(x: Value, out_grad: Value, approximate: bool) -> Value:
    # The slope is 0 or 1 well before these bounds, and the powers of a huge x would overflow.
    x = m.where(abs(x) > 40, m.copysign(40, x), x)
    gate = _gelu_gate(x, approximate)
    if approximate:
        density = gate * (1 - gate) * (_GELU_SLOPE + 3 * _GELU_CUBIC * (x * x))
    else:
        density = m.exp(-0.5 * (x * x)) * (1 / math.sqrt(2 * math.pi))
    return out_grad * (gate + x * density)


def _mish_gate(x: Value, threshold: Value) -> tuple[Value, Value]:
    """Returns tanh(softplus(x)) and its slope."""
    # One exp gives both, because tanh(s) is n / (n + 2) for n = expm1(2 s).
    is_flat, is_linear = x > 20, x > threshold
    power = m.exp(m.where(is_flat, 20, x))
    n = m.where(is_linear, (power - 1) * (power + 1), power * (power + 2))
    half_slope = power * m.where(is_linear, power, power + 1)
    return n / (n + 2), m.where(is_flat, 0, 4 * half_slope / (n + 2) / (n + 2))


@elementwise(
    dtypes=FLOATS,
    reference=references.mish,
    sample={"lambda": [20.0, 2.0]},
    tolerance=references.tail(6),
)
def mish(x: Value, lambda_: Value) -> Value:
    """x * tanh(softplus(x)), where lambda is the threshold of softplus."""
    return x * _mish_gate(x, lambda_)[0]


@elementwise
def mish_grad(x: Value, out_grad: Value, lambda_: Value) -> Value:
    gate, slope = _mish_gate(x, lambda_)
    return out_grad * (gate + x * slope)


@elementwise(dtypes=INEXACT, reference=references.softsign, tolerance={FLOATS: 2, COMPLEX: 8})
def softsign(x: Value) -> Value:
    """x / (1 + abs(x))."""
    return x / (1 + abs(x))


@elementwise
def softsign_grad(x: Value, out_grad: Value) -> Value:
    # This avoids the quotient rule, which would cancel for a large x.
    shrink, direction = 1 / (1 + abs(x)), m.sign(x)
    # This is the part of out_grad at right angles to x, which is 0 for real numbers.
    across = out_grad - (out_grad * m.conj(direction)).real * direction
    return m.where(m.isinf(x), 0, (out_grad * shrink + abs(x) * shrink * across) * shrink)


@elementwise(
    dtypes=INEXACT,
    reference=references.stanh,
    sample={"scale_a": [0.5, 2.0], "scale_b": [1.7159, -0.5]},
    tolerance={FLOATS: 5, COMPLEX: 12},
)
def stanh(x: Value, scale_a: Value, scale_b: Value) -> Value:
    """scale_b * tanh(scale_a * x)."""
    return scale_b * m.tanh(scale_a * x)


@elementwise(dtypes=FLOATS, reference=references.tanh_shrink, tolerance=10)
def tanh_shrink(x: Value) -> Value:
    """x - tanh(x), accurate near 0."""
    # This is Lambert's continued fraction: tanh(x) = x / (1 + x^2 / (3 + x^2 / (5 + ...))).
    square, upper, lower = x * x, 19, 1
    for odd in range(17, 1, -2):
        upper, lower = odd * upper + square * lower, upper
    return m.where(square < 1, x * (square * lower / (upper + square * lower)), x - m.tanh(x))


@elementwise
def tanh_shrink_grad(x: Value, out_grad: Value) -> Value:
    return out_grad * m.square(m.tanh(x))


@elementwise(dtypes=FLOATS)
def gated(x: Value, y: Value) -> Value:
    """silu(x) * y, which is swiglu of two tensors."""
    return silu(x) * y


@elementwise(dtypes=FLOATS)
def gated_grad(x: Value, y: Value, out_grad: Value) -> tuple[Value, Value]:
    """Computes the gradient of gated."""
    return swish_grad(x, out_grad * y), out_grad * silu(x)


@rowwise(dtypes=FLOATS, axes=-2)
def gated_pair_grad(pair: Value, out_grad: Value) -> Value:
    """Computes the gradient of gated, where x and y are the two items along one axis of pair."""
    return m.where(m.index() == 0, *gated_grad(m.take(pair, 0), m.take(pair, 1), out_grad))


@composite(
    dtypes=FLOATS,
    reference=references.swiglu,
    sample=references.swiglu_sample,
    tolerance=references.tail(5),
)
def swiglu(ops: Any, x: Any, y: Any) -> Any:
    """silu(x) * y. If y is absent, the two halves of the last axis of x serve as x and y."""
    if y is None:
        half = x.shape[-1] // 2
        x, y = x[..., :half], x[..., half:]
    return gated(x, y)


@composite
def swiglu_grad(ops: Any, x: Any, y: Any, out_grad: Any) -> tuple[Any, Any]:
    if y is not None:
        return gated_grad(x, y, out_grad)
    *rows, half = out_grad.shape
    pair_grad = gated_pair_grad(x.reshape((*rows, 2, half)), out_grad.reshape((*rows, 1, half)))
    return pair_grad.reshape(x.shape), None

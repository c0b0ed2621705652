"""Activation functions with corners. Each comparison is written so that a NaN passes through."""

import numpy as np

from opgen import COMPLEX, FLOATS, elementwise
from opgen import math as m
from opgen.library import _activation_references as references
from opgen.library._pointwise import INEXACT, Value
from opgen.library.arithmetic import SAME_VALUE


@elementwise(dtypes=FLOATS, reference=lambda x: np.maximum(x, 0), tolerance=SAME_VALUE)
def relu(x: Value) -> Value:
    """max(x, 0)."""
    return m.where(x <= 0, 0, x)


@elementwise
def relu_grad(out: Value, out_grad: Value) -> Value:
    """Computes the gradient of relu, from its result."""
    return m.where(out <= 0, 0, out_grad)


@elementwise(
    dtypes=FLOATS,
    reference=np.clip,
    sample={"t_min": [0.0, -1.0], "t_max": [24.0, 0.5]},
    tolerance=SAME_VALUE,
)
def hardtanh(x: Value, t_min: Value, t_max: Value) -> Value:
    """Clips x to between t_min and t_max. Unlike clip's, its gradient is 0 at a bound."""
    x = m.where(x <= t_min, t_min, x)
    return m.where(x >= t_max, t_max, x)


@elementwise(dtypes=FLOATS, reference=lambda x: np.clip(x, 0, 6), tolerance=SAME_VALUE)
def relu6(x: Value) -> Value:
    """Clips x to between 0 and 6."""
    return hardtanh(x, 0, 6)


@elementwise
def relu6_grad(out: Value, out_grad: Value) -> Value:
    """Computes the gradient of relu6, from its result."""
    return m.where((out <= 0) | (out >= 6), 0, out_grad)


@elementwise(
    dtypes=FLOATS,
    reference=lambda x, negative_slope: np.where(x < 0, negative_slope * x, x),
    sample={"negative_slope": [0.02, 2.0]},
    tolerance=0,
)
def leaky_relu(x: Value, negative_slope: Value) -> Value:
    """Gives x where x is positive, and negative_slope * x elsewhere."""
    return m.where(x > 0, x, negative_slope * x)


@elementwise(
    dtypes=FLOATS,
    reference=references.thresholded_relu,
    sample={"threshold": [1.0, -0.5], "value": [0.0, 2.5]},
    tolerance=0,
)
def thresholded_relu(x: Value, threshold: Value, value: Value) -> Value:
    """Gives x where x is above the threshold, and value elsewhere."""
    return m.where(x <= threshold, value, x)


@elementwise(
    dtypes=FLOATS,
    reference=lambda x, threshold: x * ~(np.abs(x) < threshold),
    sample={"threshold": [0.5, 2.0]},
    tolerance=SAME_VALUE,
)
def hard_shrink(x: Value, threshold: Value) -> Value:
    """Gives 0 where abs(x) is below the threshold, and x elsewhere."""
    return m.where(abs(x) < threshold, 0, x)


@elementwise(
    dtypes=FLOATS,
    reference=lambda x, threshold: x - np.clip(x, -threshold, threshold),
    sample={"threshold": [0.5, 1.3]},
    tolerance=0,
)
def softshrink(x: Value, threshold: Value) -> Value:
    """Moves x toward 0 by the threshold, and stops at 0."""
    return m.where(abs(x) <= threshold, 0, m.where(x > 0, x - threshold, x + threshold))


@elementwise(
    dtypes=FLOATS,
    reference=lambda x, slope, offset: np.clip(slope * x + offset, 0, 1),
    sample={"slope": [0.2, 1 / 6], "offset": [0.5, 0.25]},
    tolerance=(2, 0.5),
)
def hardsigmoid(x: Value, slope: Value, offset: Value) -> Value:
    """slope * x + offset, clipped to between 0 and 1."""
    return hardtanh(slope * x + offset, 0, 1)


@elementwise
def hardsigmoid_grad(out: Value, out_grad: Value, slope: Value, offset: Value) -> Value:
    """Computes the gradient of hardsigmoid, from its result."""
    return m.where((out > 0) & (out < 1), out_grad * slope, 0)


@elementwise(dtypes=INEXACT, reference=references.hardswish, tolerance={FLOATS: 3, COMPLEX: 6})
def hardswish(x: Value) -> Value:
    """x * relu6(x + 3) / 6. For a complex x, the real part decides which piece applies."""
    return m.where(x.real <= -3, 0, m.where(x.real >= 3, x, x * ((x + 3) * (1 / 6))))


@elementwise(dtypes=FLOATS, reference=references.elu, sample={"alpha": [1.0, 0.3]}, tolerance=4)
def elu(x: Value, alpha: Value) -> Value:
    """Gives x where x is positive, and alpha * (exp(x) - 1) elsewhere."""
    return m.where(x > 0, x, alpha * m.expm1(x))


@elementwise
def elu_grad(x: Value, out: Value, out_grad: Value, alpha: Value) -> Value:
    # This avoids out + alpha, which would cancel for a very negative x.
    return m.where(x > 0, out_grad, out_grad * (alpha * m.exp(x)))


@elementwise(dtypes=FLOATS, reference=references.celu, sample={"alpha": [1.0, 0.3]}, tolerance=5)
def celu(x: Value, alpha: Value) -> Value:
    """Gives x where x is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    return m.where(x > 0, x, alpha * m.expm1(x / alpha))


@elementwise
def celu_grad(x: Value, out_grad: Value, alpha: Value) -> Value:
    return m.where(x > 0, out_grad, out_grad * m.exp(x / alpha))


@elementwise(
    dtypes=FLOATS,
    reference=lambda x, scale, alpha: scale * references.elu(x, alpha),
    sample={"scale": [1.0507009873554805, 2.0], "alpha": [1.6732632423543772, 0.5]},
    tolerance=5,
)
def selu(x: Value, scale: Value, alpha: Value) -> Value:
    """scale * elu(x, alpha), for a positive scale and alpha."""
    return scale * elu(x, alpha)


@elementwise
def selu_grad(out: Value, out_grad: Value, scale: Value, alpha: Value) -> Value:
    """Computes the gradient of selu, from its result."""
    return out_grad * m.where(out > 0, scale, out + scale * alpha)

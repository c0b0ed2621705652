"""Softmax, norms and cross-entropy: each element's result depends on its whole row.

A quotient by a row's total is written as a product with its reciprocal, which is then computed
once per row. The gradients are written out to use what the forward op saved, which spares passes.
"""

import math
from typing import Any

import numpy as np

from opgen import FLOATS, INTS, Meta, rowwise
from opgen import math as m

Value = Any
Array = Any
Shape = tuple[int, ...]

AXIS = {"axis": [-1, 0]}


def _along(x: Array, axis: int) -> dict[str, Any]:
    return {"axis": axis if x.ndim else None, "keepdims": True}


def _log_softmax_reference(x: Array, axis: int) -> Array:
    x = x.astype(np.longdouble)
    total = np.logaddexp.reduce(x, **_along(x, axis))
    # As in PyTorch, a row with +inf has no probabilities.
    return np.where(total == np.inf, np.nan, x - total)


def _softmax_ulp(x: Array, axis: int) -> Array:
    """Returns softmax's bound. Rounding x - max(x) costs about max(x) - x ulp in the result."""
    depth = np.max(x, initial=-np.inf, **_along(x, axis)) - x
    return np.clip(np.nan_to_num(depth), 16, 750)


def _shifted(x: Value) -> Value:
    return x - m.stop_gradient(m.max(x))


@rowwise(
    axes="axis",
    reference=lambda x, axis: np.exp(_log_softmax_reference(x, axis)),
    sample=AXIS,
    tolerance=_softmax_ulp,
)
def softmax(x: Value, axis: int) -> Value:
    """exp(x) / sum(exp(x)) along an axis, with no intermediate overflow."""
    weight = m.exp(_shifted(x))
    return weight * (1 / m.sum(weight))


def _softmax_grad_reference(out: Array, out_grad: Array, axis: int) -> Array:
    weighted = out.astype(np.longdouble) * out_grad
    return weighted - out * np.sum(weighted, **_along(out, axis))


@rowwise(reference=_softmax_grad_reference, tolerance=(4, 1))
def softmax_grad(out: Value, out_grad: Value, axis: int) -> Value:
    """Computes the gradient of softmax, from its result."""
    return out * (out_grad - m.sum(out * out_grad))


@rowwise(axes="axis", reference=_log_softmax_reference, sample=AXIS, tolerance=(4, 1))
def log_softmax(x: Value, axis: int) -> Value:
    """x - log(sum(exp(x))) along an axis, with no intermediate overflow."""
    shifted = _shifted(x)
    return shifted - m.log(m.sum(m.exp(shifted)))


def _log_softmax_grad_reference(out: Array, out_grad: Array, axis: int) -> Array:
    return out_grad - np.exp(out) * np.sum(out_grad, dtype=np.longdouble, **_along(out, axis))


@rowwise(reference=_log_softmax_grad_reference, tolerance=(4, 4))
def log_softmax_grad(out: Value, out_grad: Value, axis: int) -> Value:
    """Computes the gradient of log_softmax, from its result."""
    return out_grad - m.exp(out) * m.sum(out_grad)


def _trailing(x: Meta, begin_norm_axis: int) -> range:
    return range(x.ndim)[begin_norm_axis:]


def _matrix(x: Array, begin_norm_axis: int) -> Array:
    shape = math.prod(x.shape[:begin_norm_axis]), math.prod(x.shape[begin_norm_axis:])
    return x.astype(np.longdouble).reshape(shape)


def _flat(column_values: Array | None, default: int) -> Array:
    return default if column_values is None else column_values.ravel()


def _column_sums(terms: Array, like: Array | None) -> Array | None:
    return None if like is None else terms.sum(axis=0).reshape(like.shape)


def _draw(rng: np.random.Generator, shape: Shape, dtype: Any, chance: float = 1) -> Array | None:
    values = np.asarray(rng.uniform(-2, 2, shape)).astype(Meta((), dtype).dtype)
    return values if rng.random() < chance else None


def _norm_input(rng: np.random.Generator, shape: Shape, dtype: Any, begin: int) -> dict[str, Any]:
    """Draws x and epsilon. Short rows get a large epsilon, as close values magnify rounding."""
    is_long = math.prod(shape[begin:]) >= 16
    size, epsilon = rng.choice([(1, 0.1), (1, 1e-5), (100, 1e-5)][: 3 if is_long else 1])
    x = np.asarray(size * rng.uniform(-2, 2, shape)).astype(Meta((), dtype).dtype)
    return {"x": x, "epsilon": float(epsilon), "begin_norm_axis": begin}


def _layer_norm_sample(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    begin = int(rng.integers(len(shape) or 1))
    columns = (math.prod(shape[begin:]),)
    return _norm_input(rng, shape, dtype, begin) | {
        "scale": _draw(rng, columns, dtype, chance=0.75),
        "bias": _draw(rng, columns, dtype, chance=0.75),
    }


def _layer_norm_reference(
    x: Array, scale: Array | None, bias: Array | None, epsilon: float, begin_norm_axis: int
) -> tuple[Array, ...]:
    rows, outer = _matrix(x, begin_norm_axis), x.shape[:begin_norm_axis]
    mean, variance = rows.mean(axis=1, keepdims=True), rows.var(axis=1, keepdims=True)
    out = (rows - mean) / np.sqrt(variance + epsilon) * _flat(scale, 1) + _flat(bias, 0)
    return out.reshape(x.shape), mean.reshape(outer), variance.reshape(outer)


@rowwise(
    axes=_trailing,
    per_row=("mean", "variance"),
    per_column=("scale", "bias"),
    reference=_layer_norm_reference,
    sample=_layer_norm_sample,
    tolerance=(8, 2),
)
def layer_norm(
    x: Value, scale: Value, bias: Value, epsilon: float, begin_norm_axis: int
) -> tuple[Value, ...]:
    """Normalises x over the axes from begin_norm_axis on, multiplies by scale, and adds bias."""
    mean = m.mean(x)
    centred = x - mean
    variance = m.mean(centred * centred)
    return _affine(centred * m.rsqrt(variance + epsilon), scale, bias), mean, variance


def _affine(x: Value, weight: Value, bias: Value) -> Value:
    scaled = x if weight is None else x * weight
    return scaled if bias is None else scaled + bias


def _layer_norm_grad_reference(
    x: Array,
    scale: Array | None,
    bias: Array | None,
    mean: Array,
    variance: Array,
    out_grad: Array,
    epsilon: float,
    begin_norm_axis: int,
) -> tuple[Array | None, ...]:
    """Applies the chain rule through the variance, and then through the mean."""
    centred = _matrix(x, begin_norm_axis) - mean.reshape(-1, 1)
    grad, deviation = _matrix(out_grad, begin_norm_axis), np.sqrt(variance + epsilon).reshape(-1, 1)
    direct = grad * _flat(scale, 1) / deviation
    by_variance = -centred * (direct * centred).mean(axis=1, keepdims=True) / deviation**2
    x_grad = direct + by_variance - direct.mean(axis=1, keepdims=True)
    scale_grad = _column_sums(grad * centred / deviation, scale)
    return x_grad.reshape(x.shape), scale_grad, _column_sums(grad, bias)


@rowwise(reference=_layer_norm_grad_reference, tolerance=(16, 8))
def layer_norm_grad(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    out_grad: Value,
    epsilon: float,
    begin_norm_axis: int,
) -> tuple[Value, ...]:
    """Computes the gradients of layer_norm, from the saved mean and variance."""
    inverse = m.rsqrt(variance + epsilon)
    normal = (x - mean) * inverse
    grad = _affine(out_grad, scale, None)
    x_grad = (grad - m.mean(grad) - normal * m.mean(grad * normal)) * inverse
    return x_grad, out_grad * normal, out_grad


def _trailing_unquantised(x: Meta, begin_norm_axis: int, quant_scale: float) -> range:
    """Refuses quantisation here, because the gradient's infer-meta function lacks quant_scale."""
    if quant_scale > 0:
        raise ValueError("quantisation is not supported: quant_scale must be 0 or negative")
    return _trailing(x, begin_norm_axis)


def _rms_norm_sample(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    begin = int(rng.integers(len(shape) or 1))
    columns = (math.prod(shape[begin:]),)
    return _norm_input(rng, shape, dtype, begin) | {
        "bias": _draw(rng, columns, dtype, chance=0.25),
        "residual": _draw(rng, shape, dtype, chance=0.25),
        "norm_weight": _draw(rng, columns, dtype),
        "norm_bias": _draw(rng, columns, dtype, chance=0.5),
        "quant_scale": -1.0,
        "quant_round_type": 0,
        "quant_max_bound": 0.0,
        "quant_min_bound": 0.0,
    }


def _rms_norm_reference(
    x: Array,
    bias: Array | None,
    residual: Array | None,
    norm_weight: Array,
    norm_bias: Array | None,
    epsilon: float,
    begin_norm_axis: int,
    *_: float,
) -> tuple[Array | None, ...]:
    rows = _matrix(x if residual is None else x + residual, begin_norm_axis) + _flat(bias, 0)
    root = np.sqrt(np.square(rows).mean(axis=1, keepdims=True) + epsilon)
    out = rows / root * norm_weight.ravel() + _flat(norm_bias, 0)
    residual_out = None if residual is None else rows.reshape(x.shape)
    return out.reshape(x.shape), residual_out, 1 / root.reshape(x.shape[:begin_norm_axis])


@rowwise(
    axes=_trailing_unquantised,
    per_row="inv_var",
    per_column=("bias", "norm_weight", "norm_bias"),
    reference=_rms_norm_reference,
    sample=_rms_norm_sample,
    tolerance=(8, 2),
)
def rms_norm(
    x: Value,
    bias: Value,
    residual: Value,
    norm_weight: Value,
    norm_bias: Value,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Value, ...]:
    """t / sqrt(mean(t * t) + epsilon) * norm_weight + norm_bias, for t = x + residual + bias."""
    total = _affine(x if residual is None else x + residual, None, bias)
    inv_var = m.rsqrt(m.mean(total * total) + epsilon)
    out = _affine(total * inv_var, norm_weight, norm_bias)
    return out, None if residual is None else total, inv_var


def _rms_norm_grad_reference(
    x: Array,
    bias: Array | None,
    residual: Array | None,
    norm_weight: Array,
    norm_bias: Array | None,
    inv_var: Array,
    out_grad: Array,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
) -> tuple[Array | None, ...]:
    rows, grad = _matrix(x, begin_norm_axis) + _flat(bias, 0), _matrix(out_grad, begin_norm_axis)
    inverse, weighted = inv_var.reshape(-1, 1), grad * norm_weight.ravel()
    x_grad = weighted * inverse - rows * inverse**3 * (weighted * rows).mean(axis=1, keepdims=True)
    weight_grad = _column_sums(grad * rows * inverse, norm_weight)
    return x_grad.reshape(x.shape), weight_grad, _column_sums(grad, norm_bias)


@rowwise(reference=_rms_norm_grad_reference, tolerance=(16, 8))
def rms_norm_grad(
    x: Value,
    bias: Value,
    residual: Value,
    norm_weight: Value,
    norm_bias: Value,
    inv_var: Value,
    out_grad: Value,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
) -> tuple[Value, ...]:
    """Computes the gradients of rms_norm without a residual, from the saved inv_var."""
    if residual is not None:
        # The entry takes no gradient of residual_out, so x_grad would silently lack that term.
        raise ValueError("there is no gradient with a residual: add it to x before rms_norm")
    normal = _affine(x, None, bias) * inv_var
    grad = out_grad * norm_weight
    return (grad - normal * m.mean(grad * normal)) * inv_var, out_grad * normal, out_grad


def _cross_entropy_sample(rng: np.random.Generator, shape: Shape, dtype: Any) -> dict[str, Any]:
    soft_label, use_softmax = bool(rng.random() < 0.5), bool(rng.random() < 0.5)
    axis, stored = int(rng.choice([0, -1])), Meta((), dtype).dtype
    ignore_index, reach = int(rng.choice([-100, 0])), rng.choice([4, 200])
    if soft_label:
        label = np.asarray(rng.uniform(0, 1, shape)).astype(stored)
    else:
        rows = np.zeros(shape).sum(**_along(np.empty(shape), axis)).shape
        classes = shape[axis] if shape else 1
        is_ignored = rng.random(rows) < (0.2 if classes else 1)
        label = np.where(is_ignored, ignore_index, rng.integers(0, classes or 1, rows))
    values = rng.uniform(-reach, reach, shape) if use_softmax else rng.uniform(0.1, 1, shape)
    if soft_label and shape:
        # A class that is masked out has no weight.
        is_masked = (rng.random(shape) < 0.1) & (np.indices(shape)[axis] > 0)
        label[is_masked], values[is_masked] = 0, -np.inf if use_softmax else 0
    return {
        "input": np.asarray(values).astype(stored),
        "label": label,
        "soft_label": soft_label,
        "use_softmax": use_softmax,
        "numeric_stable_mode": True,
        "ignore_index": ignore_index,
        "axis": axis,
    }


def _one_hot(label: Array, like: Array, ignore_index: int, axis: int) -> Array:
    classes = np.indices(like.shape)[axis] if like.ndim else 0
    return ((classes == label) & (label != ignore_index)).astype(np.longdouble)


def _cross_entropy_reference(
    input: Array, label: Array, soft: bool, use_softmax: bool, _: bool, ignore_index: int, axis: int
) -> tuple[Array, Array]:
    logs = (
        _log_softmax_reference(input, axis) if use_softmax else np.log(input, dtype=np.longdouble)
    )
    target = label if soft else _one_hot(label, input, ignore_index, axis)
    loss = -np.sum(np.where(target == 0, 0, target * logs), **_along(input, axis))
    return np.exp(logs) if use_softmax else input, loss


def _unless_ignored(value: Value, label: Value, ignore_index: int) -> Value:
    """Returns `value`, but 0 for the ignored label and NaN for any other that names no class."""
    is_class = (label >= 0) & (label < m.size())
    return m.where(label == ignore_index, 0, m.where(is_class, value, m.nan))


def _weighted(weight: Value, logarithm: Value) -> Value:
    """Returns weight * logarithm, but 0 at a weight of 0, as for a masked class or an empty row."""
    return m.where(weight == 0, 0, weight * logarithm)


@rowwise(
    dtypes={"input": FLOATS, "label": INTS | FLOATS},
    axes="axis",
    per_row="loss",
    reference=_cross_entropy_reference,
    sample=_cross_entropy_sample,
    tolerance=(8, 1),
)
def cross_entropy_with_softmax(
    input: Value,
    label: Value,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> tuple[Value, Value]:
    """Computes the softmax along an axis, and its cross-entropy with hard or soft labels."""
    if use_softmax:
        score = _shifted(input)
        weight = m.exp(score)
        probability, offset = weight * (1 / m.sum(weight)), m.log(m.sum(weight))
    else:
        probability, score, offset = input, m.log(input), 0
    if soft_label:
        normaliser = _weighted(m.sum(label), offset) if use_softmax else 0
        return probability, normaliser - m.sum(_weighted(label, score))
    # Soft labels fill the row, so `label` cannot be per_row. A hard label repeats along the row.
    target = m.max(m.cast(label, "int64"))
    loss = _unless_ignored(offset - m.take(score, target), target, ignore_index)
    return probability, m.where(m.size() == 0, 0, loss)


def _cross_entropy_grad_reference(
    label: Array,
    softmax: Array,
    loss_grad: Array,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> Array:
    target = label if soft_label else _one_hot(label, softmax, ignore_index, axis)
    if not use_softmax:
        return np.where(target == 0, 0, -loss_grad * target / softmax)
    total = np.sum(target, dtype=np.longdouble, **_along(softmax, axis))
    return loss_grad * (softmax * total - target)


@rowwise(reference=_cross_entropy_grad_reference, tolerance=(8, 1))
def cross_entropy_with_softmax_grad(
    label: Value,
    softmax: Value,
    loss_grad: Value,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> Value:
    """Computes the gradient of the loss, from the saved softmax."""
    weight = label if soft_label else m.where(m.index() == label, 1.0, 0.0)
    if use_softmax:
        slope = (softmax * m.sum(label) if soft_label else softmax) - weight
    else:
        slope = m.where(weight == 0, 0, -weight / softmax)
    grad = loss_grad * slope
    return grad if soft_label else _unless_ignored(grad, label, ignore_index)

"""batch_norm, which normalises each channel over the whole batch, or by running statistics."""

from functools import partial
from typing import Any

from opgen import composite, elementwise, reduction
from opgen import math as m
from opgen.library import _channels as channels
from opgen.library import _norm_references as references
from opgen.library._channels import (
    BATCH_AXES,
    _channel_input_gradient,
    _channel_output,
    _channel_second_order,
    flat,
    per_channel,
    scaled,
)

Array = Any
Value = Any
_norm = partial(composite, traced=True, choices=channels.FORMATS)


def _is_frozen(is_test: bool, use_global_stats: bool, trainable_statistics: bool) -> bool:
    """Returns whether the op normalises by the running statistics, and leaves them as they are."""
    return use_global_stats or (is_test and not trainable_statistics)


@reduction(
    axes=BATCH_AXES,
    per_row=("old_mean", "old_variance", "scale"),
    like=("old_mean", "old_variance", None, None, None),
    choices=channels.WIDE,
)
def _batch_statistics(
    x: Value,
    old_mean: Value,
    old_variance: Value,
    momentum: float,
    epsilon: float,
    dtype: str,
    scale: Value = None,
) -> tuple[Value, ...]:
    """Returns the new running statistics, and the batch's mean, inverse deviation and gain."""
    mean, variance = channels.moments(x)
    inverse = m.rsqrt(variance + epsilon)
    running = (
        m.where(m.size() == 0, old, old * momentum + new * (1 - momentum))
        for old, new in ((old_mean, mean), (old_variance, variance))
    )
    return *running, *(m.cast(each, dtype) for each in (mean, inverse, scaled(inverse, scale)))


@elementwise(choices=channels.WIDE)
def _frozen_statistics(
    mean: Value, variance: Value, epsilon: float, dtype: str, scale: Value = None
) -> tuple[Value, ...]:
    """Returns the mean, the inverse deviation and the gain, from the running statistics."""
    inverse = m.rsqrt(variance + epsilon)
    return tuple(m.cast(each, dtype) for each in (mean, inverse, scaled(inverse, scale)))


@_norm(reference=references.batch_norm, sample=references.batch, tolerance=(8, 2))
def batch_norm(
    ops: Any,
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array,
    bias: Array,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Array, ...]:
    """Normalises each channel over the batch, and updates the running mean and variance in place.

    With use_global_stats, or with is_test and not trainable_statistics, it normalises by the
    running statistics and leaves them as they are. saved_variance is 1 / sqrt(variance + epsilon).
    """
    view = channels.grouped(x, data_format, mean=mean, variance=variance, scale=scale, bias=bias)
    dtype = channels.wide_dtype(x)
    if _is_frozen(is_test, use_global_stats, trainable_statistics):
        centre, inverse, gain = _frozen_statistics(mean, variance, epsilon, dtype, scale)
    else:
        found = _batch_statistics(view, mean, variance, momentum, epsilon, dtype, scale)
        mean, variance, centre, inverse, gain = found
    out = _channel_output(view, *per_channel(view, centre, gain, bias))
    return out.reshape(x.shape), mean, variance, *flat(centre, inverse), None


@reduction(
    axes=BATCH_AXES,
    per_row=("mean", "inverse", "scale", "bias"),
    like=(None, None, None, "scale", "bias"),
)
def _batch_slopes(
    x: Value, grad: Value, mean: Value, inverse: Value, scale: Value = None, bias: Value = None
) -> tuple[Value, ...]:
    """Returns the gain, slope and shift of x's gradient, and the gradients of scale and bias."""
    scale_grad, bias_grad = m.sum(grad * (x - mean)) * inverse, m.sum(grad)
    gain = scaled(inverse, scale)
    share = gain / m.size()
    return gain, share * scale_grad * inverse, share * bias_grad, scale_grad, bias_grad


@elementwise(like=("x", "scale", "bias"))
def _frozen_gradients(
    x: Value, grad: Value, mean: Value, inverse: Value, scale: Value = None, bias: Value = None
) -> tuple[Value, ...]:
    """Returns the gradients of x, scale and bias when the statistics are constants."""
    return grad * scaled(inverse, scale), grad * (x - mean) * inverse, grad


@_norm(reference=references.batch_norm_grad, tolerance=references.summed)
def batch_norm_grad(
    ops: Any,
    x: Array,
    scale: Array,
    bias: Array,
    mean_out: Array,
    variance_out: Array,
    saved_mean: Array,
    saved_variance: Array,
    reserve_space: Array,
    out_grad: Array,
    momentum: float,
    epsilon: float,
    data_format: str,
    is_test: bool,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Array, ...]:
    """Computes the gradients of batch_norm. It never reads the running statistics."""
    saved = {"saved_mean": saved_mean, "saved_variance": saved_variance}
    view = channels.grouped(x, data_format, scale=scale, bias=bias, **saved)
    grad = channels.alike(view, x, "out_grad", out_grad)
    vectors = saved_mean, saved_variance, scale, bias
    if _is_frozen(is_test, use_global_stats, trainable_statistics):
        x_grad, *weight_grads = _frozen_gradients(view, grad, *per_channel(view, *vectors))
        return x_grad.reshape(x.shape), *flat(*weight_grads)
    gain, slope, shift, *weight_grads = _batch_slopes(view, grad, *vectors)
    x_grad = _channel_input_gradient(view, grad, *per_channel(view, saved_mean), gain, slope, shift)
    return x_grad.reshape(x.shape), *weight_grads


@elementwise(like=("x", "scale", "grad"))
def _frozen_second_order(
    x: Value,
    grad: Value,
    by_x: Value,
    by_scale: Value,
    by_bias: Value,
    mean: Value,
    inverse: Value,
    scale: Value = None,
) -> tuple[Value, ...]:
    """Pulls the gradients `by_...` of `_frozen_gradients` back to x, scale and grad."""
    grad_grad = (scaled(by_x, scale) + by_scale * (x - mean)) * inverse + by_bias
    return by_scale * grad * inverse, by_x * grad * inverse, grad_grad


@_norm(reference=references.batch_norm_double_grad, tolerance=references.summed_twice)
def batch_norm_double_grad(
    ops: Any,
    x: Array,
    scale: Array,
    out_mean: Array,
    out_variance: Array,
    saved_mean: Array,
    saved_variance: Array,
    grad_out: Array,
    grad_x_grad: Array,
    grad_scale_grad: Array,
    grad_bias_grad: Array,
    momentum: float,
    epsilon: float,
    data_format: str,
    is_test: bool,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> tuple[Array, ...]:
    """Computes the gradients of batch_norm_grad. That of x includes the statistics' share."""
    saved = {"saved_mean": saved_mean, "saved_variance": saved_variance}
    by_weights = {"grad_scale_grad": grad_scale_grad, "grad_bias_grad": grad_bias_grad}
    view = channels.grouped(x, data_format, scale=scale, **saved, **by_weights)
    grad = channels.alike(view, x, "grad_out", grad_out)
    given = view, grad, *channels.incoming(view, x, grad_x_grad, *by_weights.values())
    if _is_frozen(is_test, use_global_stats, trainable_statistics):
        found = _frozen_second_order(*given, *per_channel(view, *saved.values(), scale))
    else:
        found = _channel_second_order(*given, epsilon, BATCH_AXES, *per_channel(view, scale))
    return found[0].reshape(x.shape), *flat(found[1]), found[2].reshape(x.shape)

"""group_norm and instance_norm, which normalise each sample on its own."""

from typing import Any

from opgen import composite, elementwise, reduction, rowwise
from opgen import math as m
from opgen.library import _channels as channels
from opgen.library import _norm_references as references
from opgen.library._channels import (
    GROUP_AXES,
    _channel_input_gradient,
    _channel_output,
    _channel_second_order,
    average,
    flat,
    per_channel,
    scaled,
)

Array = Any
Value = Any
# These axes of the view hold one channel of one sample, and the channels of a group.
_POSITIONS, _MEMBERS = (1, 4), 3


@reduction(axes=GROUP_AXES, choices=channels.WIDE)
def _group_moments(x: Value, dtype: str) -> tuple[Value, ...]:
    """Returns the mean and the variance of each group."""
    return tuple(m.cast(each, dtype) for each in channels.moments(x))


@reduction(axes=_POSITIONS, choices=channels.WIDE)
def _member_moments(x: Value, dtype: str) -> tuple[Value, ...]:
    """Returns the mean of each channel of a sample, its rounding error, and the variance."""
    mean, variance = channels.moments(x)
    return tuple(m.cast(each, dtype) for each in (mean, average(x - mean), variance))


@reduction(axes=_MEMBERS)
def _pooled_moments(means: Value, errors: Value, variances: Value) -> tuple[Value, ...]:
    """Returns the mean and the variance of each group, from those of its channels."""
    mean = average(means)
    offset = means - mean
    return mean, average(variances + offset * (offset + 2 * errors))


@elementwise
def _group_gain(variance: Value, epsilon: float, scale: Value = None) -> Value:
    """Returns the factor of each channel's centred values."""
    return scaled(m.rsqrt(variance + epsilon), scale)


def _runs_across_groups(view: Array) -> bool:
    """Returns whether the channels come last, and groups have several that a pack would mix."""
    return view.shape[1] != 1 and view.shape[3] != 1


def _for_packs(view: Array, *values: Array) -> list[Array]:
    """Returns each group's values, repeated in memory for its channels if packs run across them."""
    if not _runs_across_groups(view):
        return list(values)
    shape = view.shape[0], 1, *view.shape[2:]
    return [each.reshape(shape) for each in flat(*(each.broadcast_to(shape) for each in values))]


@composite(
    traced=True,
    choices=channels.FORMATS,
    reference=references.group_norm,
    sample=references.groups,
    tolerance=(8, 2),
)
def group_norm(
    ops: Any, x: Array, scale: Array, bias: Array, epsilon: float, groups: int, data_format: str
) -> tuple[Array, ...]:
    """Normalises each group of a sample's channels, multiplies by scale, and adds bias."""
    view = channels.grouped(x, data_format, groups, scale=scale, bias=bias)
    dtype, (scale, bias) = channels.wide_dtype(x), per_channel(view, scale, bias)
    if _runs_across_groups(view):
        mean, variance = _pooled_moments(*_member_moments(view, dtype))
    else:
        mean, variance = _group_moments(view, dtype)
    gain = _group_gain(variance, epsilon, scale)
    y = _channel_output(view, *_for_packs(view, mean, gain), bias)
    return y.reshape(x.shape), *(each.reshape(x.shape[0], groups) for each in (mean, variance))


@reduction(axes=_POSITIONS, choices=channels.WIDE)
def _member_sums(x: Value, grad: Value, mean: Value, dtype: str) -> tuple[Value, ...]:
    """Returns two sums over each channel of a sample, from which all the gradients follow."""
    return m.cast(m.sum(grad * (x - mean)), dtype), m.cast(m.sum(grad), dtype)


@rowwise(axes=_MEMBERS, per_row="variance", like=("along", None, None, "scale", "bias"))
def _group_slopes(
    along: Value,
    total: Value,
    variance: Value,
    epsilon: float,
    count: int,
    scale: Value = None,
    bias: Value = None,
) -> tuple[Value, ...]:
    """Returns the gain, slope and shift of x's gradient, and the gradients of scale and bias."""
    inverse = m.rsqrt(variance + epsilon)
    scale_grad, share = along * inverse, inverse / count
    slope = m.sum(scaled(scale_grad, scale)) * share * inverse
    return scaled(inverse, scale), slope, m.sum(scaled(total, scale)) * share, scale_grad, total


def _per_group(view: Array, shape: tuple[Any, ...], **saved: Array) -> list[Array]:
    """Returns saved statistics, which must have `shape`, so that they broadcast in the view."""
    for name in (name for name, each in saved.items() if each.shape != shape):
        raise ValueError(f"{name} must have shape {shape}")
    return [each.reshape(view.shape[0], 1, view.shape[2], 1, 1) for each in saved.values()]


@composite(
    traced=True,
    choices=channels.FORMATS,
    reference=references.group_norm_grad,
    tolerance=references.summed,
)
def group_norm_grad(
    ops: Any,
    x: Array,
    scale: Array,
    bias: Array,
    y: Array,
    mean: Array,
    variance: Array,
    y_grad: Array,
    epsilon: float,
    groups: int,
    data_format: str,
) -> tuple[Array, ...]:
    """Computes the gradients of group_norm, from the saved mean and variance."""
    view = channels.grouped(x, data_format, groups, scale=scale, bias=bias)
    grad = channels.alike(view, x, "y_grad", y_grad)
    mean, variance = _per_group(view, (x.shape[0], groups), mean=mean, variance=variance)
    (mean,), count = _for_packs(view, mean), view.shape[1] * view.shape[3] * view.shape[4]
    sums = _member_sums(view, grad, mean, channels.wide_dtype(x))
    gain, slope, shift, *weight_grads = _group_slopes(
        *sums, variance, epsilon, count, *per_channel(view, scale, bias)
    )
    x_grad = _channel_input_gradient(view, grad, mean, gain, *_for_packs(view, slope, shift))
    return x_grad.reshape(x.shape), *flat(*weight_grads)


@rowwise(axes=GROUP_AXES, like=("x", None, None), choices=channels.WIDE)
def _instance_output(
    x: Value, epsilon: float, dtype: str, scale: Value = None, bias: Value = None
) -> tuple[Value, ...]:
    """Returns the normalised channel, its mean and its inverse deviation."""
    mean, variance = channels.moments(x)
    inverse = m.rsqrt(variance + epsilon)
    y = scaled((x - mean) * inverse, scale)
    return y if bias is None else y + bias, m.cast(mean, dtype), m.cast(inverse, dtype)


@composite(
    traced=True, reference=references.instance_norm, sample=references.instances, tolerance=(8, 2)
)
def instance_norm(
    ops: Any, x: Array, scale: Array, bias: Array, epsilon: float
) -> tuple[Array, ...]:
    """Normalises each channel of each sample, multiplies by scale, and adds bias.

    The channels are axis 1. saved_variance is 1 / sqrt(variance + epsilon).
    """
    view = channels.grouped(x, "NCHW", scale=scale, bias=bias)
    weights = per_channel(view, scale, bias)
    y, *saved = _instance_output(view, epsilon, channels.wide_dtype(x), *weights)
    return y.reshape(x.shape), *flat(*saved)


@rowwise(axes=GROUP_AXES, per_row=("mean", "inverse"), like=("x", "mean", "mean"))
def _instance_gradients(
    x: Value, grad: Value, mean: Value, inverse: Value, scale: Value = None
) -> tuple[Value, ...]:
    """Returns the gradient of x, and one sample's shares of the gradients of scale and bias."""
    along, total = m.sum(grad * (x - mean)) * inverse, m.sum(grad)
    share = inverse / m.size()
    x_grad = grad * inverse - ((x - mean) * (share * along * inverse) + share * total)
    return scaled(x_grad, scale), along, total


@reduction(axes=0)
def _over_samples(along: Value, total: Value) -> tuple[Value, ...]:
    """Adds up the samples' shares. A kernel that did this too could not be fused."""
    return m.sum(along), m.sum(total)


@composite(traced=True, reference=references.instance_norm_grad, tolerance=references.summed)
def instance_norm_grad(
    ops: Any,
    x: Array,
    scale: Array,
    saved_mean: Array,
    saved_variance: Array,
    y_grad: Array,
    epsilon: float,
) -> tuple[Array, ...]:
    """Computes the gradients of instance_norm, from the saved statistics."""
    view = channels.grouped(x, "NCHW", scale=scale)
    grad = channels.alike(view, x, "y_grad", y_grad)
    saved = {"saved_mean": saved_mean, "saved_variance": saved_variance}
    statistics = _per_group(view, (x.shape[0] * x.shape[1],), **saved)
    x_grad, *shares = _instance_gradients(view, grad, *statistics, *per_channel(view, scale))
    weight_grads = flat(*_over_samples(*shares))
    if scale is None:
        return x_grad.reshape(x.shape), None, weight_grads[1]
    # The entry does not save bias, which is taken to have the dtype of scale.
    return x_grad.reshape(x.shape), *(each.astype(scale.dtype) for each in weight_grads)


@composite(
    traced=True, reference=references.instance_norm_double_grad, tolerance=references.summed_twice
)
def instance_norm_double_grad(
    ops: Any,
    x: Array,
    fwd_scale: Array,
    saved_mean: Array,
    saved_variance: Array,
    grad_y: Array,
    grad_x_grad: Array,
    grad_scale_grad: Array,
    grad_bias_grad: Array,
    epsilon: float,
) -> tuple[Array, ...]:
    """Computes the gradients of instance_norm_grad. That of x includes the statistics' share."""
    by_weights = {"grad_scale_grad": grad_scale_grad, "grad_bias_grad": grad_bias_grad}
    view = channels.grouped(x, "NCHW", fwd_scale=fwd_scale, **by_weights)
    grad = channels.alike(view, x, "grad_y", grad_y)
    incoming = channels.incoming(view, x, grad_x_grad, *by_weights.values())
    x_grad, scale_grad, grad_grad = _channel_second_order(
        view, grad, *incoming, epsilon, GROUP_AXES, *per_channel(view, fwd_scale)
    )
    return x_grad.reshape(x.shape), *flat(scale_grad), grad_grad.reshape(x.shape)

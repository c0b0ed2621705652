"""The view and the formulas that batch_norm, group_norm and instance_norm share.

The view has five axes: the samples, the positions that come before the channels, the groups, the
channels of a group, and the positions that come after the channels. One of the two axes of
positions has size 1, so the same formulas serve both layouts.

The loops over x only add and multiply. Quotients and roots are left to the formulas that run once
per channel, since a loop whose packs run across the channels would repeat them at each element.
"""

import math
from typing import Any

from opgen import elementwise, rowwise
from opgen import math as m

Array = Any
Value = Any

FORMATS = {"data_format": ("NCHW", "NHWC", "NCL", "NLC", "NCDHW", "NDHWC")}
# Statistics have one of these dtypes, which a formula that computes them takes as `dtype`.
WIDE = {"dtype": ("float32", "float64")}
# These axes of the view hold a channel of the whole batch, and a group of one sample.
BATCH_AXES, GROUP_AXES = (0, 1, 3, 4), (1, 3, 4)


def wide_dtype(x: Array) -> str:
    return "float64" if x.dtype == "float64" else "float32"


def grouped(x: Array, data_format: str, groups: int | None = None, **vectors: Array) -> Array:
    """Returns the view of x, in which each channel is a group unless `groups` is given.

    It checks that each of `vectors` is absent or has an element per channel.
    """
    if x.ndim < 2:
        raise ValueError("x must have an axis of samples and an axis of channels")
    axis = x.ndim - 1 if data_format.endswith("C") else 1
    channels = x.shape[axis]
    for name, vector in vectors.items():
        if vector is not None and (vector.ndim != 1 or vector.shape[0] != channels):
            raise ValueError(f"{name} must have shape ({channels},), with an element per channel")
    if groups is not None and (groups < 1 or channels % groups != 0):
        raise ValueError(f"groups must be positive, and must divide the {channels} channels")
    split = (channels, 1) if groups is None else (groups, channels // groups)
    return x.reshape(x.shape[0], math.prod(x.shape[1:axis]), *split, math.prod(x.shape[axis + 1 :]))


def alike(view: Array, x: Array, name: str, tensor: Array) -> Array:
    """Returns the same view of another tensor, which must have the shape of x."""
    if tensor.shape != x.shape:
        raise ValueError(f"{name} must have the shape of x")
    return tensor.reshape(view.shape)


def per_channel(view: Array, *vectors: Array) -> list[Array]:
    """Returns each vector in the shape that broadcasts along the view's channels."""
    return [None if each is None else each.reshape(*view.shape[2:4], 1) for each in vectors]


def flat(*arrays: Array) -> list[Array]:
    return [None if each is None else each.reshape(each.size) for each in arrays]


def average(value: Value) -> Value:
    """Returns the row's mean, but 0 for an empty row, so that weights get no NaN gradient."""
    return m.sum(value) / m.maximum(m.size(), 1)


def moments(x: Value) -> tuple[Value, Value]:
    """Returns the mean and the variance. The variance takes a second pass, so nothing cancels."""
    mean = average(x)
    return mean, average(m.square(x - mean))


def scaled(value: Value, scale: Value) -> Value:
    return value if scale is None else value * scale


@elementwise(like="x")
def _channel_output(x: Value, mean: Value, gain: Value, bias: Value = None) -> Value:
    """Centres x before it multiplies, since x * gain and mean * gain could cancel."""
    out = (x - mean) * gain
    return out if bias is None else out + bias


@elementwise(like="x")
def _channel_input_gradient(
    x: Value, grad: Value, mean: Value, gain: Value, slope: Value, shift: Value
) -> Value:
    """Subtracts from the direct gradient what passes through the variance and the mean."""
    return grad * gain - ((x - mean) * slope + shift)


@rowwise(axes="axes", like=("x", "scale", "grad"))
def _channel_second_order(
    x: Value,
    grad: Value,
    by_x: Value,
    by_scale: Value,
    by_bias: Value,
    epsilon: float,
    axes: tuple[int, ...],
    scale: Value = None,
) -> tuple[Value, ...]:
    """Pulls the gradients `by_...` of a norm's three gradients back to x, scale and grad.

    The statistics are computed again, so that the next order sees how they depend on x.
    """
    mean, variance = moments(x)
    inverse = m.rsqrt(variance + epsilon)
    normal, gain = (x - mean) * inverse, scaled(inverse, scale)
    first_along, second_along = m.mean(grad * normal), m.mean(by_x * normal)
    first = grad - m.mean(grad) - normal * first_along
    second = by_x - m.mean(by_x) - normal * second_along
    bend = normal * m.mean(by_x * first) + second * first_along + first * second_along
    return (
        (by_scale * first - gain * bend) * inverse,
        by_x * first * inverse,
        gain * second + by_scale * normal + by_bias,
    )


def incoming(view: Array, x: Array, by_x: Array, *by_weights: Array) -> list[Array]:
    """Returns the gradients that a second-order entry takes, in the view, with 0 for None."""
    whole = None if by_x is None else alike(view, x, "grad_x_grad", by_x)
    return [0.0 if each is None else each for each in (whole, *per_channel(view, *by_weights))]

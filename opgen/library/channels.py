"""Ops that treat each channel of a tensor on its own: a scale, a slope or a maximum."""

from typing import Any

from opgen import FLOATS, composite, elementwise, normalize_axis, rowwise
from opgen import math as m
from opgen.library import _channel_references as references
from opgen.library._pointwise import Value

Array = Any


def _per_channel(name: str, values: Array, x: Array, layout: str) -> Array:
    """Returns a view of one value per channel that broadcasts against x."""
    if x.ndim < 2:
        raise ValueError("x must have at least two axes, for the batch and the channels")
    axis = 1 if layout == "NCHW" else x.ndim - 1
    if values.shape != (x.shape[axis],):
        raise ValueError(f"{name} must be a vector with an item for each of x's channels")
    return values.reshape(x.shape[axis], *[1] * (x.ndim - 1 - axis))


@elementwise
def _scaled_and_shifted(x: Value, scale: Value, bias: Value) -> Value:
    return m.cast(x * scale + bias, x.dtype)


@composite(
    dtypes=FLOATS,
    traced=True,
    choices={"data_layout": ("AnyLayout", "NCHW", "NHWC")},
    reference=references.affine_channel,
    sample={"scale": references.per_channel, "bias": references.per_channel},
    tolerance=(2, 4),
)
def affine_channel(ops: Any, x: Array, scale: Array, bias: Array, data_layout: str) -> Array:
    """x * scale + bias, by channel. The channels are axis 1 for NCHW, and else the last axis."""
    scale = _per_channel("scale", scale, x, data_layout)
    return _scaled_and_shifted(x, scale, _per_channel("bias", bias, x, data_layout))


@elementwise
def _leaked(x: Value, alpha: Value) -> Value:
    return m.cast(m.where(x > 0, x, alpha * x), x.dtype)


@composite(
    dtypes=FLOATS,
    traced=True,
    choices={"data_format": ("NCHW", "NHWC"), "mode": ("all", "channel", "element")},
    reference=references.prelu,
    sample={"alpha": references.slopes, "mode": ["channel", "all", "element"]},
    tolerance=0,
)
def prelu(ops: Any, x: Array, alpha: Array, data_format: str, mode: str) -> Array:
    """Gives x where x is positive, and alpha * x elsewhere.

    By `mode`, alpha has one slope in all, one per channel, or one per element of a sample.
    """
    if mode == "channel":
        return _leaked(x, _per_channel("alpha", alpha, x, data_format))
    if mode == "all":
        if alpha.size != 1:
            raise ValueError("alpha must hold one element if mode is 'all'")
        return _leaked(x, alpha.reshape(()))
    if not x.ndim or alpha.shape not in ((1, *x.shape[1:]), x.shape[1:]):
        raise ValueError("alpha must have the shape of one sample of x if mode is 'element'")
    return _leaked(x, alpha)


def _in_groups(x: Array, groups: int, axis: int) -> tuple[Array, int]:
    """Splits an axis in two. Returns the view, and its axis that runs within a group."""
    axis = normalize_axis(axis, x.ndim)
    if groups < 1 or x.shape[axis] % groups != 0:
        raise ValueError(f"groups is {groups}, and must divide a size of {x.shape[axis]}")
    shape = *x.shape[:axis], x.shape[axis] // groups, groups, *x.shape[axis + 1 :]
    return x.reshape(shape), axis + 1


@composite(
    dtypes=FLOATS,
    traced=True,
    reference=references.maxout,
    sample={"x": references.image, "groups": [2, 3], "axis": [1, -1]},
    # The result is exact, but either zero may win a tie.
    tolerance=0.25,
)
def maxout(ops: Any, x: Array, groups: int, axis: int) -> Array:
    """Takes the largest of each run of `groups` neighbours along an axis."""
    return ops.max(*_in_groups(x, groups, axis))


@rowwise(axes="axis")
def _to_first_largest(x: Value, largest: Value, grad: Value, axis: int) -> Value:
    first = m.min(m.where((x == largest) | m.isnan(x), m.index(), m.size()))
    return m.where(m.index() == first, grad, 0)


@composite(traced=True, reference=references.maxout_grad, tolerance=0)
def maxout_grad(ops: Any, x: Array, out: Array, out_grad: Array, groups: int, axis: int) -> Array:
    """Gives out_grad to the first largest element of each group, or to its first NaN."""
    grouped, inner = _in_groups(x, groups, axis)
    largest, grad = (_in_groups(array, 1, axis)[0] for array in (out, out_grad))
    return _to_first_largest(grouped, largest, grad, inner).reshape(x.shape)

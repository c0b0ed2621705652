"""References and samples of the ops that work channel by channel."""

from typing import Any

import numpy as np

from opgen.library._pointwise_references import Array, precise


def _channel_axis(layout: str) -> int:
    return 1 if layout == "NCHW" else -1


def per_channel(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    return rng.uniform(-1, 1, args["x"].shape[_channel_axis(args["data_layout"])])


def affine_channel(x: Array, scale: Array, bias: Array, data_layout: str) -> Array:
    axis = _channel_axis(data_layout)
    return (precise(x).swapaxes(axis, -1) * scale + bias).swapaxes(axis, -1)


def slopes(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    if args["mode"] == "channel":
        return rng.uniform(-1, 2, shape[_channel_axis(args["data_format"])])
    return rng.uniform(-1, 2, (1, *shape[1:]) if args["mode"] == "element" else 1)


def prelu(x: Array, alpha: Array, data_format: str, mode: str) -> Array:
    if mode == "channel":
        alpha = alpha[np.indices(x.shape)[_channel_axis(data_format)]]
    return np.where(x <= 0, x * np.resize(alpha, x.shape), x)


def image(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    """Draws a tensor of four axes whose channels fall into whole groups."""
    sizes = [*shape, 2, 2, 2, 2][:4]
    sizes[args["axis"]] *= args["groups"]
    return rng.uniform(-3, 3, sizes)


def _members(x: Array, groups: int, axis: int) -> list[Array]:
    """Returns a view of the first element of each group, then of the second, and so on."""
    return [np.moveaxis(x, axis, 0)[start::groups] for start in range(groups)]


def maxout(x: Array, groups: int, axis: int) -> Array:
    return np.moveaxis(np.maximum.reduce(_members(x, groups, axis)), 0, axis)


def maxout_grad(x: Array, out: Array, out_grad: Array, groups: int, axis: int) -> Array:
    x_grad, winner = np.zeros_like(x), np.argmax(_members(x, groups, axis), 0)
    for position, member in enumerate(_members(x_grad, groups, axis)):
        np.copyto(member, np.moveaxis(out_grad, axis, 0), where=winner == position)
    return x_grad

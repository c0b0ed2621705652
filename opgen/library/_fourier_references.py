"""References and samples of the Fourier transforms. Each sums the terms of the definition."""

from typing import Any

import numpy as np

from opgen.library._product_references import Args, drawn, pick, small


def c2c(x: Any, axes: Any, normalization: str, forward: bool) -> Any:
    is_scaled = (normalization == "forward") == forward
    power = 0.5 if normalization == "ortho" else is_scaled
    for axis in axes:
        steps = np.arange(length := x.shape[axis])
        turns = np.outer(steps, steps) % length / length
        waves = np.exp((-2j if forward else 2j) * np.pi * turns) / length**power
        x = np.moveaxis((np.moveaxis(x, axis, -1)[..., None] * waves).sum(-2), -1, axis)
    return x


def r2c(x: Any, axes: Any, normalization: str, forward: bool, onesided: bool) -> Any:
    whole = np.moveaxis(c2c(x, axes, normalization, forward), axes[-1], 0)
    whole = whole if len(whole) or not onesided else np.zeros((1, *whole.shape[1:]), complex)
    return np.moveaxis(whole[: len(whole) // 2 + 1] if onesided else whole, 0, axes[-1])


def c2r(x: Any, axes: Any, normalization: str, forward: bool, last_dim_size: int) -> Any:
    half = np.moveaxis(c2c(x, axes[:-1], normalization, forward), axes[-1], 0)
    length = last_dim_size or 2 * len(half) - 2
    whole = np.concatenate([half, half[1 : (length + 1) // 2][::-1].conj()])[:length]
    return np.moveaxis(c2c(whole, [0], normalization, forward).real, 0, axes[-1])


def to_c2c(rng: Any, shape: Any, dtype: Any) -> Args:
    return {
        "x": drawn(rng, small(shape, 3), dtype),
        "axes": pick(rng, [2], [1], [0], [1, 2], [0, 2], [0, 1], [0, 1, 2]),
        "normalization": pick(rng, "backward", "forward", "ortho"),
        "forward": pick(rng, True, False),
    }


def to_r2c(rng: Any, shape: Any, dtype: Any) -> Args:
    return to_c2c(rng, shape, dtype) | {"onesided": pick(rng, True, True, False)}


def to_c2r(rng: Any, shape: Any, dtype: Any) -> Args:
    args = to_c2c(rng, shape, dtype)
    even = 2 * args["x"].shape[args["axes"][-1]] - 2
    return args | {"last_dim_size": pick(rng, 0, even, even + 1)}

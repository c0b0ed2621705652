"""References and samples of the ops that copy elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgen.library._view_references import Args, drawn, ranges

assign, concat, stack, tile = np.copy, np.concatenate, np.stack, np.tile


def to_concat(rng: Any, shape: Any, dtype: Any) -> Args:
    axis = int(rng.integers(-len(shape), len(shape))) if shape else 0
    shapes = [np.array(shape, int) for _ in range(3)]
    shapes[1][axis], shapes[2][axis] = 0, 2
    return {"x": [drawn(rng, own, dtype) for own in shapes], "axis": axis}


def pad(x: Any, paddings: Any, pad_value: float) -> Any:
    return np.pad(x, np.reshape(paddings, (-1, 2)), constant_values=pad_value) if x.ndim else x


def to_pad(rng: Any, shape: Any, dtype: Any) -> Args:
    paddings = rng.integers(0, 3, 2 * len(shape)).tolist()
    return {"x": drawn(rng, shape, dtype), "paddings": paddings, "pad_value": 3}


def roll(x: Any, shifts: Any, axis: Any) -> Any:
    return np.roll(x, shifts, axis or None)


def frame(x: Any, frame_length: int, hop_length: int, axis: int) -> Any:
    starts = np.arange(0, x.shape[axis] - frame_length + 1, hop_length)
    positions = np.add.outer(starts, np.arange(frame_length))
    return x.take(positions if axis == 0 else positions.T, axis)


def _key(rank: int, starts: Any, ends: Any, steps: Any, axes: Any) -> tuple[slice, ...]:
    key = [slice(None)] * rank
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        key[axis] = slice(*bounds)
    return tuple(key)


def set_value_with_tensor(x: Any, values: Any, *lists: Any) -> Any:
    result = x.copy()
    result[(*_key(x.ndim, *lists[:4]), ...)].squeeze(tuple(lists[4]))[...] = values
    return result


def to_set(rng: Any, shape: Any, dtype: Any) -> Args:
    x, (axes, starts, ends, steps) = drawn(rng, shape, dtype), ranges(rng, shape, [1, 2, -1, -2])
    removed = axes[: rng.integers(2)]
    if removed:
        starts[0], ends[0], steps[0] = 1, 2, 1
    part = x[(*_key(x.ndim, starts, ends, steps, axes), ...)].squeeze(tuple(removed))
    lists = {"starts": starts, "ends": ends, "steps": steps, "axes": axes, "none_axes": []}
    values = drawn(rng, part.shape[rng.integers(2) :], dtype)
    return {"x": x, "values": values, **lists, "decrease_axes": removed}


def diag(x: Any, offset: int, padding_value: float) -> Any:
    if x.ndim == 2:
        return np.diag(x, offset)
    is_set = np.diag(np.ones(x.size, bool), offset)
    return np.where(is_set, np.diag(x.ravel(), offset), padding_value)


def to_diag(rng: Any, shape: Any, dtype: Any) -> Args:
    x = drawn(rng, shape[: rng.integers(1, 3)], dtype)
    return {"x": x, "offset": int(rng.integers(-2, 3)), "padding_value": float(rng.integers(3))}


def diag_embed(input: Any, offset: int, dim1: int, dim2: int) -> Any:
    side = input.shape[-1] + abs(offset)
    result: Any = np.zeros((*input.shape[:-1], side, side), input.dtype)
    result[..., *np.nonzero(np.eye(side, k=offset))] = input
    return np.moveaxis(result, (-2, -1), (dim1, dim2))


def fill_diagonal(x: Any, value: float, offset: int, wrap: bool) -> Any:
    rows, *others, columns = np.indices(x.shape)
    rows = rows % (x.shape[-1] + 1) if wrap else rows
    is_set = (columns == rows + offset) & (rows < x.shape[-1])
    return np.where(is_set & np.all([rows == other for other in others], axis=0), value, x)


def to_fill_diagonal(rng: Any, shape: Any, dtype: Any) -> Args:
    own = [shape[:2], shape[::-2], [min(size, 6) for size in shape[:1]] * 3][rng.integers(3)]
    options = {"offset": int(rng.integers(-2, 3)), "wrap": bool(rng.integers(2))}
    return {"x": drawn(rng, own, dtype), "value": 3.0, **options}


def fill_diagonal_tensor(x: Any, y: Any, offset: int, dim1: int, dim2: int) -> Any:
    result = x.copy()
    matrices: Any = np.moveaxis(result, (dim1, dim2), (-2, -1))
    matrices[..., *np.nonzero(np.eye(x.shape[dim1], x.shape[dim2], offset))] = y
    return result


def to_fill_with_tensor(rng: Any, shape: Any, dtype: Any) -> Args:
    x, offset = drawn(rng, shape, dtype), int(rng.integers(-2, 3))
    dim1, dim2 = rng.permutation(len(shape))[:2].tolist()
    y = drawn(rng, x.diagonal(offset, dim1, dim2).shape, dtype)
    return {"x": x, "y": y, "offset": offset, "dim1": dim1, "dim2": dim2}


def _channels_first(function: Callable[..., Any]) -> Callable[..., Any]:
    """Extends a reference for NCHW images to one whose last argument is the data format."""

    def reference(x: Any, *args: Any) -> Any:
        axis = args[-1].index("C")
        return np.moveaxis(function(np.moveaxis(x, axis, 1), *args[:-1]), 1, axis)

    return reference


def _images(rng: Any, shape: Any, dtype: Any, scales: Any) -> Args:
    """Returns images in either format, whose N, C, H and W are multiples of `scales`."""
    n, c, h, w = np.minimum(np.resize((*shape, 1), 4), 3) * scales
    if rng.integers(2):
        return {"x": drawn(rng, (n, h, w, c), dtype), "data_format": "NHWC"}
    return {"x": drawn(rng, (n, c, h, w), dtype), "data_format": "NCHW"}


def image(factor: str) -> Callable[..., Args]:
    def sample(rng: Any, shape: Any, dtype: Any) -> Args:
        r = int(rng.integers(2, 4))
        return _images(rng, shape, dtype, (1, r * r, r, r)) | {factor: r}

    return sample


@_channels_first
def channel_shuffle(x: Any, groups: int) -> Any:
    k = np.arange(x.shape[1])
    return x[:, k % groups * (len(k) // groups) + k // groups]


@_channels_first
def pixel_shuffle(x: Any, r: int) -> Any:
    n, c, h, w = x.shape
    result = np.empty((n, c // r**2, h * r, w * r), x.dtype)
    for i, j in np.ndindex(r, r):
        result[:, :, i::r, j::r] = x[:, i * r + j :: r * r]
    return result


@_channels_first
def pixel_unshuffle(x: Any, r: int) -> Any:
    n, c, h, w = x.shape
    result = np.empty((n, c * r**2, h // r, w // r), x.dtype)
    for i, j in np.ndindex(r, r):
        result[:, i * r + j :: r * r] = x[:, :, i::r, j::r]
    return result


@_channels_first
def temporal_shift(x: Any, seg_num: int, shift_ratio: float) -> Any:
    result, share = np.zeros_like(x), np.float32(shift_ratio) * x.shape[1]
    for frame, channel in np.ndindex(x.shape[:2]):
        shift = -1 if channel < int(share) else 1 if channel < int(2 * share) else 0
        if 0 <= frame % seg_num + shift < seg_num:
            result[frame, channel] = x[frame + shift, channel]
    return result


def to_shift(rng: Any, shape: Any, dtype: Any) -> Args:
    clip, ratio = int(rng.integers(1, 4)), float(rng.choice([0.25, 0.1, 0.4]))
    return _images(rng, shape, dtype, (clip, 5, 1, 1)) | {"seg_num": clip, "shift_ratio": ratio}

"""References and samples of the views."""

from typing import Any

import numpy as np

Args = dict[str, Any]


def drawn(rng: Any, shape: Any, dtype: Any) -> Any:
    """Returns values of any dtype, few of which are equal."""
    real, imag = rng.uniform(0, 100, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(
        real + 1j * imag if kind == "c" else real > 50 if kind == "b" else real
    ).astype(dtype)


def reshape(x: Any, shape: Any) -> Any:
    sizes = np.array(shape, int)
    kept = np.flatnonzero((sizes == 0) & (x.size > 0))
    sizes[kept] = np.array(x.shape, int)[kept]
    return x.reshape(sizes)


def flatten(x: Any, start_axis: int, stop_axis: int) -> Any:
    x = np.atleast_1d(x)
    before, inside, after = np.split(x.shape, [start_axis % x.ndim, stop_axis % x.ndim + 1])
    return x.reshape(*before, inside.prod(), *after)


def squeeze(x: Any, axis: Any) -> Any:
    return x.squeeze(
        tuple({k % x.ndim for k in axis if x.ndim and x.shape[k] == 1}) if axis else None
    )


def with_ones(rng: Any, shape: Any, dtype: Any) -> Args:
    axis = [(), (0,), (-1, 1)][rng.integers(3)]
    return {"x": drawn(rng, (1, *shape, 1), dtype), "axis": axis}


def unsqueeze(x: Any, axis: Any) -> Any:
    for each in axis:
        x = np.expand_dims(x, each)
    return x


def flip(x: Any, axis: Any) -> Any:
    return np.flip(x, axis) if x.ndim else x


def _shrunk(rng: Any, shape: Any) -> list[int]:
    """Returns a shape that broadcasts to `shape`."""
    return [size if rng.integers(2) else 1 for size in shape[rng.integers(2) :]]


def expand(x: Any, shape: Any) -> Any:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(map(abs, shape))))


def to_expand(rng: Any, shape: Any, dtype: Any) -> Args:
    kept = (*shape[:-1], -1) if shape[1:] and rng.integers(2) else shape
    return {"x": drawn(rng, _shrunk(rng, shape), dtype), "shape": kept}


def expand_as(x: Any, y: Any, target_shape: Any) -> Any:
    return np.broadcast_to(x, target_shape if y is None else y.shape)


def to_expand_as(rng: Any, shape: Any, dtype: Any) -> Args:
    target = {"y": drawn(rng, shape, dtype)} if rng.integers(2) else {"target_shape": shape}
    return {"x": drawn(rng, _shrunk(rng, shape), dtype), **target}


def to_broadcast(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"input": [drawn(rng, _shrunk(rng, shape), dtype) for _ in range(3)]}


def to_mesh(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"inputs": [drawn(rng, own, dtype) for own in [(), *([size] for size in shape)]]}


def as_strided(input: Any, dims: Any, stride: Any, offset: int) -> Any:
    steps = np.tensordot(np.array(stride, int), np.indices(dims), 1)
    return input.ravel()[offset // input.itemsize + steps]


def to_stride(rng: Any, shape: Any, dtype: Any) -> Args:
    x, dims = drawn(rng, shape, dtype), rng.integers(1, 5, 3).tolist()
    start, *stride = rng.integers(0, x.size // 10 + 1, 4).tolist()
    return {"input": x, "dims": dims, "stride": stride, "offset": start * x.itemsize}


def tensor_unfold(input: Any, axis: int, size: int, step: int) -> Any:
    starts = range(0, input.shape[axis] - size + 1, step)
    windows = [np.moveaxis(input, axis, -1)[..., start : start + size] for start in starts]
    return np.stack(windows, axis % input.ndim)


def as_complex(x: Any) -> Any:
    result = np.empty(x.shape[:-1], np.result_type(x, 1j))
    result.real, result.imag = x[..., 0], x[..., 1]
    return result


def pairs(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"x": drawn(rng, (*shape, 2), dtype)}


def view_dtype(input: Any, dtype: str) -> Any:
    shape = [
        *input.shape[:-1],
        *(n * input.itemsize // np.dtype(dtype).itemsize for n in input.shape[-1:]),
    ]
    return np.frombuffer(input.tobytes(), dtype).reshape(shape)


def strided_slice(x: Any, axes: Any, starts: Any, ends: Any, strides: Any) -> Any:
    for axis, start, end, step in zip(axes, starts, ends, strides, strict=True):
        x = x.take(np.arange(x.shape[axis])[start:end:step], axis)
    return x


def ranges(rng: Any, shape: Any, steps: Any) -> tuple[list[int], ...]:
    """Returns axes, starts, ends and steps that leave some elements of most axes."""
    axes = rng.permutation(len(shape))[:2].tolist()
    chosen = rng.choice(steps, len(axes)).tolist()
    ends = [(int(rng.choice([0, 1, -999])), int(rng.choice([-1, 3, 999]))) for _ in axes]
    ordered = [pair if step > 0 else pair[::-1] for pair, step in zip(ends, chosen, strict=True)]
    return axes, [pair[0] for pair in ordered], [pair[1] for pair in ordered], chosen


def to_strided_slice(rng: Any, shape: Any, dtype: Any) -> Args:
    names, values = ("axes", "starts", "ends", "strides"), ranges(rng, shape, [1, 2, -1, -3])
    return {"x": drawn(rng, shape, dtype), **dict(zip(names, values, strict=True))}


def slice(input: Any, axes: Any, starts: Any, ends: Any, _: Any, decrease_axis: Any) -> Any:
    return strided_slice(input, axes, starts, ends, [1] * len(axes)).squeeze(tuple(decrease_axis))


def to_slice(rng: Any, shape: Any, dtype: Any) -> Args:
    axes, starts, ends, flags = ranges(rng, shape, [1])
    removed = axes[: rng.integers(2)]
    if removed:
        starts[0], ends[0] = -2, -1
    lists = {"axes": axes, "starts": starts, "ends": ends, "infer_flags": flags}
    return {"input": drawn(rng, shape, dtype), **lists, "decrease_axis": removed}


def crop(x: Any, shape: Any, offsets: Any) -> Any:
    for axis, offset in enumerate(offsets):
        x = np.delete(x, range(offset), axis)
    for axis, size in enumerate(shape):
        x = x if size == -1 else x.take(range(size), axis)
    return x


def split(x: Any, sections: Any, axis: int) -> Any:
    sizes = np.array(sections)
    sizes[sizes < 0] = x.shape[axis] - sizes[sizes > 0].sum()
    return np.split(x, sizes.cumsum()[:-1], axis)


split_with_num = np.split


def unbind(input: Any, axis: int) -> Any:
    return [input.take(position, axis) for position in range(input.shape[axis])]


def unstack(x: Any, axis: int, num: int) -> Any:
    return unbind(x, axis)

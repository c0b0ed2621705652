"""Takes the steps of a view with Dask's own lazy operations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks

from opgen.language.meta import Meta, Shape
from opgen.language.views import Step
from opgen.runtime.call import strided


def take(x: Any, step: Step, meta: Meta) -> Any:
    """Returns a new Dask array that holds one view of `x`. The step is not a split."""
    if not meta.size:
        return da.zeros(meta.shape, dtype=meta.dtype, chunks=-1)
    # Dask gives `x` itself for a step that changes nothing, and `out=` would then change both.
    return _STEPS[step.name](x, meta, *step.args).copy()


def reshape(array: Any, shape: Shape) -> Any:
    """Reshapes an array. Unlike Dask, it always keeps the chunks if only axes of size 1 change."""
    if array.shape == shape:
        return array
    if [size for size in array.shape if size != 1] == [size for size in shape if size != 1]:
        return array.squeeze()[tuple(None if size == 1 else slice(None) for size in shape)]
    try:
        return array.reshape(shape)
    except NotImplementedError:
        # Dask only joins or divides whole axes.
        return array.reshape(-1).reshape(shape)


def _broadcast_to(x: Any, meta: Meta, shape: Shape) -> Any:
    x = x[(None,) * (len(shape) - x.ndim)]
    own = zip(x.chunks, x.shape, shape, strict=True)
    wanted = tuple(sizes if old == new else "auto" for sizes, old, new in own)
    return da.broadcast_to(x, shape, normalize_chunks(wanted, shape, dtype=meta.dtype))


def _windows(x: Any, meta: Meta, axis: int, size: int, step: int) -> Any:
    every = da.lib.stride_tricks.sliding_window_view(x, size, axis)
    return every[(*[slice(None)] * axis, slice(None, None, step))]


def _as_strided(x: Any, meta: Meta, shape: Shape, steps: Sequence[int], offset: int) -> Any:
    positions = da.full(shape, offset, dtype=np.int64)
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True)):
        positions = positions + da.arange(size)[(..., *[None] * (len(shape) - axis - 1))] * step
    return reshape(x[positions.ravel()], shape)


def _view(x: Any, meta: Meta) -> Any:
    old, new = x.dtype.itemsize, meta.dtype.itemsize
    if old != new and any(size * old % new for size in x.chunks[-1]):
        x = x.rechunk({-1: -1})
    last = [tuple(size * old // new for size in sizes) for sizes in x.chunks[-1:]]
    like = np.empty((0,) * x.ndim, meta.dtype)
    return x.map_blocks(partial(_view_of_chunk, meta), chunks=(*x.chunks[:-1], *last), meta=like)


def _view_of_chunk(meta: Meta, chunk: Any) -> Any:
    return strided.viewer(np, Step("view"), [meta])(np.asarray(chunk))[0]


_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, meta, shape: reshape(x, shape),
    "transpose": lambda x, meta, axes: x.transpose(axes) if axes else x,
    "index": lambda x, meta, key: x[key],
    "broadcast_to": _broadcast_to,
    "diagonal": lambda x, meta, *args: da.diagonal(x, *args),
    "windows": _windows,
    "as_strided": _as_strided,
    "view": lambda x, meta, name: _view(x, meta),
    "as_real": lambda x, meta: _view(x[..., None], meta),
    "as_complex": lambda x, meta: _view(x, meta)[..., 0],
}

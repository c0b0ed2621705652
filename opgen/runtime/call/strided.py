"""Takes the steps of a view with NumPy, or with a library such as CuPy that has its interface."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from opgen.language.meta import Meta
from opgen.language.views import Step


def viewer(xp: Any, step: Step, metas: Sequence[Meta]) -> Callable[[Any], Sequence[Any]]:
    """Returns a function from an array to the step's views, which `metas` describes."""
    if step.name == "split":
        keys = split_keys(*step.args)
        return lambda x: [x[key] for key in keys]
    take, meta, args = _STEPS[step.name], metas[0], step.args
    options = {"subok": True} if xp is np else {}
    restride = partial(xp.lib.stride_tricks.as_strided, shape=meta.shape, **options)

    def restride_bytes(x: Any, strides: Sequence[int]) -> Any:
        # NumPy's function rebuilds the dtype from its code, and knows no float of one byte.
        return restride(x.view("uint8"), strides=strides).view(x.dtype)

    chosen = restride_bytes if meta.dtype.itemsize == 1 else restride
    return lambda x: (take(x, meta, chosen, *args),)


def split_keys(sizes: Sequence[int], axis: int) -> list[tuple[slice, ...]]:
    """Returns the index of each part of a split."""
    return [(*[slice(None)] * axis, slice(*ends)) for ends in pairwise(accumulate((0, *sizes)))]


def _broadcast_to(x: Any, meta: Meta, restride: Any, shape: Sequence[int]) -> Any:
    own = (stride * (size != 1) for size, stride in zip(x.shape, x.strides, strict=True))
    return restride(x, strides=(*[0] * (len(shape) - x.ndim), *own))


def _diagonal(x: Any, meta: Meta, restride: Any, offset: int, first: int, second: int) -> Any:
    start = x[(*[slice(None)] * (second if offset > 0 else first), slice(abs(offset), None))]
    rest = (stride for axis, stride in enumerate(x.strides) if axis not in (first, second))
    return restride(start, strides=(*rest, x.strides[first] + x.strides[second]))


def _windows(x: Any, meta: Meta, restride: Any, axis: int, size: int, step: int) -> Any:
    along = x.strides[axis]
    return restride(x, strides=(*x.strides[:axis], along * step, *x.strides[axis + 1 :], along))


def _as_strided(x: Any, meta: Meta, restride: Any, _: Any, steps: Sequence[int], start: int) -> Any:
    return restride(x[start:], strides=tuple(step * x.strides[0] for step in steps))


def _view(x: Any, meta: Meta, *_: Any) -> Any:
    """Reinterprets the bytes. Items change size only along a last axis that is contiguous."""
    is_spaced = x.ndim and x.shape[-1] > 1 and x.strides[-1] != x.itemsize
    if not x.dtype.isnative or (is_spaced and x.itemsize != meta.dtype.itemsize):
        x = x.astype(x.dtype.newbyteorder("="), order="C")
    return x.view(meta.dtype)


_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, meta, restride, shape: x.reshape(shape),
    "transpose": lambda x, meta, restride, axes: x.transpose(axes),
    "index": lambda x, meta, restride, key: x[(*key, ...)],
    "broadcast_to": _broadcast_to,
    "diagonal": _diagonal,
    "windows": _windows,
    "as_strided": _as_strided,
    "view": _view,
    "as_real": lambda x, meta, restride: _view(x[..., None], meta),
    "as_complex": lambda x, meta, restride: _view(x, meta)[..., 0],
}

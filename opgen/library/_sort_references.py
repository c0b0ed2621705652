"""References and samples of the sorts and selections."""

from typing import Any

import numpy as np

from opgen.library._product_references import Args, pick, small


def argsort(x: Any, axis: int, descending: bool, stable: bool, kept: Any = slice(None)) -> Any:
    rows, step = np.moveaxis(np.atleast_1d(x), axis, -1), -1 if descending else 1
    is_nan, places = np.isnan(rows), np.broadcast_to(np.arange(rows.shape[-1]), rows.shape)
    # No two elements have the same keys, so nothing rests on how NumPy orders ties or NaN.
    order = np.lexsort((step * places, np.where(is_nan, 0, rows), is_nan))[..., ::step]
    out, is_tied = np.take_along_axis(rows, order, -1), np.zeros(rows.shape, bool)
    left, right = out[..., :-1], out[..., 1:]
    is_tied[..., 1:] = is_same = (left == right) | (np.isnan(left) & np.isnan(right))
    is_tied[..., :-1] |= is_same
    parts: Any = out, order, is_tied & (not stable)
    out, indices, is_free = (np.moveaxis(part[..., kept], -1, axis) for part in parts)
    return out, np.ma.array(indices, mask=is_free)


def topk(x: Any, k: int, axis: int, largest: bool, sorted: bool) -> Any:
    return argsort(x, axis, largest, False, slice(k))


def kthvalue(x: Any, k: int, axis: int, keepdim: bool) -> Any:
    results = argsort(x, axis, False, False, slice(k - 1, k))
    return [result if keepdim else result.squeeze(axis) for result in results]


def searchsorted(sorted_sequence: Any, values: Any, out_int32: bool, right: bool) -> Any:
    rows = sorted_sequence if sorted_sequence.ndim == 1 else sorted_sequence[..., None, :]
    value = values[..., None]
    is_before = (rows <= value) if right else (rows < value)
    return (is_before | (np.isnan(value) & (right | ~np.isnan(rows)))).sum(-1)


def _few(rng: Any, shape: Any, dtype: Any, values: Any) -> Any:
    usable = [value for value in values if np.isfinite(value) or np.dtype(dtype).kind not in "biu"]
    return np.asarray(rng.choice(usable, shape)).astype(dtype)


def to_searchsorted(rng: Any, shape: Any, dtype: Any) -> Args:
    values = [*range(9), np.nan, np.inf, -np.inf]
    rows = _few(rng, (*pick(rng, (), shape[:-1]), *small(shape, 1)), dtype, values)
    return {
        "sorted_sequence": np.sort(rows.astype(float)).astype(dtype),
        "values": _few(rng, shape, dtype, values),
        "out_int32": pick(rng, False, True),
        "right": pick(rng, False, True),
    }


def nonzero(condition: Any) -> Any:
    found = [index for index in np.ndindex(condition.shape) if condition[index] != 0]
    return np.array(found, np.int64).reshape(len(found), condition.ndim)


def with_zeros(rng: Any, shape: Any, dtype: Any, args: Args) -> Any:
    return _few(rng, shape, dtype, [0.0, -0.0, 1, 2, np.nan])


def masked_select(x: Any, mask: Any) -> Any:
    return np.array([value for value, is_kept in np.broadcast(x, mask) if is_kept], x.dtype)


def unique_consecutive(x: Any, return_inverse: bool, return_counts: bool, axis: Any, _: str) -> Any:
    items = np.moveaxis(x, axis[0], 0) if axis else x.ravel()
    runs: list[list[int]] = []
    for place, item in enumerate(items):
        if not place or not np.array_equal(item, items[place - 1]):
            runs.append([])
        runs[-1].append(place)
    out = np.take(x, np.array([run[0] for run in runs], int), axis[0] if axis else None)
    index = [number for number, run in enumerate(runs) for _ in run]
    return out, np.array(index, int), np.array([len(run) for run in runs], int)


def to_unique_consecutive(rng: Any, shape: Any, dtype: Any) -> Args:
    x, axis = _few(rng, shape, dtype, [0, 1, 1, 2]), pick(rng, [], [0], [-1])
    if axis and x.size:
        x = x.take(np.sort(rng.integers(0, x.shape[axis[0]], 5)), axis[0])
    flags = {name: pick(rng, False, True, True) for name in ("return_inverse", "return_counts")}
    return {"x": x, **flags, "axis": axis, "dtype": pick(rng, "int32", "int64")}

"""Ops that compare whole tensors, or that sum to another's shape or along a diagonal."""

from typing import Any

import numpy as np

from opgen import ALL, EVERY, composite, normalize_axis, reduction
from opgen import math as m
from opgen.library._pointwise import INEXACT, WIDE_INTS, Value
from opgen.library._pointwise_references import Array, precise
from opgen.library.logic import isclose
from opgen.library.reductions import SUMMED


def _nearly_x(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    """Draws a copy of x, which half the time differs in one element."""
    y = args["x"].copy()
    y.flat[rng.integers(y.size, size=rng.integers(2)) if y.size else []] = 1
    return y


@reduction(
    dtypes=INEXACT,
    reference=lambda *args: np.array(np.allclose(*args)),
    sample={"y": _nearly_x, "rtol": [1e-5, 8.0], "atol": [1e-8, 8.0]},
    tolerance=0,
)
def allclose(x: Value, y: Value, rtol: Value, atol: Value, equal_nan: bool) -> Value:
    """Tests whether isclose holds for every element."""
    return m.all(isclose(x, y, rtol, atol, equal_nan))


@reduction(dtypes=ALL)
def _all_equal(x: Value, y: Value) -> Value:
    return m.all(x == y)


@composite(
    dtypes=ALL,
    traced=True,
    reference=lambda x, y: np.array(np.array_equal(x, y)),
    sample={"y": _nearly_x},
    tolerance=0,
)
def equal_all(ops: Any, x: Array, y: Array) -> Array:
    """Tests whether x and y have the same shape and equal elements."""
    return _all_equal(x, y).reshape(()) if x.shape == y.shape else ops.zeros((), "bool")


def _reduce_as_reference(x: Array, target: Array) -> Array:
    terms = x.astype(np.int64) if x.dtype.kind in "biu" else precise(x)
    places = np.arange(target.size).reshape(target.shape)
    sums = np.zeros(target.size, terms.dtype)
    np.add.at(sums, np.broadcast_to(places, x.shape), terms)
    return sums.reshape(target.shape)


def _target(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    kept = [size if rng.integers(2) else 1 for size in args["x"].shape]
    return np.zeros(kept[rng.integers(2) :], dtype)


@composite(
    dtypes={"x": ALL, "target": EVERY},
    traced=True,
    reference=_reduce_as_reference,
    sample={"target": _target},
    tolerance=SUMMED,
)
def reduce_as(ops: Any, x: Array, target: Array) -> Array:
    """Sums x over the axes along which target broadcasts to it. Bools and integers give int64."""
    sizes = zip(target.shape[::-1], x.shape[::-1], strict=False)
    if target.ndim > x.ndim or any(size not in (1, whole) for size, whole in sizes):
        raise ValueError(f"target must broadcast to the shape of x, {x.shape}")
    total = x.sum_to(target.shape)
    return total.astype("int64") if x.dtype.kind in "biu" else total


@composite(traced=True)
def reduce_as_grad(ops: Any, x: Array, target: Array, out_grad: Array) -> Array:
    """Repeats out_grad along the summed axes."""
    return out_grad.broadcast_to(x.shape)


@composite(
    dtypes=INEXACT | WIDE_INTS,
    traced=True,
    reference=lambda x, *diagonal: np.trace(precise(x), *diagonal),
    sample={"offset": [0, 2, -1, 99], "axis1": [0, -1], "axis2": [1, 2]},
    tolerance=SUMMED,
)
def trace(ops: Any, x: Array, offset: int, axis1: int, axis2: int) -> Array:
    """Sums a diagonal of x, across axis1 and axis2."""
    axes = normalize_axis(axis1, x.ndim, "axis1"), normalize_axis(axis2, x.ndim, "axis2")
    return ops.sum(x.diagonal(offset, *axes), -1, x.dtype)

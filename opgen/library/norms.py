"""Ops that divide a tensor or its slices by a norm."""

import math
from typing import Any

from opgen import Meta, composite, normalize_axis, rowwise
from opgen import math as m
from opgen.library import _norm_references as references

Array = Any
Value = Any


def _limited(x: Value, length: Value, max_norm: float) -> Value:
    """Returns x, scaled down if its length is above max_norm. A NaN length gives NaN."""
    return x * m.where(length <= max_norm, 1, max_norm / length)


@rowwise(
    axes=(),
    reference=references.clip_by_norm,
    sample={"max_norm": [1.5, 1000.0]},
    tolerance=4,
)
def clip_by_norm(x: Value, max_norm: float) -> Value:
    """Scales x down, if need be, so that the L2 norm of all its elements is at most max_norm."""
    return _limited(x, m.sqrt(m.sum(x * x)), max_norm)


@rowwise(
    axes="axis",
    per_row="norm",
    reference=references.norm,
    sample={"axis": [-1, 0], "epsilon": [1e-10, 0.5]},
    tolerance=4,
)
def norm(x: Value, axis: int, epsilon: float, is_test: bool) -> tuple[Value, Value]:
    """Returns x / norm and norm, which is sqrt(sum(x * x) + epsilon) along an axis."""
    length = m.sqrt(m.sum(x * x) + epsilon)
    return x * (1 / length), length


@rowwise
def norm_grad(
    x: Value, norm: Value, out_grad: Value, axis: int, epsilon: float, is_test: bool
) -> Value:
    """Computes the gradient of norm. The saved norm may have 16 bits, so it is computed again."""
    inverse = m.rsqrt(m.sum(x * x) + epsilon)
    return (out_grad - x * inverse * (m.sum(x * out_grad) * inverse)) * inverse


_ORDERS = {1: "1", 2: "2", math.inf: "inf"}


@rowwise(axes="axes", choices={"order": (*_ORDERS.values(), "any")})
def _renormed(x: Value, p: float, max_norm: float, order: str, axes: tuple[int, ...]) -> Value:
    """Limits the p-norm of each row. The common orders need no power."""
    if order == "any":
        # No power overflows once it is divided by the largest.
        largest = m.stop_gradient(m.max(abs(x)))
        unit = m.where((largest > 0) & m.isfinite(largest), largest, 1)
        length = unit * m.sum(m.where(x == 0, 0, (abs(x) / unit) ** p)) ** (1 / p)
    elif order == "2":
        length = m.sqrt(m.sum(x * x))
    else:
        length = m.sum(abs(x)) if order == "1" else m.max(abs(x))
    return _limited(x, length, max_norm)


def _renorm_meta(x: Meta, p: float, axis: int, max_norm: float) -> Meta:
    if x.ndim == 0:
        raise ValueError("x must have at least one axis")
    normalize_axis(axis, x.ndim)
    if not p > 0:
        raise ValueError("p must be positive")
    if not max_norm >= 0:
        raise ValueError("max_norm must not be negative")
    return x


@composite(
    traced=True,
    infer_meta=_renorm_meta,
    reference=references.renorm,
    sample={"p": [2.0, 1.0, 3.0, 0.5, math.inf], "axis": [1, 0, -1], "max_norm": [1.5, 12.0]},
    tolerance=16,
)
def renorm(ops: Any, x: Array, p: float, axis: int, max_norm: float) -> Array:
    """Scales down each slice along an axis whose p-norm is above max_norm, to that norm."""
    order = _ORDERS.get(p, "any")
    if x.ndim == 1:
        return _renormed(x[:, None], p, max_norm, order, (1,))[:, 0]
    others = tuple(k for k in range(x.ndim) if k != axis % x.ndim)
    return _renormed(x, p, max_norm, order, others)

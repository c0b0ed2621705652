"""Products, norms and distances of vectors."""

from typing import Any

from opgen import FLOATS, composite, elementwise, empty, normalize_axis, reduction, result_type
from opgen import math as m
from opgen.language.meta import normalize_axes
from opgen.library import _vector_references as references
from opgen.library._indexing import along
from opgen.library._pointwise import INEXACT, WIDE_INTS, Value, like

Array = Any
# Paddle marks a cross product's axis as not given with this number.
_FIRST_OF_THREE = 9
# The norms of these orders need no power, so each has its own kernel.
_ORDERS = {2.0: "root", 1.0: "sum", 0.0: "count", m.inf: "largest", -m.inf: "smallest"}
_SAMPLED_ORDERS = [*_ORDERS, 3.0, 0.5, -1.5]
# The rounding of 1 / p is magnified by the logarithm of the sum. Tiny squares underflow.
_NORM_TOLERANCE = (12, 1e-10)


@elementwise(dtypes=INEXACT | WIDE_INTS)
def _crossed(x0: Value, x1: Value, x2: Value, y0: Value, y1: Value, y2: Value) -> Value:
    return x1 * y2 - x2 * y1, x2 * y0 - x0 * y2, x0 * y1 - x1 * y0


@composite(
    dtypes=INEXACT | WIDE_INTS,
    traced=True,
    reference=references.cross,
    sample={"x": references.triples, "y": references.triples, "axis": [9, -1, 1]},
    # The terms may cancel, so the error is measured against the size of a term.
    tolerance=(3, 8),
)
def cross(ops: Any, x: Array, y: Array, axis: int) -> Array:
    """Computes the cross product along an axis of size 3. An axis of 9 means the first such."""
    if x.shape != y.shape:
        raise ValueError(f"y must have the shape of x, {x.shape}")
    axes = range(x.ndim) if axis == _FIRST_OF_THREE else [normalize_axis(axis, x.ndim)]
    found = next((each for each in axes if x.shape[each] == 3), None)
    if found is None:
        raise ValueError("axis must name an axis of x that has size 3")
    out = empty(x.shape, result_type(x, y))
    parts = [array[along(found, k)] for array in (x, y, out) for k in range(3)]
    _crossed(*parts[:6], out=parts[6:])
    return out


@composite(traced=True)
def cross_grad(ops: Any, x: Array, y: Array, out_grad: Array, axis: int) -> tuple[Array, Array]:
    """Computes the gradient of cross."""
    x, y = (ops.conj(array) if array.dtype.kind == "c" else array for array in (x, y))
    return ops.cross(y, out_grad, axis), ops.cross(out_grad, x, axis)


@reduction(dtypes=INEXACT | WIDE_INTS, axes=-1, reference=references.dot)
def dot(x: Value, y: Value) -> Value:
    """Computes the sum of x * y along the last axis. Neither is conjugated."""
    return m.sum(x * y)


def _power_norm(size: Value, p: Value) -> Value:
    """Divides by the element that weighs most, so that no power overflows."""
    scale = m.stop_gradient(m.where(p > 0, m.maximum(m.max(size), 0), m.min(size)))
    total = m.sum(m.where(size == 0, 0, (size / scale) ** p))
    return m.where((scale > 0) & (scale < m.inf), scale * total ** (1 / p), scale)


@reduction(axes="axes", choices={"kind": (*_ORDERS.values(), "power")})
def _norm_of_order(kind: str, p: float, axes: tuple[int, ...], x: Value, y: Value = None) -> Value:
    value = x if y is None else x - y
    match kind:
        case "count":
            return m.sum(like(value != 0, value))
        case "sum":
            return m.sum(abs(value))
        case "root":
            squares = m.sum(value * value)
            return m.where(squares == 0, 0, m.sqrt(squares))
        case "largest":
            return m.where(m.size() == 0, 0, m.max(abs(value)))
        case "smallest":
            return m.min(abs(value))
    return _power_norm(abs(value), p)


@composite(
    dtypes=FLOATS,
    traced=True,
    reference=references.p_norm,
    sample={"porder": _SAMPLED_ORDERS, "axis": [-1, 0], "epsilon": [1e-12]},
    tolerance=_NORM_TOLERANCE,
)
def p_norm(
    ops: Any, x: Array, porder: float, axis: int, epsilon: float, keepdim: bool, asvector: bool
) -> Array:
    """sum(abs(x) ** porder) ** (1 / porder) along an axis, or over all axes if asvector is true.

    An order of 0 counts the elements that are not zero. epsilon has no effect.
    """
    axes = normalize_axes(None if asvector else axis, x.ndim)
    norm = _norm_of_order(_ORDERS.get(porder, "power"), porder, axes, x)
    return norm if keepdim else norm.reshape(n for k, n in enumerate(x.shape) if k not in axes)


@composite(
    dtypes=FLOATS,
    traced=True,
    reference=references.dist,
    sample={"p": _SAMPLED_ORDERS},
    tolerance=_NORM_TOLERANCE,
)
def dist(ops: Any, x: Array, y: Array, p: float) -> Array:
    """Computes the p-norm of all elements of x - y."""
    return _norm_of_order(_ORDERS.get(p, "power"), p, (), x, y).reshape(())

"""Products, norms and distances of vectors."""

from typing import Any

from opgen import composite, elementwise, empty, normalize_axis, result_type
from opgen.library import _vector_references as references
from opgen.library._indexing import along
from opgen.library._pointwise import INEXACT, WIDE_INTS, Value

Array = Any
# Paddle marks a cross product's axis as not given with this number.
_FIRST_OF_THREE = 9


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

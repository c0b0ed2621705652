"""Views of parts of a tensor."""

from collections.abc import Sequence
from typing import Any

from opgen import composite, normalize_axis, view
from opgen.library import _view_references as references
from opgen.library._indexing import along, key_of, without_axes

Array = Any
Ints = Sequence[int]


@view(reference=references.slice, sample=references.to_slice)
def slice(
    input: Array, axes: Ints, starts: Ints, ends: Ints, infer_flags: Ints, decrease_axis: Ints
) -> Array:
    """Takes starts:ends along the axes, and then removes those in decrease_axis, of size 1."""
    part = input[key_of(input.ndim, axes, starts, ends, [1] * len(axes))]
    return without_axes(part, decrease_axis, "decrease_axis")


@view(reference=references.strided_slice, sample=references.to_strided_slice)
def strided_slice(x: Array, axes: Ints, starts: Ints, ends: Ints, strides: Ints) -> Array:
    """Takes starts:ends:strides along the axes."""
    return x[key_of(x.ndim, axes, starts, ends, strides)]


@view(
    reference=references.crop,
    sample={"shape": [(2, -1, 3), (1, 1, -1), ()], "offsets": [(1, 0, 1), ()]},
)
def crop(x: Array, shape: Ints, offsets: Ints) -> Array:
    """Takes the block of a shape that starts at offsets. A size of -1 runs to the axis's end."""
    shape, offsets = shape or [-1] * x.ndim, offsets or [0] * x.ndim
    if not len(shape) == len(offsets) == x.ndim:
        raise ValueError(f"shape and offsets must each have an item for all {x.ndim} axes of x")
    ends = []
    for length, size, offset in zip(x.shape, shape, offsets, strict=True):
        if offset < 0 or size < -1 or offset + max(size, 0) > length:
            raise ValueError(f"a block of shape {shape} at offsets {offsets} does not lie inside x")
        ends.append(None if size == -1 else offset + size)
    return x[key_of(x.ndim, range(x.ndim), offsets, ends, [1] * x.ndim)]


@composite(traced=True)
def crop_grad(ops: Any, x: Array, out_grad: Array, offsets: Ints) -> Array:
    """Computes the gradient of crop."""
    sizes = zip(x.shape, out_grad.shape, offsets or [0] * x.ndim, strict=True)
    paddings = [side for whole, part, start in sizes for side in (start, whole - part - start)]
    return ops.pad(out_grad, paddings, 0)


@view(
    reference=references.split,
    sample={"sections": [(1, -1, 1), (-1,), (0, -1), (1, 2)], "axis": [-1, 0, 1]},
)
def split(x: Array, sections: Ints, axis: int) -> list[Array]:
    """Cuts x along an axis into parts of these sizes, of which one may be -1 for the rest."""
    if not sections or list(sections).count(-1) > 1:
        raise ValueError(f"sections {sections} must have at least one size, and at most one -1")
    rest = x.shape[normalize_axis(axis, x.ndim)] - sum(size for size in sections if size != -1)
    return x.split([rest if size == -1 else size for size in sections], axis)


@view(reference=references.split_with_num, sample={"num": [2, 1, 3], "axis": [-1, 0]})
def split_with_num(x: Array, num: int, axis: int) -> list[Array]:
    """Cuts x along an axis into num equal parts."""
    length = x.shape[normalize_axis(axis, x.ndim)]
    if num < 1 or length % num != 0:
        raise ValueError(f"num is {num}, and must divide the axis's length of {length}")
    return x.split([length // num] * num, axis)


@view(reference=references.unbind, sample={"axis": [0, -2]})
def unbind(input: Array, axis: int) -> list[Array]:
    """Takes each position along an axis as a tensor that lacks the axis."""
    axis = normalize_axis(axis, input.ndim)
    return [part[along(axis, 0)] for part in input.split([1] * input.shape[axis], axis)]


@view(reference=references.unstack, sample={"axis": [0, -2], "num": [0, 3]})
def unstack(x: Array, axis: int, num: int) -> list[Array]:
    """Does what unbind does. If num is not 0, the axis must have that length."""
    axis = normalize_axis(axis, x.ndim)
    if num and num != x.shape[axis]:
        raise ValueError(f"num is {num}, and the axis has length {x.shape[axis]}")
    return [part[along(axis, 0)] for part in x.split([1] * (num or x.shape[axis]), axis)]


@composite(traced=True)
def unstack_grad(ops: Any, out_grad: list[Array], axis: int) -> Array:
    """Computes the gradient of unstack."""
    return ops.stack(out_grad, axis)

"""Views that rearrange, broadcast or reinterpret a tensor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgen import COMPLEX, broadcast_shapes, composite, normalize_axis, view
from opgen.library import _view_references as references

Array = Any


def _axes(axes: Sequence[int], rank: int) -> set[int]:
    """Returns axes that count from 0. As in Paddle, a 0-d tensor takes 0 and -1."""
    found = {normalize_axis(axis, max(rank, 1)) for axis in axes}
    if len(found) < len(axes):
        raise ValueError(f"axis {tuple(axes)} names an axis twice")
    return found


@view(reference=references.reshape, sample={"shape": [(-1, 0), (0, 1, -1), (-1,), ()]})
def reshape(x: Array, shape: Sequence[int]) -> Array:
    """Gives x another shape. One size may be -1, and a 0 keeps x's size unless x is empty."""
    is_empty = x.size == 0
    if 0 in shape[x.ndim :] and not is_empty:
        raise ValueError(f"shape {shape} has a 0 beyond the {x.ndim} axes of x")
    return x.reshape([size if size or is_empty else x.shape[k] for k, size in enumerate(shape)])


@view
def reshape_grad(x: Array, out_grad: Array) -> Array:
    """Computes the gradient of reshape."""
    return out_grad.reshape(x.shape)


@view
def reshape_double_grad(grad_out: Array, grad_x_grad: Array) -> Array:
    """Computes the gradient of reshape_grad."""
    return grad_x_grad.reshape(grad_out.shape)


@view(reference=np.reshape, sample={"dims": [(-1, 2), (1, -1), (-1,), ()]})
def view_shape(input: Array, dims: Sequence[int]) -> Array:
    """Gives input another shape, in which one size may be -1."""
    return input.reshape(dims)


@view(reference=references.flatten, sample={"start_axis": [1, 0, -1], "stop_axis": [-1, 1, 0]})
def flatten(x: Array, start_axis: int, stop_axis: int) -> Array:
    """Joins the axes from start_axis to stop_axis, both included."""
    start = normalize_axis(start_axis, max(x.ndim, 1), "start_axis")
    stop = normalize_axis(stop_axis, max(x.ndim, 1), "stop_axis") + 1
    if start >= stop:
        raise ValueError("start_axis must not come after stop_axis")
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


@view
def flatten_grad(x: Array, out_grad: Array) -> Array:
    """Computes the gradient of flatten."""
    return out_grad.reshape(x.shape)


@view(reference=references.squeeze, sample=references.with_ones)
def squeeze(x: Array, axis: Sequence[int]) -> Array:
    """Removes those of the listed axes that have size 1. An empty list stands for all axes."""
    listed = {normalize_axis(each, max(x.ndim, 1)) for each in axis} or range(x.ndim)
    return x[tuple(0 if k in listed and n == 1 else slice(None) for k, n in enumerate(x.shape))]


@view(reference=references.unsqueeze, sample={"axis": [(0,), (-1, 1), (1, 1, -2), ()]})
def unsqueeze(x: Array, axis: Sequence[int]) -> Array:
    """Inserts an axis of size 1 at each position in turn."""
    key: list[Any] = [slice(None)] * x.ndim
    for each in axis:
        key.insert(normalize_axis(each, len(key) + 1), None)
    return x[tuple(key)]


@view(reference=np.transpose, sample={"perm": [(2, 0, 1), (0, -1, 1), (1, 0), (0,), ()]})
def transpose(x: Array, perm: Sequence[int]) -> Array:
    """Reorders the axes, so that axis k of the result is axis perm[k] of x."""
    return x.transpose(perm)


@view
def transpose_grad(out_grad: Array, perm: Sequence[int]) -> Array:
    """Computes the gradient of transpose."""
    axes = [normalize_axis(axis, len(perm), "perm") for axis in perm]
    return out_grad.transpose(sorted(range(len(axes)), key=axes.__getitem__))


@view(reference=references.flip, sample={"axis": [(-1,), (0, 2), (1,), ()]})
def flip(x: Array, axis: Sequence[int]) -> Array:
    """Reverses the order of the elements along each of the axes."""
    listed = _axes(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if k in listed else 1) for k in range(x.ndim))]


@view(reference=references.flip, sample={"axis": [(-1,), (0, 2), (1,), ()]})
def reverse(x: Array, axis: Sequence[int]) -> Array:
    """Reverses the order of the elements along each of the axes, as flip does."""
    return flip(x, axis)


@view(reference=np.diagonal, sample={"offset": [0, 2, -1, 99], "axis1": [0, -1], "axis2": [1, 2]})
def diagonal(x: Array, offset: int, axis1: int, axis2: int) -> Array:
    """Takes a diagonal across two axes, as a new last axis. A positive offset lies above."""
    return x.diagonal(offset, axis1, axis2)


@view(reference=references.expand, sample=references.to_expand)
def expand(x: Array, shape: Sequence[int]) -> Array:
    """Broadcasts x to a shape, in which -1 keeps x's size."""
    own = (-1,) * (len(shape) - x.ndim) + x.shape
    if len(own) > len(shape):
        raise ValueError(f"shape {shape} has fewer axes than x")
    return x.broadcast_to(old if new == -1 else new for old, new in zip(own, shape, strict=True))


@view(reference=references.expand_as, sample=references.to_expand_as)
def expand_as(x: Array, y: Array, target_shape: Sequence[int]) -> Array:
    """Broadcasts x to the shape of y, or to target_shape if y is None."""
    return expand(x, target_shape) if y is None else x.broadcast_to(y.shape)


@composite(traced=True)
def expand_as_grad(ops: Any, x: Array, out_grad: Array, target_shape: Sequence[int]) -> Array:
    """Computes the gradient of expand_as."""
    return out_grad.sum_to(x.shape)


@view(reference=lambda input: np.broadcast_arrays(*input), sample=references.to_broadcast)
def broadcast_tensors(input: list[Array]) -> list[Array]:
    """Broadcasts all the tensors to their common shape."""
    shape = broadcast_shapes(*(x.shape for x in input))
    return [x.broadcast_to(shape) for x in input]


@view(reference=lambda inputs: np.meshgrid(*inputs, indexing="ij"), sample=references.to_mesh)
def meshgrid(inputs: list[Array]) -> list[Array]:
    """Spreads each vector over a grid, whose axis k runs along the vector at position k."""
    if any(x.ndim > 1 for x in inputs):
        raise ValueError("each of inputs must have at most one axis")
    shape = [x.size for x in inputs]
    columns = (x[(..., *[None] * (len(shape) - 1 - k))] for k, x in enumerate(inputs))
    return [column.broadcast_to(shape) for column in columns]


@view(reference=references.as_strided, sample=references.to_stride)
def as_strided(input: Array, dims: Sequence[int], stride: Sequence[int], offset: int) -> Array:
    """Takes elements of input, in C order, at any strides. As in Paddle, offset counts bytes."""
    start, rest = divmod(offset, input.dtype.itemsize)
    if rest:
        raise ValueError(
            f"offset must be a multiple of the {input.dtype.itemsize} bytes of an item"
        )
    return input.as_strided(dims, stride, start)


@view(
    reference=references.tensor_unfold,
    sample={"axis": [-1, 0, 1], "size": [3, 1, 2], "step": [2, 1, 5]},
)
def tensor_unfold(input: Array, axis: int, size: int, step: int) -> Array:
    """Takes windows of a size that start step apart along an axis. A new last axis runs in each."""
    return input.windows(axis, size, step)


@view(dtypes=COMPLEX, reference=lambda x: np.stack([x.real, x.imag], -1))
def as_real(x: Array) -> Array:
    """Puts the real and imaginary parts of x along a new last axis."""
    return x.as_real()


@view(dtypes=("float32", "float64"), reference=references.as_complex, sample=references.pairs)
def as_complex(x: Array) -> Array:
    """Makes complex numbers of the pairs along the last axis of x."""
    return x.as_complex()


@view(reference=references.view_dtype, sample={"dtype": ["int16", "uint8", "int64"]})
def view_dtype(input: Array, dtype: str) -> Array:
    """Reads the bytes of input as another dtype. Another item size resizes the last axis."""
    return input.view(dtype)

"""Matrix products, which the caller's library computes."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from opgen import (
    COMPLEX,
    FLOATS,
    Meta,
    broadcast_shapes,
    composite,
    namespace,
    result_type,
)
from opgen.library import _product_references as references
from opgen.library._matrices import (
    TOLERANCE,
    Array,
    agreed,
    check_rank,
    conjugate,
    gradient_of,
    is_complex,
)

NUMBERS = FLOATS | COMPLEX | {"int32", "int64"}
_product = functools.partial(composite, dtypes=NUMBERS, tolerance=TOLERANCE)
# A traced gradient computes only the outputs that are needed.
_gradient = functools.partial(composite, traced=True, tolerance=TOLERANCE)


def _matmul_meta(x: Meta, y: Meta, transpose_x: bool = False, transpose_y: bool = False) -> Meta:
    if not (x.ndim and y.ndim):
        raise ValueError("x and y must each have at least one axis")
    *rows, left = x.shape[-2:][:: -1 if transpose_x else 1]
    right, *columns = y.shape[-2:][:: -1 if transpose_y else 1]
    agreed(left, right, "the inner sizes of x and y")
    return Meta((*broadcast_shapes(x.shape[:-2], y.shape[:-2]), *rows, *columns), result_type(x, y))


def _times(x: Array, y: Array) -> Array:
    x, y = namespace(x).promote(x, y)
    return x @ y


@_product(infer_meta=_matmul_meta, reference=references.matmul, sample=references.to_matmul)
def matmul(ops: Any, x: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    """The matrix product, broadcast over leading axes. A vector is never transposed."""
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    return _times(x, y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y)


def _conjugated(ops: Any, x: Array) -> Array:
    return ops.conj(x) if is_complex(x) else x


def _summed_product(ops: Any, left: Array, right: Array, like: Array) -> Array:
    """Returns left @ right, summed over the leading axes along which `like` was broadcast."""
    batch, (rows, inner), columns = left.shape[:-2], left.shape[-2:], right.shape[-1]
    if like.ndim == 2 and batch and batch == right.shape[:-2]:
        # One long product sums over the batch, and needs no matrix for each item of it.
        length = math.prod(batch) * inner
        return ops.matmul(left.mT.reshape(length, rows), right.reshape(length, columns), True)
    padded = (1,) * (max(left.ndim, right.ndim) - like.ndim) + like.shape[:-2]
    is_summed = any(a != b for x in (left, right) for a, b in zip(x.shape[-3::-1], padded[::-1]))  # noqa: B905
    if is_summed and left.dtype_name in ("float16", "bfloat16"):
        left = left.astype("float32")
    return ops.matmul(left, right).sum_to(like.shape)


@_gradient
def matmul_grad(
    ops: Any, x: Array, y: Array, out_grad: Array, transpose_x: bool, transpose_y: bool
) -> tuple[Array, Array]:
    """Computes the gradient of matmul."""
    a, b, grad = _conjugated(ops, x), _conjugated(ops, y), out_grad
    turns_x, turns_y = transpose_x and x.ndim > 1, transpose_y and y.ndim > 1
    if y.ndim == 1:
        b, grad = b[:, None], grad[..., None]
    if x.ndim == 1:
        a, grad = a[None], grad[..., None, :]
    left, right = a.mT if turns_x else a, b.mT if turns_y else b
    x_grad = _summed_product(ops, *((right, grad.mT) if turns_x else (grad, right.mT)), a)
    y_grad = _summed_product(ops, *((grad.mT, left) if turns_y else (left.mT, grad)), b)
    return x_grad[0] if x.ndim == 1 else x_grad, y_grad[:, 0] if y.ndim == 1 else y_grad


def _bmm_meta(x: Meta, y: Meta) -> Meta:
    check_rank(x, 3, "x")
    check_rank(y, 3, "y")
    agreed(x.shape[0], y.shape[0], "the batch sizes of x and y")
    return _matmul_meta(x, y)


@_product(infer_meta=_bmm_meta, reference=references.matmul, sample=references.to_bmm)
def bmm(ops: Any, x: Array, y: Array) -> Array:
    """The products of two equally long batches of matrices."""
    return _times(x, y)


@_gradient
def bmm_grad(ops: Any, x: Array, y: Array, out_grad: Array) -> tuple[Array, Array]:
    """Computes the gradient of bmm."""
    return matmul_grad(ops, x, y, out_grad, False, False)


def _mv_meta(x: Meta, vec: Meta) -> Meta:
    check_rank(x, 2, "x")
    check_rank(vec, 1, "vec")
    agreed(x.shape[1], vec.shape[0], "the columns of x and the length of vec")
    return Meta(x.shape[:1], result_type(x, vec))


@_product(infer_meta=_mv_meta, reference=references.matmul, sample=references.to_mv)
def mv(ops: Any, x: Array, vec: Array) -> Array:
    """The product of a matrix and a vector."""
    return _times(x, vec)


@_gradient
def mv_grad(ops: Any, x: Array, vec: Array, out_grad: Array) -> tuple[Array, Array]:
    """Computes the gradient of mv."""
    return matmul_grad(ops, x, vec, out_grad, False, False)


def _addmm_meta(input: Meta, x: Meta, y: Meta, beta: float, alpha: float) -> Meta:
    check_rank(x, 2, "x")
    check_rank(y, 2, "y")
    shape = _matmul_meta(x, y).shape
    pairs = zip(input.shape[::-1], shape[::-1], strict=False)
    if input.ndim > 2 or any(own not in (1, -1, size) and size != -1 for own, size in pairs):
        raise ValueError(f"input must broadcast to the shape of x @ y, {shape}")
    return Meta(shape, result_type(input, x, y))


@_product(
    dtypes=FLOATS | COMPLEX,
    infer_meta=_addmm_meta,
    reference=references.addmm,
    sample=references.to_addmm,
)
def addmm(ops: Any, input: Array, x: Array, y: Array, beta: float, alpha: float) -> Array:
    """beta * input + alpha * (x @ y). If beta is 0, input is not read."""
    input, x, y = namespace(x).promote(input, x, y)
    out = x @ y
    if alpha != 1:
        out *= alpha
    if beta:
        out += input if beta == 1 else beta * input
    return out


@_gradient
def addmm_grad(
    ops: Any, input: Array, x: Array, y: Array, out_grad: Array, alpha: float, beta: float
) -> tuple[Array, ...]:
    """Computes the gradient of addmm."""
    if out_grad.dtype_name in ("float16", "bfloat16") and (alpha, beta) != (1, 1):
        out_grad = out_grad.astype("float32")
    share = out_grad.sum_to(input.shape)
    scaled = out_grad if alpha == 1 else out_grad * alpha
    return share if beta == 1 else share * beta, *matmul_grad(ops, x, y, scaled, False, False)


def _bilinear_meta(x: Meta, y: Meta, weight: Meta, bias: Meta | None) -> Meta:
    for name, meta, rank in ("x", x, 2), ("y", y, 2), ("weight", weight, 3):
        check_rank(meta, rank, name)
    agreed(x.shape[1], weight.shape[1], "the columns of x and the second size of weight")
    agreed(y.shape[1], weight.shape[2], "the columns of y and the third size of weight")
    shape = agreed(x.shape[0], y.shape[0], "the rows of x and of y"), weight.shape[0]
    if bias is not None:
        if bias.ndim != 2 or bias.shape[0] not in (1, -1):
            raise ValueError(f"bias must have shape (1, {shape[1]})")
        agreed(bias.shape[1], shape[1], "the length of bias and the first size of weight")
    return Meta(shape, result_type(x, y, weight, *[bias] * (bias is not None)))


@_product(
    dtypes=FLOATS | COMPLEX,
    infer_meta=_bilinear_meta,
    reference=references.bilinear,
    sample=references.to_bilinear,
)
def bilinear(ops: Any, x: Array, y: Array, weight: Array, bias: Array | None) -> Array:
    """out[b, k] = x[b] @ weight[k] @ y[b] + bias[0, k]."""
    x, y, weight, *rest = namespace(x).promote(x, y, weight, *[bias] * (bias is not None))
    out = ((x @ weight).swapaxes(0, 1) @ y[:, :, None])[:, :, 0]
    return out + rest[0] if rest else out


def _bilinear_grad_meta(x: Meta, y: Meta, weight: Meta, out_grad: Meta) -> tuple[Meta, ...]:
    out = _bilinear_meta(x, y, weight, None)
    check_rank(out_grad, 2, "out_grad")
    for own, size in zip(out_grad.shape, out.shape, strict=True):
        agreed(own, size, "the sizes of out_grad and of the result")
    return x, y, weight, out_grad.with_shape((1, weight.shape[0]))


@composite(infer_meta=_bilinear_grad_meta, tolerance=TOLERANCE)
def bilinear_grad(ops: Any, x: Array, y: Array, weight: Array, out_grad: Array) -> Sequence[Array]:
    """Computes the gradient of bilinear."""
    xp = namespace(x)
    *inputs, grad = xp.promote(x, y, weight, out_grad)
    left, right, middle = (conjugate(xp, item) for item in inputs)
    weights = grad.T[:, :, None]
    weighted = weights * left
    grads = (weights * right) @ middle.swapaxes(1, 2), weighted @ middle
    return (
        gradient_of(xp, x, grads[0]),
        gradient_of(xp, y, grads[1]),
        gradient_of(xp, weight, weighted.swapaxes(1, 2) @ right),
        xp.sum(grad, axis=0, keepdims=True),
    )


@_product(traced=True, reference=references.kron, sample=references.to_kron)
def kron(ops: Any, x: Array, y: Array) -> Array:
    """The Kronecker product: a copy of y times each element of x."""
    rank, whole = max(x.ndim, y.ndim), slice(None)
    x, y = x[(None,) * (rank - x.ndim)], y[(None,) * (rank - y.ndim)]
    blocks = x[(whole, None) * rank] * y[(None, whole) * rank]
    return blocks.reshape([a * b for a, b in zip(x.shape, y.shape, strict=True)])


def _multi_dot_meta(x: list[Meta]) -> Meta:
    first, *middle, last = x if len(x) > 1 else (Meta((), "bool"),) * 2
    if not {first.ndim, last.ndim} <= {1, 2} or any(item.ndim != 2 for item in middle):
        raise ValueError("x must hold two or more matrices; the first and last may be vectors")
    for position, (left, right) in enumerate(itertools.pairwise(x)):
        what = f"the inner sizes of x[{position}] and x[{position + 1}]"
        agreed(left.shape[-1], right.shape[0], what)
    return Meta((*first.shape[:-1], *last.shape[1:]), result_type(*x))


def _cheapest_splits(sizes: Sequence[int]) -> dict[tuple[int, int], int]:
    """Returns where to split each run of matrices. Matrix k has shape `sizes[k : k + 2]`."""
    count = len(sizes) - 1
    costs, splits = {(start, start + 1): 0 for start in range(count)}, {}
    for length in range(2, count + 1):
        for start, stop in enumerate(range(length, count + 1)):
            costs[start, stop], splits[start, stop] = min(
                (costs[start, k] + costs[k, stop] + sizes[start] * sizes[k] * sizes[stop], k)
                for k in range(start + 1, stop)
            )
    return splits


@_product(
    traced=True,
    infer_meta=_multi_dot_meta,
    tolerance=None,
    reference=references.multi_dot,
    sample=references.to_multi_dot,
)
def multi_dot(ops: Any, x: list[Array]) -> Array:
    """The product of a chain of matrices, in the order that takes the fewest multiplications."""
    sizes = [x[0].shape[0] if x[0].ndim == 2 else 1, *(item.shape[0] for item in x[1:])]
    sizes.append(x[-1].shape[1] if x[-1].ndim == 2 else 1)
    splits = _cheapest_splits([size if isinstance(size, int) else 1 for size in sizes])

    def chain(start: int, stop: int) -> Array:
        if stop == start + 1:
            return x[start]
        return ops.matmul(chain(start, splits[start, stop]), chain(splits[start, stop], stop))

    return chain(0, len(x))

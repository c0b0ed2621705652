"""Softmax of attention scores along the last axis, fused with a mask."""

from typing import Any

from opgen import FLOATS, Meta, composite, rowwise
from opgen import math as m
from opgen.language.meta import may_be_equal
from opgen.library import _norm_references as references

Array = Any
Value = Any
_CAUSAL = {"x": FLOATS, "query": "int32"}


def _softmax(score: Value) -> Value:
    weight = m.exp(score - m.stop_gradient(m.max(score)))
    return weight * (1 / m.sum(weight))


@rowwise(reference=references.fused_softmax_mask, sample=references.scores, tolerance=32)
def fused_softmax_mask(x: Value, mask: Value) -> Value:
    """softmax(x + mask) along the last axis. The mask broadcasts, and gets no gradient."""
    return _softmax(x + mask)


@rowwise(reference=references.fused_softmax_mask_grad, tolerance=(4, 1))
def fused_softmax_mask_grad(out: Value, out_grad: Value) -> Value:
    """Computes the gradient of fused_softmax_mask, from its result."""
    return out * (out_grad - m.sum(out * out_grad))


@rowwise(dtypes=_CAUSAL)
def _causal_softmax(x: Value, query: Value) -> Value:
    """Returns the softmax of each row up to position `query`, and zeros after that."""
    is_seen = m.index() <= query
    return m.where(is_seen, _softmax(m.where(is_seen, x, -m.inf)), 0)


@rowwise(dtypes=_CAUSAL)
def _causal_softmax_slope(x: Value, grad: Value, query: Value) -> Value:
    """Returns the gradient of `_causal_softmax`, whose result is x."""
    is_seen = m.index() <= query
    return m.where(is_seen, x * (grad - m.sum(m.where(is_seen, x * grad, 0))), 0)


def _square(x: Meta) -> Meta:
    if x.ndim < 2 or not may_be_equal(x.shape[-2:-1], x.shape[-1:]):
        raise ValueError("the last two axes of X must be equally long")
    return x


def _queries(ops: Any, x: Array) -> Array:
    return ops.arange(0, x.shape[-2], 1, "int32")[:, None]


@composite(
    traced=True,
    infer_meta=_square,
    reference=references.fused_softmax_mask_upper_triangle,
    sample=references.square_scores,
    tolerance=16,
)
def fused_softmax_mask_upper_triangle(ops: Any, x: Array) -> Array:
    """Computes the softmax of each row of square matrices up to the diagonal, and zeros above."""
    return _causal_softmax(x, _queries(ops, x))


def _like_square(out: Meta, out_grad: Meta) -> Meta:
    if not may_be_equal(out.shape, out_grad.shape):
        raise ValueError("Out_grad must have the shape of Out")
    return _square(out_grad)


@composite(
    traced=True,
    infer_meta=_like_square,
    reference=references.fused_softmax_mask_upper_triangle_grad,
    tolerance=(4, 1),
)
def fused_softmax_mask_upper_triangle_grad(ops: Any, out: Array, out_grad: Array) -> Array:
    """Computes the gradient of fused_softmax_mask_upper_triangle, from its result."""
    return _causal_softmax_slope(out, out_grad, _queries(ops, out))

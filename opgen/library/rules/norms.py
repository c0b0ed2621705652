"""Infer-meta functions of the ops that divide by a norm, and of the masked softmax."""

from opgen.language.meta import Meta, may_be_equal
from opgen.library.rules.reductions import ReduceInferMeta


def ClipByNormInferMeta(x: Meta, max_norm: float) -> Meta:
    """Returns the shape and dtype of x. max_norm must be positive."""
    if not max_norm > 0:
        raise ValueError("max_norm must be positive")
    return x


def NormInferMeta(x: Meta, axis: int, epsilon: float, is_test: bool) -> tuple[Meta, Meta]:
    """Returns one output like x, and a norm that has size 1 along the axis."""
    return x, ReduceInferMeta(x, axis, keepdim=True)


def SoftmaxMaskFuseInferMeta(x: Meta, mask: Meta) -> Meta:
    """Returns the shape and dtype of x, to which the mask must broadcast."""
    pairs = zip(reversed(mask.shape), reversed(x.shape), strict=False)
    if mask.ndim > x.ndim or not all(own == 1 or may_be_equal((own,), (n,)) for own, n in pairs):
        raise ValueError(f"mask must broadcast to the shape of x, {x.shape}")
    return x

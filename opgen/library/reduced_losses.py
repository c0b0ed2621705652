"""Losses whose `reduction` says whether they are summed, averaged or left as they are."""

from typing import Any

from opgen import FLOATS, INTS, composite, elementwise, reduction, require, rowwise
from opgen import math as m
from opgen.library import _reduced_loss_references as references
from opgen.library._pointwise import Value, like
from opgen.library.labels import _are_labels
from opgen.library.reductions import SUMMED

Array = Any


@composite(
    dtypes=FLOATS,
    traced=True,
    choices={"reduction": (0, 1, 2)},
    reference=references.identity_loss,
    tolerance=SUMMED,
)
def identity_loss(ops: Any, x: Array, reduction: int) -> Array:
    """Gives the sum of x if reduction is 0, its mean if that is 1, and x itself if that is 2."""
    return x if reduction == 2 else ops.mean_all(x) if reduction else ops.sum(x)


def _times_exp(factor: Value, log: Value) -> Value:
    """Returns factor * exp(log), even where exp(log) alone would overflow or underflow."""
    root = m.exp(0.5 * log)
    return m.where(m.isinf(root) & (factor == 0), 0, factor * root * root)


@elementwise
def _divergence(x: Value, label: Value, log_target: bool) -> Value:
    if log_target:
        return m.where(label == -m.inf, 0, _times_exp(label - x, label))
    return m.where(label <= 0, 0, label * (m.log(label) - x))


@reduction
def _total_divergence(x: Value, label: Value, count: int, log_target: bool) -> Value:
    return m.sum(_divergence(x, label, log_target)) / count


@elementwise
def _divergence_slope(label: Value, grad: Value, count: int, log_target: bool) -> Value:
    share = -grad / count
    return _times_exp(share, label) if log_target else share * m.maximum(label, 0)


def _divisor(x: Array, label: Array, reduction: str) -> Any:
    """Checks the shapes, and returns what the loss is divided by."""
    if x.shape != label.shape:
        raise ValueError(f"label must have the shape of x, {x.shape}")
    return {"mean": x.size, "batchmean": x.shape[0] if x.ndim else 1}.get(reduction, 1)


@composite(
    dtypes=FLOATS,
    traced=True,
    choices={"reduction": ("mean", "batchmean", "sum", "none")},
    reference=references.kldiv_loss,
    tolerance=references.kldiv_tolerance,
)
def kldiv_loss(ops: Any, x: Array, label: Array, reduction: str, log_target: bool) -> Array:
    """label * (log(label) - x), or 0 where label is not positive. x holds logarithms, and so does
    label if log_target is true. "batchmean" divides the sum by the size of axis 0.
    """
    count = _divisor(x, label, reduction)
    if reduction == "none":
        return _divergence(x, label, log_target)
    return _total_divergence(x, label, count, log_target).reshape(())


@composite(traced=True)
def kldiv_loss_grad(
    ops: Any, x: Array, label: Array, out_grad: Array, reduction: str, log_target: bool
) -> Array:
    """Computes the gradient of kldiv_loss, which does not read x."""
    return _divergence_slope(label, out_grad, _divisor(x, label, reduction), log_target)


@rowwise(axes=1, dtypes={"input": FLOATS, "label": INTS}, per_row="label", per_column="weight")
def _at_label(input: Value, label: Value, weight: Value = None) -> tuple[Value, Value]:
    is_class = (label >= 0) & (label < m.size())
    score = m.where(is_class, m.take(input, label), m.nan)
    return score, None if weight is None else m.stop_gradient(m.take(weight, label))


@elementwise(dtypes={"score": FLOATS, "label": INTS})
def _label_loss(label: Value, ignore_index: int, score: Value, weight: Value = None) -> Value:
    return m.where(label == ignore_index, 0, -score if weight is None else -score * weight)


@reduction(dtypes={"score": FLOATS, "label": INTS})
def _total_label_loss(
    is_mean: bool, label: Value, ignore_index: int, score: Value, weight: Value = None
) -> tuple[Value, Value]:
    loss = m.sum(_label_loss(label, ignore_index, score, weight))
    is_kept = label != ignore_index
    total = like(m.sum(is_kept), loss) if weight is None else m.sum(m.where(is_kept, weight, 0))
    return loss / m.where(total == 0, 1, total) if is_mean else loss, total


@composite(
    dtypes={"input": FLOATS, "label": INTS},
    traced=True,
    choices={"reduction": ("mean", "sum", "none")},
    reference=references.nll_loss,
    sample=references.NLL_SAMPLE,
    tolerance=(4, 4),
)
def nll_loss(
    ops: Any, input: Array, label: Array, weight: Array, ignore_index: int, reduction: str
) -> tuple[Array, Array]:
    """-weight[label] * input[label], with the classes along axis 1, and the sum of those weights.

    "mean" divides by that sum. A label that equals ignore_index has a loss and a weight of 0.
    """
    if input.ndim < 2:
        raise ValueError("input must have at least two axes, for the batch and the classes")
    if label.shape != (input.shape[0], *input.shape[2:]):
        raise ValueError("label must have the shape of input, without its axis 1")
    if weight is not None and weight.shape != input.shape[1:2]:
        raise ValueError("weight must be a vector with an item for each class")
    is_valid = _are_labels(label, input.shape[1], ignore_index)
    require(is_valid, "each label must be the index of a class, or ignore_index")
    # Picking rounds nothing, so 16-bit losses are summed as if they were in float32.
    picked = label[:, None], ignore_index, *_at_label(input, label, weight)
    if reduction == "none":
        loss = _label_loss(*picked).reshape(label.shape)
        return loss, ops.zeros((), loss.dtype)
    loss, total = _total_label_loss(reduction == "mean", *picked)
    return loss.reshape(()), total.reshape(())

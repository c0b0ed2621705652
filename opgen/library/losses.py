"""Losses of one prediction against one label. Only huber_loss gives its label a gradient."""

from opgen import FLOATS, elementwise, rowwise
from opgen import math as m
from opgen.library import _loss_references as references
from opgen.library._pointwise import Value, like


@elementwise(
    dtypes=FLOATS,
    reference=references.bce_loss,
    sample={"input": (0, 1), "label": (0, 1)},
    tolerance=5,
)
def bce_loss(input: Value, label: Value) -> Value:
    """Computes the cross-entropy of a probability and a label. Each logarithm is at least -100."""
    return (label - 1) * m.maximum(m.log1p(-input), -100) - label * m.maximum(m.log(input), -100)


@elementwise
def bce_loss_grad(input: Value, label: Value, out_grad: Value) -> Value:
    """Computes the gradient of bce_loss, kept finite at 0 and 1."""
    return out_grad * (input - label) / m.maximum(input * (1 - input), 1e-12)


@elementwise(
    dtypes=FLOATS,
    reference=references.log_loss,
    sample={"input": (0, 1), "label": (0, 1), "epsilon": [1e-4, 0.125]},
    tolerance=(5, 1),
)
def log_loss(input: Value, label: Value, epsilon: Value) -> Value:
    """Computes the cross-entropy of a probability and a label, adding epsilon in each logarithm."""
    return (label - 1) * m.log(1 - input + epsilon) - label * m.log(input + epsilon)


@elementwise(
    dtypes=FLOATS,
    reference=references.hinge_loss,
    sample={"labels": references.classes},
    tolerance=1,
)
def hinge_loss(logits: Value, labels: Value) -> Value:
    """max(1 - logits * (2 * labels - 1), 0), for labels of 0 and 1."""
    shortfall = 1 - logits * (2 * labels - 1)
    return m.where(shortfall <= 0, 0, shortfall)


@elementwise(
    dtypes=FLOATS, reference=references.huber_loss, sample={"delta": [1.0, 0.25, 30.0]}, tolerance=4
)
def huber_loss(input: Value, label: Value, delta: Value) -> tuple[Value, Value]:
    """Computes (label - input)^2 / 2 up to a distance of delta, and grows linearly beyond it."""
    residual = label - input
    size = abs(residual)
    # A small delta can bring a residual that overflows back into range.
    far = 2 * delta * abs(0.5 * label - 0.5 * input)
    line = m.where(m.isinf(size), far, delta * (size - 0.5 * delta))
    return m.where(size <= delta, 0.5 * residual * residual, line), residual


@elementwise
def huber_loss_grad(residual: Value, out_grad: Value, delta: Value) -> tuple[Value, Value]:
    """Computes the gradient of huber_loss, from its residual."""
    label_grad = out_grad * m.clip(residual, -delta, delta)
    return -label_grad, label_grad


@rowwise(
    dtypes=FLOATS,
    axes=(),
    reference=references.sigmoid_cross_entropy_with_logits,
    sample={"label": (0, 1), "pos_weight": (1, 3), "ignore_index": [-100, 0]},
    tolerance=8,
)
def sigmoid_cross_entropy_with_logits(
    x: Value, label: Value, pos_weight: Value, normalize: bool, ignore_index: Value
) -> Value:
    """(1 - label) * x - pos_weight * logsigmoid(x). If normalize is true, the loss is divided by
    the number of labels that are not ignored.
    """
    weight = 1 if pos_weight is None else pos_weight
    # This avoids abs(x), whose derivative at 0 would lose half the gradient there.
    is_positive = x > 0
    tail = m.log1p(m.exp(m.where(is_positive, -x, x)))
    loss = m.where(is_positive, 1 - label, 1 - weight - label) * x + weight * tail
    is_ignored = m.trunc(label) == ignore_index
    if normalize:
        loss = loss / m.stop_gradient(like(m.sum(~is_ignored), x))
    return m.where(is_ignored, 0, loss)

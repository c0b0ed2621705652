"""NumPy references for the pointwise losses."""

from typing import Any

import numpy as np

from opgen.library._pointwise_references import Array, precise


def classes(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any, args: Any) -> Array:
    return np.asarray(rng.integers(0, 2, shape)).astype(dtype)


def bce_loss(input: Array, label: Array) -> Array:
    if_true, if_false = np.clip([-np.log(input), -np.log1p(-input)], None, 100)
    return label * if_true + (1 - label) * if_false


def log_loss(input: Array, label: Array, epsilon: float) -> Array:
    input = precise(input)
    if_true, if_false = -np.log(input + epsilon), -np.log1p(epsilon - input)
    return if_false + label * (if_true - if_false)


def hinge_loss(logits: Array, labels: Array) -> Array:
    return np.maximum(1 - np.where(labels == 1, logits, -logits), 0)


def huber_loss(input: Array, label: Array, delta: float) -> tuple[Array, Array]:
    """Avoids SciPy's version, whose float64 difference can overflow though the loss does not."""
    distance = abs(precise(label) - input)
    slope = np.minimum(distance, delta)
    return slope * (distance - slope / 2), label - input


def sigmoid_cross_entropy_with_logits(
    x: Array, label: Array, pos_weight: Array, normalize: bool, ignore_index: int
) -> Array:
    weight = 1 if pos_weight is None else pos_weight
    loss = (weight - 1 + label) * np.logaddexp(0, -x) + (1 - label) * np.logaddexp(0, x)
    is_kept = label.astype(np.int64) != ignore_index
    return np.where(is_kept, loss / (is_kept.sum() if normalize else 1), 0)

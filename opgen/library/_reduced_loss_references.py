"""References and samples of the losses that take a `reduction`."""

from typing import Any

import numpy as np

from opgen.library._pointwise_references import Array, precise


def identity_loss(x: Array, reduction: int) -> Array:
    return (np.sum, np.mean, np.copy)[reduction](precise(x))


def _reduced(terms: Array, reduction: str) -> Array:
    if reduction == "batchmean":
        return np.mean(np.atleast_1d(terms).sum(tuple(range(1, terms.ndim))))
    return terms if reduction == "none" else getattr(np, reduction)(terms)


def _probability_and_log(label: Array, log_target: bool) -> tuple[Array, Array]:
    label = precise(label)
    return (np.exp(label), label) if log_target else (label, np.log(np.clip(label, 0, None)))


def kldiv_loss(x: Array, label: Array, reduction: str, log_target: bool) -> Array:
    probability, log = _probability_and_log(label, log_target)
    terms = np.where(np.isneginf(log), 0, -probability * (x - log))
    # The sum is unspecified if a finite term is too large for float32.
    overflows = np.isfinite(terms) & (abs(terms) > np.finfo(np.float32).max)
    return np.ma.array(_reduced(terms, reduction), mask=reduction != "none" and overflows.any())


def kldiv_tolerance(x: Array, label: Array, reduction: str, log_target: bool) -> Any:
    """Measures the error against the size of the terms, which may cancel."""
    probability, log = _probability_and_log(label, log_target)
    sizes = np.nan_to_num(probability * (abs(x) + abs(log)), posinf=0, neginf=0)
    return 4, np.nan_to_num(_reduced(sizes, reduction).astype(float))


def _labels(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    batch, classes, *others = args["input"].shape
    labels = rng.integers(0, min(classes, 127), (batch, *others))
    return np.where(rng.random(labels.shape) < 0.2, args["ignore_index"], labels)


def _weights(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    return rng.uniform(0.25, 2, args["input"].shape[1])


NLL_SAMPLE = {"label": _labels, "weight": _weights, "ignore_index": [1, -100]}


def nll_loss(
    input: Array, label: Array, weight: Array, ignore_index: int, reduction: str
) -> tuple[Array, Array]:
    is_kept = label != ignore_index
    classes = label[is_kept]
    weights = precise(np.ones(input.shape[1]) if weight is None else weight)[classes]
    losses = np.zeros(label.shape, weights.dtype)
    losses[is_kept] = -weights * np.moveaxis(input, 1, -1)[*np.nonzero(is_kept), classes]
    if reduction == "none":
        return losses, np.zeros(())
    total = weights.sum()
    return losses.sum() / (total if reduction == "mean" and classes.size else 1), total

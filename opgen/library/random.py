"""Ops that draw random numbers. One with no seed, or a seed of 0, draws a new seed at each call."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import opgen
from opgen import COMPLEX, FLOATS, composite, elementwise, new_seed, reduction, rowwise
from opgen import math as m
from opgen.library import _random_references as references

Array = Any
Value = Any
Ints = Sequence[int]
_WHOLE = ("int32", "int64")
_MODES = ("upscale_in_train", "downgrade_in_infer", "downscale_in_infer")
_SEEDED = {"x": FLOATS, "seed": "int64"}
_SHAPES = {"shape": [(3, 5, 38), (), (0, 2), (1,)], "seed": [0, 12]}
# Beyond this many standard deviations, too few values of erf lie between two bounds.
_FARTHEST_BOUND = 6
_seeded = partial(elementwise, dtypes=_SEEDED, scalars="seed")
_random = partial(composite, traced=True, tolerance=(8, 4.0))


def _blank(shape: Ints, dtype: Any) -> Array:
    """Returns an array that takes no memory, to give a formula a shape and a dtype."""
    if any(size < 0 for size in shape):
        raise ValueError("shape must have no negative size")
    return opgen.empty((), dtype or "float32").broadcast_to(shape)


def _seed(seed: int) -> Any:
    if not -(2**63) <= seed < 2**63:
        raise ValueError("seed must fit int64")
    return seed or new_seed()


def _by_parts(formula: Any, x: Array, *args: Any) -> Array:
    """Draws for a complex array, whose real and imaginary parts take consecutive positions."""
    part = opgen.empty((), np.finfo(x.dtype).dtype)
    return formula(part.broadcast_to((*x.shape, 2)), *args).as_complex()


@_seeded
def _uniform(x: Value, seed: Value, low: float, width: float, top: float) -> Value:
    value = low + width * m.uniform(seed)
    return m.where(value > top, top, value)


def _uniform_like(x: Array, low: float, high: float, seed: int) -> Array:
    is_complex = x.dtype.kind == "c"
    stored = np.finfo(x.dtype).dtype if is_complex else x.dtype
    with np.errstate(all="ignore"):
        numbers = np.array([low, high, high - low], float).astype(stored)
        # Rounding could reach `high`, so the results stop at the number below it.
        top = float(np.nextafter(numbers[1], numbers[0]))
    if not (np.isfinite(numbers).all() and low <= high):
        raise ValueError(f"min must not exceed max, and {stored} must hold both and their distance")
    args = _seed(seed), low, high - low, top
    return _by_parts(_uniform, x, *args) if is_complex else _uniform(x, *args)


@_random(
    dtypes=FLOATS | COMPLEX,
    reference=references.uniform,
    sample=_SHAPES | {"min": [-1.0, 0.5], "max": [2.5, 1]},
)
def uniform(ops: Any, shape: Ints, dtype: str | None, min: float, max: float, seed: int) -> Array:
    """Draws numbers uniformly from [min, max)."""
    return _uniform_like(_blank(shape, dtype), min, max, seed)


@_random(
    dtypes=FLOATS | COMPLEX,
    reference=references.uniform_inplace,
    sample={"min": [-1.0, 0.5], "max": [2.5], "seed": [0, 12]},
)
def uniform_inplace(
    ops: Any,
    x: Array,
    min: float,
    max: float,
    seed: int,
    diag_num: int,
    diag_step: int,
    diag_val: float,
) -> Array:
    """Replaces x with numbers drawn uniformly from [min, max). The diag_ arguments are unused."""
    return _uniform_like(x, min, max, seed)


@composite(traced=True)
def uniform_inplace_grad(
    ops: Any,
    out_grad: Array,
    min: float,
    max: float,
    seed: int,
    diag_num: int,
    diag_step: int,
    diag_val: float,
) -> Array:
    """Computes the gradient of uniform_inplace, which is zero."""
    return ops.zeros_like(out_grad)


@_seeded
def _gaussian(x: Value, seed: Value, mean: float, std: float) -> Value:
    return mean + std * m.normal(seed)


@_random(
    dtypes=FLOATS | COMPLEX,
    reference=references.gaussian_inplace,
    sample={"mean": [0.0, -3.0], "std": [1.0, 0.3, 0.0], "seed": [0, 12]},
)
def gaussian_inplace(ops: Any, x: Array, mean: float, std: float, seed: int) -> Array:
    """Replaces x with normal numbers. Each part of a complex one has half of the variance."""
    if not std >= 0:
        raise ValueError("std must not be negative")
    if x.dtype.kind == "c":
        return _by_parts(_gaussian, x, _seed(seed), mean, std / math.sqrt(2))
    return _gaussian(x, _seed(seed), mean, std)


@composite(traced=True)
def gaussian_inplace_grad(ops: Any, out_grad: Array, mean: float, std: float, seed: int) -> None:
    """Computes the gradient of gaussian_inplace, which is zero."""


@_random(
    dtypes=FLOATS | COMPLEX,
    reference=references.gaussian,
    sample=_SHAPES | {"mean": [0.5, -3.0], "std": [1.5, 0.0]},
)
def gaussian(ops: Any, shape: Ints, mean: float, std: float, seed: int, dtype: str | None) -> Array:
    """Draws normal numbers. Each part of a complex one has half of the variance."""
    return gaussian_inplace(ops, _blank(shape, dtype), mean, std, seed)


@_seeded
def _truncated(
    x: Value, seed: Value, mean: float, scale: float, low: float, high: float, a: float, b: float
) -> Value:
    """Inverts the distribution function. `low` and `high` are the values of erf at a and b."""
    level = m.clip(low + (high - low) * m.cast(m.uniform(seed), "float64"), low, high)
    return m.cast(m.clip(mean + scale * m.erfinv(level), a, b), x.dtype)


@_random(
    reference=references.truncated_gaussian_random,
    sample=_SHAPES | {"mean": [0.5, 0.0], "std": [1.5, 1.0], "a": [-2.0, 1.0], "b": [2.0, 1.25]},
)
def truncated_gaussian_random(
    ops: Any, shape: Ints, mean: float, std: float, seed: int, a: float, b: float, dtype: str | None
) -> Array:
    """Draws normal numbers, on the condition that they lie between a and b."""
    if not (0 < std < math.inf and math.isfinite(mean)):
        raise ValueError("std must be positive, and mean and std must be finite")
    if not a <= b:
        raise ValueError("a must not exceed b")
    if max(a - mean, mean - b) > _FARTHEST_BOUND * std:
        raise ValueError(f"some number from a to b must be within {_FARTHEST_BOUND} std of mean")
    # erfinv is infinite at -1 and 1.
    scale, limit = std * math.sqrt(2), math.nextafter(1, 0)
    low, high = (max(-limit, min(math.erf((end - mean) / scale), limit)) for end in (a, b))
    return _truncated(_blank(shape, dtype), _seed(seed), mean, scale, low, high, a, b)


@_seeded
def _exponential(x: Value, seed: Value, mean: float) -> Value:
    # 1 - u is exact. Subtracting its logarithm from 0, and not negating it, never gives -0.
    return (0 - m.log(1 - m.uniform(seed))) * mean


@_random(reference=references.exponential, sample={"lam": [1.0, 0.3, 5.0]})
def exponential(ops: Any, x: Array, lam: float) -> Array:
    """Replaces x with exponential numbers, whose mean is 1 / lam."""
    if not lam > 0:
        raise ValueError("lam must be positive")
    return _exponential(x, new_seed(), 1 / lam)


@elementwise(dtypes={"x": _WHOLE, "seed": "int64", "count": "uint64"}, scalars=("seed", "count"))
def _whole(x: Value, seed: Value, low: int, count: Value, is_wide: bool) -> Value:
    def below(limit: Any) -> Value:
        return m.cast(limit * m.cast(m.uniform(seed), "float64"), "int64")

    if not is_wide:
        return m.cast(low + below(count), x.dtype)
    bits = m.cast(below(2**32) << 32 | below(2**32), "uint64")
    return m.cast(low + m.cast(bits % count, "int64"), x.dtype)


@_random(
    dtypes=_WHOLE,
    reference=references.randint,
    sample={"low": [-5, 6, -(2**31)], "high": [7, 2**31], "shape": _SHAPES["shape"]},
)
def randint(ops: Any, low: int, high: int, shape: Ints, dtype: str | None) -> Array:
    """Draws integers uniformly from [low, high)."""
    limits = np.iinfo(dtype or "int64")
    if not limits.min <= low < high <= limits.max + 1 or high - low == 2**64:
        raise ValueError(f"low must be less than high, and both must fit {limits.dtype}")
    return _whole(_blank(shape, limits.dtype), new_seed(), low, high - low, high - low > 2**32)


@reduction
def _are_probabilities(x: Value) -> Value:
    return m.all((x >= 0) & (x <= 1))


@_seeded
def _bernoulli(x: Value, seed: Value) -> Value:
    return m.where((x >= 0) & (x <= 1), m.cast(m.uniform(seed) < x, x.dtype), m.nan)


@_random(reference=references.bernoulli, sample={"x": (0, 1)}, tolerance=0)
def bernoulli(ops: Any, x: Array) -> Array:
    """Draws 1 with probability x, and otherwise 0."""
    opgen.require(_are_probabilities(x), "x must hold probabilities, from 0 to 1")
    return _bernoulli(x, new_seed())


@elementwise(dtypes={"given": _WHOLE, "drawn": "int64"})
def _chosen_seed(given: Value, drawn: Value) -> Value:
    return m.cast(m.where(given == 0, drawn, given), "int64")


@_seeded
def _dropout(x: Value, seed: Value, p: float, scale: float) -> Value:
    # float32 draws take half as long as float64 ones, and give every dtype the same mask.
    is_kept = m.cast(m.uniform(seed), "float32") >= p
    return m.where(is_kept, x * scale, 0), m.cast(is_kept, "uint8")


@elementwise(dtypes={"x": FLOATS, "mask": "uint8"})
def _kept(x: Value, scale: float, mask: Value = None) -> Value:
    return x * scale if mask is None else m.where(mask != 0, x * scale, 0)


def _dropout_scale(p: float, is_test: bool, mode: str) -> float:
    if not 0 <= p <= 1:
        raise ValueError("p must be a probability, from 0 to 1")
    if mode == "upscale_in_train":
        return 1 if is_test or p == 1 else 1 / (1 - p)
    return 1 - p if is_test else 1


@_random(
    dtypes={"x": FLOATS, "seed_tensor": _WHOLE},
    choices={"mode": _MODES},
    reference=references.dropout,
    sample={"p": [0.25, 0.9, 0, 1], "seed": [12, 0], "seed_tensor": references.to_seed},
    tolerance=2,
)
def dropout(
    ops: Any,
    x: Array,
    seed_tensor: Array,
    p: float,
    is_test: bool,
    mode: str,
    seed: int,
    fix_seed: bool,
) -> Array:
    """Sets each element to 0 with probability p, unless is_test.

    The mode "upscale_in_train" divides the others by 1 - p. The other modes multiply x by 1 - p if
    is_test. The seed is seed_tensor if that is given, or else seed if fix_seed.
    """
    scale = _dropout_scale(p, is_test, mode)
    if seed_tensor is not None and seed_tensor.size != 1:
        raise ValueError("seed_tensor must hold one element")
    if is_test:
        return _kept(x, scale), ops.ones_like(x, "uint8")
    if seed_tensor is not None:
        return _dropout(x, _chosen_seed(seed_tensor.reshape(()), new_seed()), p, scale)
    return _dropout(x, _seed(seed if fix_seed else 0), p, scale)


@composite(traced=True, dtypes={"out_grad": FLOATS, "mask": "uint8"}, choices={"mode": _MODES})
def dropout_grad(
    ops: Any, mask: Array, out_grad: Array, p: float, is_test: bool, mode: str
) -> Array:
    """Computes the gradient of dropout from its mask."""
    if mask.shape != out_grad.shape:
        raise ValueError("mask must have the shape of out_grad")
    return _kept(out_grad, _dropout_scale(p, is_test, mode), None if is_test else mask)


@_seeded
def _rrelu(x: Value, lower: float, upper: float, seed: Value = None) -> Value:
    slope = (lower + upper) / 2 if seed is None else lower + (upper - lower) * m.uniform(seed)
    return m.where(x < 0, x * slope, x), m.cast(m.where(x < 0, slope, 1), x.dtype)


@_random(reference=references.rrelu, sample={"lower": [0.125, 0.25], "upper": [0.25, 1.0]})
def rrelu(ops: Any, x: Array, lower: float, upper: float, is_test: bool) -> Array:
    """Multiplies each negative x by a slope drawn from lower to upper, or if is_test the mean."""
    if not 0 <= lower <= upper <= 1:
        raise ValueError("lower and upper must lie from 0 to 1, in that order")
    return _rrelu(x, lower, upper, None if is_test else new_seed())


@composite(traced=True)
def rrelu_grad(ops: Any, x: Array, noise: Array, out_grad: Array) -> Array:
    """Computes the gradient of rrelu from the slopes that it used."""
    if not x.shape == noise.shape == out_grad.shape:
        raise ValueError("noise and out_grad must have the shape of x")
    return noise * out_grad


@rowwise(axes="axis", dtypes=_SEEDED, scalars="seed")
def _gumbel_softmax(x: Value, seed: Value, temperature: float, hard: bool, axis: int) -> Value:
    # A draw of 0 would give -inf, and a row of one such element would be NaN.
    score = x - m.log(-m.log(m.maximum(m.uniform(seed), 2.0**-54)))
    top = m.stop_gradient(m.max(score))
    if hard:
        first = m.min(m.where((score == top) | m.isnan(score), m.index(), m.size()))
        return m.cast(m.index() == first, x.dtype)
    weight = m.exp((score - top) * (1 / temperature))
    return weight * (1 / m.sum(weight))


# The backward entry lacks the temperature, so it is the true derivative only at 1.
@composite(
    traced=True, reference=references.gumbel_softmax, sample={"temperature": [1.0], "axis": [-1, 0]}
)
def gumbel_softmax(ops: Any, x: Array, temperature: float, hard: bool, axis: int) -> Array:
    """Takes the softmax of (x + Gumbel noise) / temperature. If hard, its largest element is 1."""
    if not temperature > 0:
        raise ValueError("temperature must be positive")
    return _gumbel_softmax(x, new_seed(), temperature, hard, axis)


@composite(traced=True)
def gumbel_softmax_grad(ops: Any, out: Array, out_grad: Array, axis: int) -> Array:
    """Computes the gradient of a softmax whose result is out, as Paddle does."""
    return ops.softmax_grad(out, out_grad, axis)

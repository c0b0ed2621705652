"""Draws inputs that are large, small, or close to either side of an op's thresholds."""

import math
from collections.abc import Sequence

import numpy as np

from opgen.language import dtypes
from opgen.language.meta import Shape
from opgen.testing.verify.numbers import Array, Domain, convert, limits, ordinary, widen

# In this range exp overflows in every dtype, while a product of a few factors stays finite.
SMALLEST, LARGEST = 1e-4, 1e4
# Rows are drawn up to each of these magnitudes. At 300, exp overflows float32 but not float64.
_ROW_REACHES = (0.03, 30.0, 300.0)
_MOST_ROW_REACHES = 8


def row_reaches(thresholds: Sequence[float]) -> list[float]:
    """Returns the magnitudes to draw rows at, so that a row's totals also cross each threshold."""
    beyond = (3 * size for size in reversed(thresholds) if not 0.01 <= size <= 100)
    return [*_ROW_REACHES, *beyond][:_MOST_ROW_REACHES]


def elements(
    rng: np.random.Generator,
    shape: Shape,
    dtype: str,
    domain: Domain | None,
    thresholds: Sequence[float],
) -> Array:
    """Returns an array in which each element has a magnitude of its own."""
    ends = (abs(end) for end in domain or () if SMALLEST <= abs(end) <= LARGEST)
    # Many functions have a pole at 1, or their domain ends there.
    edges = sorted({1.0, *thresholds, *ends})

    def part() -> Array:
        sizes = np.exp(rng.uniform(math.log(SMALLEST), math.log(LARGEST), shape))
        sizes = np.where(rng.random(shape) < 0.5, sizes, _beside(rng, shape, edges))
        return sizes * _signs(rng, shape, domain)

    values = part() + 1j * part() if dtypes.kind(dtype) == "c" else part()
    return _admitted(rng, values, dtype, domain, share=0.8)


def rows(
    rng: np.random.Generator,
    shape: Shape,
    row_axes: Sequence[int],
    dtype: str,
    domain: Domain | None,
    thresholds: Sequence[float],
    reach: float,
) -> Array:
    """Returns an array in which each row has a magnitude of its own, of at most `reach`.

    Some rows are scaled to that magnitude, and others are ordinary values shifted by it.
    """
    per_row = tuple(1 if axis in row_axes else size for axis, size in enumerate(shape))
    size = reach * 10 ** -rng.exponential(0.4, per_row)
    is_shifted = (rng.random(per_row) < 0.3) & (size > 1)
    edges = [edge for edge in thresholds if edge <= reach]

    def part() -> Array:
        unit = rng.random(shape) * _signs(rng, shape, domain)
        values = np.where(is_shifted, size * _signs(rng, per_row, domain) + unit, size * unit)
        beside = _beside(rng, shape, edges or [reach]) * _signs(rng, shape, domain)
        return np.where((rng.random(shape) < 0.2) & (rng.random(per_row) < 0.4), beside, values)

    values = part() + 1j * part() if dtypes.kind(dtype) == "c" else part()
    return _admitted(rng, values, dtype, domain, share=1)


def _beside(rng: np.random.Generator, shape: Shape, edges: Sequence[float]) -> Array:
    """Returns magnitudes that differ from one of `edges` by between a thousandth and half of it."""
    distance = rng.choice([-1, 1], shape) * 2 ** rng.uniform(-10, -1, shape)
    return np.asarray(rng.choice(edges, shape) * (1 + distance))


def _signs(rng: np.random.Generator, shape: Shape, domain: Domain | None) -> Array:
    low, high = domain or (-1, 1)
    return np.asarray(rng.choice([1] if low >= 0 else [-1] if high <= 0 else [-1, 1], shape))


def _admitted(
    rng: np.random.Generator, values: Array, dtype: str, domain: Domain | None, share: float
) -> Array:
    """Keeps a share of the values that fit the dtype and domain, and makes the rest ordinary."""
    values = np.asarray(values)
    usual = ordinary(rng, values.shape, dtype, domain)
    if dtypes.kind(dtype) == "b":
        return usual
    values = np.rint(values) if dtypes.kind(dtype) == "i" else widen(convert(values, dtype))
    low, high = domain or (-math.inf, math.inf)
    low, high = max(low, float(limits(dtype).min)), min(high, float(limits(dtype).max))
    is_kept = rng.random(values.shape) < share
    for part in (values.real, values.imag) if dtypes.kind(dtype) == "c" else (values,):
        is_kept = is_kept & (low < part) & (part < high)
    return np.where(is_kept, convert(np.where(is_kept, values, 0), dtype), usual)

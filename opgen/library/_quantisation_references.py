"""NumPy references for the ops that simulate quantisation."""

import numpy as np

from opgen.library._pointwise_references import Array, precise


def _quantized(x: Array, bit_length: int, quant_axis: int | None) -> tuple[Array, Array]:
    """Returns the levels and the scale. A level is masked if rounding errors could change it."""
    axes = None if quant_axis is None else tuple(np.delete(np.arange(x.ndim), quant_axis))
    scale = np.max(np.abs(x), axes, keepdims=True, initial=0)
    exact = np.where(scale <= 1e-30, 0, precise(x) / scale * (2 ** (bit_length - 1) - 1))
    is_near_tie = np.abs(exact % 1 - 0.5) <= 4e-7 * np.abs(exact)
    return np.ma.array(np.floor(exact + 0.5), mask=is_near_tie), scale


def levels(
    x: Array, bit_length: int, round_type: int, quant_axis: int | None = None, is_test: bool = False
) -> tuple[Array, Array]:
    level, scale = _quantized(x, bit_length, quant_axis)
    return level, np.ravel(scale)


def restored(
    x: Array, bit_length: int, round_type: int, quant_axis: int | None = None
) -> tuple[Array, Array]:
    level, scale = _quantized(x, bit_length, quant_axis)
    values = level.data * scale / (2 ** (bit_length - 1) - 1)
    return np.ma.array(values, mask=level.mask), np.ravel(scale)


def dequantized(x: Array, scale: Array, max_range: float) -> Array:
    return precise(x) * scale.item() / max_range

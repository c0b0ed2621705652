"""Ops that simulate symmetric quantisation. The levels are whole numbers, stored as floats."""

from functools import partial

from opgen import FLOATS, Meta, elementwise, rowwise
from opgen import math as m
from opgen.library import _quantisation_references as references
from opgen.library._pointwise import Value, like

# As in Paddle, a smaller scale counts as 0, since the top level divided by it could overflow.
_SMALLEST_SCALE = 1e-30
_SAMPLE = {"bit_length": [8, 4, 16, 2]}


def _within_channel(x: Meta, quant_axis: int) -> list[int]:
    return [axis for axis in range(x.ndim) if axis != quant_axis % x.ndim]


_quantizer = partial(rowwise, dtypes=FLOATS, per_row="out_scale", choices={"round_type": (0, 1)})
_per_tensor = partial(_quantizer, axes=(), sample=_SAMPLE)
_per_channel = partial(_quantizer, axes=_within_channel, sample=_SAMPLE | {"quant_axis": [0, 1]})


def _top_level(bit_length: Value, scale: Value) -> Value:
    return like((1 << bit_length - 1) - 1, scale)


@_per_tensor(reference=references.levels, tolerance=0.25)
def fake_quantize_abs_max(x: Value, bit_length: Value, round_type: int) -> tuple[Value, Value]:
    """Rounds x / scale * (2 ** (bit_length - 1) - 1), where scale is the largest abs(x).

    Ties go to the even level if round_type is 0, and away from zero if it is 1.
    """
    scale = m.maximum(m.max(abs(x)), 0)
    # This order of the products is Paddle's, so values near a tie go to the same level.
    level = x * m.where(scale <= _SMALLEST_SCALE, 0, _top_level(bit_length, scale) * (1 / scale))
    whole = m.trunc(level)
    return whole + m.trunc(2 * (level - whole)) if round_type else m.rint(level), scale


@_per_tensor(reference=references.restored, tolerance=2)
def fake_quantize_dequantize_abs_max(
    x: Value, bit_length: Value, round_type: int
) -> tuple[Value, Value]:
    """Quantises x as fake_quantize_abs_max does, and scales it back. The gradient is out_grad."""
    fixed = m.stop_gradient(x)
    level, scale = fake_quantize_abs_max(fixed, bit_length, round_type)
    return level / m.maximum(_top_level(bit_length, scale), 1) * scale + (x - fixed), scale


@elementwise
def fake_quantize_dequantize_abs_max_grad(
    out_grad: Value, bit_length: Value, round_type: int
) -> Value:
    """Passes out_grad straight through."""
    return out_grad


@_per_channel(reference=references.levels, tolerance=0.25)
def fake_channel_wise_quantize_abs_max(
    x: Value, bit_length: Value, round_type: int, quant_axis: int, is_test: bool
) -> tuple[Value, Value]:
    """Does what fake_quantize_abs_max does, with a scale for each position along quant_axis."""
    return fake_quantize_abs_max(x, bit_length, round_type)


@_per_channel(reference=references.restored, tolerance=2)
def fake_channel_wise_quantize_dequantize_abs_max(
    x: Value, bit_length: Value, round_type: int, quant_axis: int
) -> tuple[Value, Value]:
    """Quantises x with a scale for each position along quant_axis, and scales it back."""
    return fake_quantize_dequantize_abs_max(x, bit_length, round_type)


@elementwise
def fake_channel_wise_quantize_dequantize_abs_max_grad(
    out_grad: Value, bit_length: Value, round_type: int, quant_axis: int
) -> Value:
    """Passes out_grad straight through."""
    return out_grad


@elementwise(
    dtypes=FLOATS,
    scalars="scale",
    reference=references.dequantized,
    sample={"max_range": [127.0, 7.0]},
    tolerance=2,
)
def fake_dequantize_max_abs(x: Value, scale: Value, max_range: Value) -> Value:
    """x * scale / max_range, where scale has one element."""
    return x * (scale / max_range)

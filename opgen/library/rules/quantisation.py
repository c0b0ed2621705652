"""Infer-meta functions of the ops that simulate quantisation."""

from opgen.language.meta import Meta
from opgen.language.views import normalize_axis


def FakeQuantizeAbsMaxInferMeta(x: Meta, bit_length: int, round_type: int) -> tuple[Meta, Meta]:
    """Returns x, and one scale of its dtype."""
    if not 1 <= bit_length <= 16:
        raise ValueError(f"bit_length is {bit_length}, and must be from 1 to 16")
    return x, x.with_shape((1,))


def FakeChannelWiseQuantizeDequantizeAbsMaxInferMeta(
    x: Meta, bit_length: int, round_type: int, quant_axis: int
) -> tuple[Meta, Meta]:
    """Returns x, and a scale of its dtype for each position along quant_axis."""
    if x.ndim < 2:
        raise ValueError("x must have an axis besides quant_axis")
    out, scale = FakeQuantizeAbsMaxInferMeta(x, bit_length, round_type)
    return out, scale.with_shape([x.shape[normalize_axis(quant_axis, x.ndim, "quant_axis")]])


def FakeChannelWiseQuantizeAbsMaxInferMeta(
    x: Meta, bit_length: int, round_type: int, quant_axis: int, is_test: bool
) -> tuple[Meta, Meta]:
    """Returns the same as FakeChannelWiseQuantizeDequantizeAbsMaxInferMeta."""
    return FakeChannelWiseQuantizeDequantizeAbsMaxInferMeta(x, bit_length, round_type, quant_axis)


def FakeDequantizeMaxAbsInferMeta(x: Meta, scale: Meta, max_range: float) -> Meta:
    """Returns the shape and dtype of x."""
    return x

"""Infer-meta functions of softmax, of the norms and of cross-entropy."""

from opgen.language import dtypes
from opgen.language.meta import Meta, may_be_equal, normalize_axes
from opgen.library.rules.reductions import ReduceInferMeta

Maybe = Meta | None


def UnchangedInferMetaCheckAxis(x: Meta, axis: int) -> Meta:
    """Returns the shape and dtype of x, which must have this axis."""
    normalize_axes(axis, x.ndim)
    return x


def SoftmaxInferMeta(x: Meta, axis: int) -> Meta:
    """Returns the same as UnchangedInferMetaCheckAxis."""
    return UnchangedInferMetaCheckAxis(x, axis)


def LayerNormInferMeta(
    x: Meta, scale: Maybe, bias: Maybe, epsilon: float, begin_norm_axis: int
) -> tuple[Meta, Meta, Meta]:
    """Returns one output like x, then a mean and a variance per row, in at least float32."""
    statistic = _statistic(x, begin_norm_axis)
    return x, statistic, statistic


def LayerNormGradInferMeta(x: Meta, scale: Maybe, bias: Maybe) -> tuple[Meta, Maybe, Maybe]:
    """Returns one output like each of the three tensors."""
    return x, scale, bias


def RmsNormInferMeta(
    x: Meta,
    bias: Maybe,
    residual: Maybe,
    norm_weight: Meta,
    norm_bias: Maybe,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    quant_round_type: int,
    quant_max_bound: float,
    quant_min_bound: float,
) -> tuple[Meta, Maybe, Meta]:
    """Returns one output like x, another if there is a residual, and a value per row."""
    if residual is not None and not may_be_equal(residual.shape, x.shape):
        raise ValueError(f"residual must have the shape of x, {x.shape}")
    return x, None if residual is None else x, _statistic(x, begin_norm_axis)


def RmsNormGradInferMeta(x: Meta, norm_weight: Meta, norm_bias: Maybe) -> tuple[Meta, Meta, Maybe]:
    """Returns one output like each of the three tensors."""
    return x, norm_weight, norm_bias


def CrossEntropyWithSoftmaxInferMeta(
    input: Meta,
    label: Meta,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> tuple[Meta, Meta]:
    """Returns one output like the input, and a loss that has size 1 along the axis."""
    loss = ReduceInferMeta(input, axis, keepdim=True)
    shape = input.shape if soft_label else loss.shape
    kind, kinds = ("f", "floats") if soft_label else ("i", "integers")
    if dtypes.kind(label.dtype_name) != kind:
        raise TypeError(f"with soft_label={soft_label}, label must hold {kinds}")
    if not may_be_equal(label.shape, shape):
        raise ValueError(f"with soft_label={soft_label}, label must have shape {shape}")
    return input, loss


def CrossEntropyWithSoftmaxGradInferMeta(
    label: Meta,
    softmax: Meta,
    loss_grad: Meta,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> Meta:
    """Returns the shape and dtype of softmax."""
    modes = soft_label, use_softmax, numeric_stable_mode
    return CrossEntropyWithSoftmaxInferMeta(softmax, label, *modes, ignore_index, axis)[0]


def _statistic(x: Meta, begin_norm_axis: int) -> Meta:
    bound = max(x.ndim, 1)
    if not -bound <= begin_norm_axis < bound:
        raise ValueError(f"begin_norm_axis must be in the range {-bound} to {bound - 1}")
    return Meta(x.shape[:begin_norm_axis], dtypes.computed_as(x.dtype_name))

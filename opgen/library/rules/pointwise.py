"""Infer-meta functions of pointwise ops and of gradients."""

from opgen.language import dtypes
from opgen.language.meta import UNKNOWN, Meta, broadcast, may_be_equal

Maybe = Meta | None


def UnchangedInferMeta(x: Maybe) -> Maybe:
    """Returns the shape and dtype of x."""
    return x


def UnchangedMultiInferMeta(x: list[Meta] | None) -> list[Meta] | None:
    """Returns the shape and dtype of each tensor in a list."""
    return x


def ElementwiseInferMeta(*tensors: Maybe) -> Meta:
    """Returns the broadcast shape and the promoted dtype of the tensors that are present."""
    present = [tensor for tensor in tensors if tensor is not None]
    if not present:
        raise TypeError("at least one tensor must be given")
    shape = broadcast(*(tensor.shape for tensor in present))
    return Meta(shape, dtypes.promote(*(tensor.dtype_name for tensor in present)))


def RealAndImagInferMeta(x: Meta) -> Meta:
    """Returns the shape of x, and the dtype of its real part."""
    return x.with_dtype(dtypes.REAL_PART.get(x.dtype_name, x.dtype_name))


def RealAndImagGradInferMeta(out_grad: Meta) -> Meta:
    """Returns the shape of out_grad, and the complex dtype whose parts can hold it."""
    return out_grad.with_dtype(dtypes.promote(out_grad.dtype_name, "complex"))


def ComplexInferMeta(x: Meta, y: Meta) -> Meta:
    """Returns the broadcast shape, and the complex dtype whose parts can hold x and y."""
    return RealAndImagGradInferMeta(ElementwiseInferMeta(x, y))


def ComplexGradInferMeta(x: Meta, y: Meta, dout: Meta) -> tuple[Meta, Meta]:
    """Returns one output like x, and one like y."""
    return x, y


def CastInferMeta(x: Meta, out_dtype: str | None) -> Meta:
    """Returns the shape of x, in the given dtype."""
    if out_dtype is None:
        raise TypeError(f"dtype must be one of {dtypes.ALL}")
    return x.with_dtype(out_dtype)


def IncrementInferMeta(x: Meta, value: float) -> Meta:
    """Returns the shape and dtype of x, which must hold one element."""
    if any(size not in (1, UNKNOWN) for size in x.shape):
        raise ValueError(f"x must hold one element, and has shape {x.shape}")
    return x


def IsfiniteInferMeta(x: Meta) -> Meta:
    """Returns bools in the shape of x."""
    return x.with_dtype("bool")


def LogicalNotInferMeta(x: Meta) -> Meta:
    """Returns bools in the shape of x."""
    return x.with_dtype("bool")


def CompareInferMeta(x: Meta, y: Meta) -> Meta:
    """Returns bools in the broadcast shape."""
    return Meta(broadcast(x.shape, y.shape), "bool")


def ValueCompareInferMeta(x: Meta, y: Meta) -> Meta:
    """Returns bools in the broadcast shape."""
    return CompareInferMeta(x, y)


def LogicalBinaryInferMeta(x: Meta, y: Meta) -> Meta:
    """Returns bools in the broadcast shape."""
    return CompareInferMeta(x, y)


def BitwiseShiftInferMeta(x: Meta, y: Meta, is_arithmetic: bool) -> Meta:
    """Returns the broadcast shape and the promoted dtype."""
    return ElementwiseInferMeta(x, y)


def Atan2InferMeta(x: Meta, y: Meta) -> Meta:
    """Returns the broadcast shape and the promoted dtype, which is float64 for integers."""
    out = ElementwiseInferMeta(x, y)
    return out.with_dtype(dtypes.promote(out.dtype_name, "float"))


def LerpInferMeta(x: Meta, y: Meta, weight: Meta) -> Meta:
    """Returns the broadcast shape and the promoted dtype of all three."""
    return ElementwiseInferMeta(x, y, weight)


def WhereInferMeta(condition: Meta, x: Meta, y: Meta) -> Meta:
    """Returns the broadcast shape of all three, and the promoted dtype of x and y."""
    return ElementwiseInferMeta(condition.with_dtype("bool"), x, y)


def _alike(**tensors: Maybe) -> Meta:
    """Returns what is known of the shape that the tensors must share, and their promoted dtype."""
    (first, out), *others = ((name, meta) for name, meta in tensors.items() if meta is not None)
    for name, meta in others:
        if not may_be_equal(out.shape, meta.shape):
            raise ValueError(f"{name} must have the shape of {first}, {out.shape}")
        shape = (b if a == UNKNOWN else a for a, b in zip(out.shape, meta.shape, strict=True))
        out = Meta(shape, dtypes.promote(out.dtype_name, meta.dtype_name))
    return out


def AddNInferMeta(x: list[Meta]) -> Meta:
    """Returns the shape that the tensors in a list must share, and their promoted dtype."""
    return _alike(**{f"inputs[{number}]": meta for number, meta in enumerate(x)})


def BCELossInferMeta(input: Meta, label: Meta) -> Meta:
    """Returns the shape that both tensors must share, and their promoted dtype."""
    return _alike(input=input, label=label)


def HingeLossInferMeta(logits: Meta, labels: Meta) -> Meta:
    """Returns the shape that both tensors must share, and their promoted dtype."""
    return _alike(logits=logits, labels=labels)


def HuberLossInferMeta(input: Meta, label: Meta, delta: float) -> tuple[Meta, Meta]:
    """Returns a loss and a residual like both inputs, since the gradient sees only the residual."""
    if input.dtype_name != label.dtype_name:
        raise TypeError(f"label must have the dtype of input, {input.dtype_name}")
    out = _alike(input=input, label=label)
    return out, out


def LogLossInferMeta(input: Meta, label: Meta, epsilon: float) -> Meta:
    """Returns the shape that both tensors must share, and their promoted dtype."""
    return _alike(input=input, label=label)


def SigmoidCrossEntropyWithLogitsInferMeta(
    x: Meta, label: Meta, pos_weight: Maybe, normalize: bool, ignore_index: int
) -> Meta:
    """Returns the shape that the tensors must share, and their promoted dtype."""
    return _alike(x=x, label=label, pos_weight=pos_weight)


def SwiGLUInferMeta(x: Meta, y: Maybe) -> Meta:
    """Returns the shape that x and y must share, or without y, x's with its last axis halved."""
    if y is not None:
        return _alike(x=x, y=y)
    if not x.shape or (x.shape[-1] != UNKNOWN and x.shape[-1] % 2):
        raise ValueError("without y, x must have a last axis of even size")
    return x.with_shape((*x.shape[:-1], UNKNOWN if x.shape[-1] == UNKNOWN else x.shape[-1] // 2))


def SwiGLUGradInferMeta(x: Meta, y: Maybe) -> tuple[Meta, Maybe]:
    """Returns one output like x, and one like y."""
    return x, y


def GeneralGradInferMeta(*tensors: Maybe) -> tuple[Maybe, ...]:
    """Returns one output like each tensor, however many there are. Paddle lacks this rule."""
    return tensors


def GeneralUnaryGradInferMeta(x: Maybe) -> Maybe:
    """Returns one output like x."""
    return x


def GeneralBinaryGradInferMeta(x: Maybe, y: Maybe) -> tuple[Maybe, Maybe]:
    """Returns one output like each of two tensors."""
    return x, y


def GeneralTernaryGradInferMeta(x: Maybe, y: Maybe, z: Maybe) -> tuple[Maybe, Maybe, Maybe]:
    """Returns one output like each of three tensors."""
    return x, y, z


def GeneralQuaternaryGradInferMeta(
    x: Maybe, y: Maybe, z: Maybe, k: Maybe
) -> tuple[Maybe, Maybe, Maybe, Maybe]:
    """Returns one output like each of four tensors."""
    return x, y, z, k


def GeneralQuinaryGradInferMeta(
    x: Maybe, y: Maybe, z: Maybe, k: Maybe, n: Maybe
) -> tuple[Maybe, Maybe, Maybe, Maybe, Maybe]:
    """Returns one output like each of five tensors."""
    return x, y, z, k, n


def SetValueGradInferMeta(out_grad: Meta, values: Meta) -> tuple[Meta, Meta]:
    """Returns the shapes and dtypes of the tensor that was set, and of the values."""
    return out_grad, values

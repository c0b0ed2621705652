"""Infer-meta functions of pointwise ops and of gradients."""

from opgen.language import dtypes
from opgen.language.meta import UNKNOWN, Meta, broadcast, may_be_equal

__all__ = [
    "AddNInferMeta",
    "Atan2InferMeta",
    "BCELossInferMeta",
    "BitwiseShiftInferMeta",
    "CastInferMeta",
    "CompareInferMeta",
    "ComplexGradInferMeta",
    "ComplexInferMeta",
    "ElementwiseInferMeta",
    "GeneralBinaryGradInferMeta",
    "GeneralGradInferMeta",
    "GeneralQuaternaryGradInferMeta",
    "GeneralQuinaryGradInferMeta",
    "GeneralTernaryGradInferMeta",
    "GeneralUnaryGradInferMeta",
    "HingeLossInferMeta",
    "HuberLossInferMeta",
    "IncrementInferMeta",
    "IsfiniteInferMeta",
    "LerpInferMeta",
    "LogLossInferMeta",
    "LogicalBinaryInferMeta",
    "LogicalNotInferMeta",
    "RealAndImagGradInferMeta",
    "RealAndImagInferMeta",
    "SigmoidCrossEntropyWithLogitsInferMeta",
    "SwiGLUGradInferMeta",
    "SwiGLUInferMeta",
    "UnchangedInferMeta",
    "UnchangedMultiInferMeta",
    "ValueCompareInferMeta",
    "WhereInferMeta",
]

Maybe = Meta | None


def UnchangedInferMeta(x: Maybe) -> Maybe:
    """The shape and dtype of x."""
    return x


def UnchangedMultiInferMeta(x: list[Meta] | None) -> list[Meta] | None:
    """The shape and dtype of each tensor in a list."""
    return x


def ElementwiseInferMeta(*tensors: Maybe) -> Meta:
    """The broadcast shape and the promoted dtype of the tensors that are present."""
    present = [tensor for tensor in tensors if tensor is not None]
    if not present:
        raise TypeError("at least one tensor must be given")
    shape = broadcast(*(tensor.shape for tensor in present))
    return Meta(shape, dtypes.promote(*(tensor.dtype_name for tensor in present)))


def RealAndImagInferMeta(x: Meta) -> Meta:
    """The shape of x, and the dtype of its real part."""
    return x.with_dtype(dtypes.REAL_PART.get(x.dtype_name, x.dtype_name))


def RealAndImagGradInferMeta(out_grad: Meta) -> Meta:
    """The shape of out_grad, and the complex dtype whose parts can hold it."""
    return out_grad.with_dtype(dtypes.promote(out_grad.dtype_name, "complex"))


def ComplexInferMeta(x: Meta, y: Meta) -> Meta:
    """The broadcast shape, and the complex dtype whose parts can hold x and y."""
    return RealAndImagGradInferMeta(ElementwiseInferMeta(x, y))


def ComplexGradInferMeta(x: Meta, y: Meta, dout: Meta) -> tuple[Meta, Meta]:
    """One output like each part."""
    return x, y


def CastInferMeta(x: Meta, out_dtype: str | None) -> Meta:
    """The shape of x, in the given dtype."""
    if out_dtype is None:
        raise TypeError(f"dtype must be one of {dtypes.ALL}")
    return x.with_dtype(out_dtype)


def IncrementInferMeta(x: Meta, value: float) -> Meta:
    """Like x, which must hold one element."""
    if any(size not in (1, UNKNOWN) for size in x.shape):
        raise ValueError(f"x must hold one element, and has shape {x.shape}")
    return x


def IsfiniteInferMeta(x: Meta) -> Meta:
    """Bools in the shape of x."""
    return x.with_dtype("bool")


def LogicalNotInferMeta(x: Meta) -> Meta:
    """Bools in the shape of x."""
    return x.with_dtype("bool")


def CompareInferMeta(x: Meta, y: Meta) -> Meta:
    """Bools in the broadcast shape."""
    return Meta(broadcast(x.shape, y.shape), "bool")


def ValueCompareInferMeta(x: Meta, y: Meta) -> Meta:
    """Bools in the broadcast shape."""
    return CompareInferMeta(x, y)


def LogicalBinaryInferMeta(x: Meta, y: Meta) -> Meta:
    """Bools in the broadcast shape."""
    return CompareInferMeta(x, y)


def BitwiseShiftInferMeta(x: Meta, y: Meta, is_arithmetic: bool) -> Meta:
    """The broadcast shape and the promoted dtype."""
    return ElementwiseInferMeta(x, y)


def Atan2InferMeta(x: Meta, y: Meta) -> Meta:
    """The broadcast shape and the promoted dtype, which is float64 for integers."""
    out = ElementwiseInferMeta(x, y)
    return out.with_dtype(dtypes.promote(out.dtype_name, "float"))


def LerpInferMeta(x: Meta, y: Meta, weight: Meta) -> Meta:
    """The broadcast shape and the promoted dtype of all three."""
    return ElementwiseInferMeta(x, y, weight)


def WhereInferMeta(condition: Meta, x: Meta, y: Meta) -> Meta:
    """The broadcast shape of all three, and the promoted dtype of x and y."""
    return ElementwiseInferMeta(condition.with_dtype("bool"), x, y)


def _alike(**tensors: Maybe) -> Meta:
    """All that is known of the one shape that the tensors share, and their promoted dtype."""
    (first, out), *others = ((name, meta) for name, meta in tensors.items() if meta is not None)
    for name, meta in others:
        if not may_be_equal(out.shape, meta.shape):
            raise ValueError(f"{name} must have the shape of {first}, {out.shape}")
        shape = (b if a == UNKNOWN else a for a, b in zip(out.shape, meta.shape, strict=True))
        out = Meta(shape, dtypes.promote(out.dtype_name, meta.dtype_name))
    return out


def AddNInferMeta(x: list[Meta]) -> Meta:
    """The one shape of the tensors in a list, and their promoted dtype."""
    return _alike(**{f"inputs[{number}]": meta for number, meta in enumerate(x)})


def BCELossInferMeta(input: Meta, label: Meta) -> Meta:
    """The one shape of both tensors, and their promoted dtype."""
    return _alike(input=input, label=label)


def HingeLossInferMeta(logits: Meta, labels: Meta) -> Meta:
    """The one shape of both tensors, and their promoted dtype."""
    return _alike(logits=logits, labels=labels)


def HuberLossInferMeta(input: Meta, label: Meta, delta: float) -> tuple[Meta, Meta]:
    """A loss and a residual like both tensors, as the residual alone describes their gradients."""
    if input.dtype_name != label.dtype_name:
        raise TypeError(f"label must have the dtype of input, {input.dtype_name}")
    out = _alike(input=input, label=label)
    return out, out


def LogLossInferMeta(input: Meta, label: Meta, epsilon: float) -> Meta:
    """The one shape of both tensors, and their promoted dtype."""
    return _alike(input=input, label=label)


def SigmoidCrossEntropyWithLogitsInferMeta(
    x: Meta, label: Meta, pos_weight: Maybe, normalize: bool, ignore_index: int
) -> Meta:
    """The one shape of the tensors, and their promoted dtype."""
    return _alike(x=x, label=label, pos_weight=pos_weight)


def SwiGLUInferMeta(x: Meta, y: Maybe) -> Meta:
    """The one shape of x and y. Without y, that of x with half of its last axis."""
    if y is not None:
        return _alike(x=x, y=y)
    if not x.shape or (x.shape[-1] != UNKNOWN and x.shape[-1] % 2):
        raise ValueError("without y, x must have a last axis of even size")
    return x.with_shape((*x.shape[:-1], UNKNOWN if x.shape[-1] == UNKNOWN else x.shape[-1] // 2))


def SwiGLUGradInferMeta(x: Meta, y: Maybe) -> tuple[Meta, Maybe]:
    """One output like each of x and y."""
    return x, y


def GeneralGradInferMeta(*tensors: Maybe) -> tuple[Maybe, ...]:
    """One output like each tensor, however many there are. Paddle lacks this one."""
    return tensors


def GeneralUnaryGradInferMeta(x: Maybe) -> Maybe:
    """One output like x."""
    return x


def GeneralBinaryGradInferMeta(x: Maybe, y: Maybe) -> tuple[Maybe, Maybe]:
    """One output like each of two tensors."""
    return x, y


def GeneralTernaryGradInferMeta(x: Maybe, y: Maybe, z: Maybe) -> tuple[Maybe, Maybe, Maybe]:
    """One output like each of three tensors."""
    return x, y, z


def GeneralQuaternaryGradInferMeta(
    x: Maybe, y: Maybe, z: Maybe, k: Maybe
) -> tuple[Maybe, Maybe, Maybe, Maybe]:
    """One output like each of four tensors."""
    return x, y, z, k


def GeneralQuinaryGradInferMeta(
    x: Maybe, y: Maybe, z: Maybe, k: Maybe, n: Maybe
) -> tuple[Maybe, Maybe, Maybe, Maybe, Maybe]:
    """One output like each of five tensors."""
    return x, y, z, k, n

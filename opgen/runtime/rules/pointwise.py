"""Infer-meta functions of pointwise ops and of gradients."""

from opgen.runtime import dtypes
from opgen.runtime.meta import Meta, broadcast

__all__ = [
    "ElementwiseInferMeta",
    "GeneralBinaryGradInferMeta",
    "GeneralGradInferMeta",
    "GeneralQuaternaryGradInferMeta",
    "GeneralQuinaryGradInferMeta",
    "GeneralTernaryGradInferMeta",
    "GeneralUnaryGradInferMeta",
    "RealAndImagInferMeta",
    "UnchangedInferMeta",
    "UnchangedMultiInferMeta",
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

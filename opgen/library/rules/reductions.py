"""Infer-meta functions of reductions. An empty list of axes means all of them."""

from collections.abc import Iterable

from opgen.language import dtypes
from opgen.language.meta import Meta, count, normalize_axes

__all__ = [
    "ArgMinMaxInferMeta",
    "L1NormInferMeta",
    "LogsumexpInferMeta",
    "MeanAllInferMeta",
    "ReduceInferMeta",
    "ReduceIntArrayAxisInferMeta",
    "ReduceIntArrayAxisInferMetaBase",
    "SquaredL2NormInferMeta",
    "SumInferMeta",
    "UnchangedExceptLayoutInferMeta",
]

Axes = int | Iterable[int] | None


def ReduceInferMeta(x: Meta, axis: Axes, keepdim: bool) -> Meta:
    """x without these axes, or with them at size 1."""
    axes = normalize_axes(axis, x.ndim)
    kept = (number for number in range(x.ndim) if keepdim or number not in axes)
    return x.with_shape(1 if number in axes else x.shape[number] for number in kept)


def ReduceIntArrayAxisInferMeta(x: Meta, axis: Axes, keepdim: bool) -> Meta:
    """The same as ReduceInferMeta."""
    return ReduceInferMeta(x, axis, keepdim)


def ReduceIntArrayAxisInferMetaBase(x: Meta, axis: Axes, keepdim: bool, reduce_all: bool) -> Meta:
    """A reduction over these axes or over all, in which bools and integers give int64."""
    return SumInferMeta(x, None if reduce_all else axis, None, keepdim)


def SumInferMeta(x: Meta, axis: Axes, dtype: str | None, keepdim: bool) -> Meta:
    """A reduction to `dtype`. With none, bools and integers give int64."""
    natural = "int64" if dtypes.kind(x.dtype_name) in "bi" else x.dtype_name
    return ReduceInferMeta(x, axis, keepdim).with_dtype(dtype or natural)


def LogsumexpInferMeta(x: Meta, axis: Axes, keepdim: bool, reduce_all: bool) -> Meta:
    """A reduction over these axes or over all."""
    return ReduceInferMeta(x, None if reduce_all else axis, keepdim)


def ArgMinMaxInferMeta(
    x: Meta, axis: int, keepdims: bool, flatten: bool, dtype: str | None
) -> Meta:
    """Positions along one axis, or in the flattened tensor, as int32 or int64."""
    if not isinstance(axis, int):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    if dtype not in (None, "int32", "int64"):
        raise TypeError(f"dtype must be int32 or int64, not {dtype}")
    axes = normalize_axes(None if flatten else axis, x.ndim)
    if dtype == "int32" and (length := count([x.shape[number] for number in axes])) > 1 << 31:
        raise ValueError(f"dtype must be int64 for {length} positions")
    return ReduceInferMeta(x, axes, keepdims).with_dtype(dtype or "int64")


def MeanAllInferMeta(x: Meta) -> Meta:
    """A 0-d tensor of x's dtype."""
    return x.with_shape(())


def L1NormInferMeta(x: Meta) -> Meta:
    """A 0-d tensor of x's dtype."""
    return x.with_shape(())


def SquaredL2NormInferMeta(x: Meta) -> Meta:
    """A tensor of shape (1,) and of x's dtype."""
    return x.with_shape((1,))


def UnchangedExceptLayoutInferMeta(x: Meta) -> Meta:
    """The shape and dtype of x."""
    return x

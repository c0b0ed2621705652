"""Shape checks and small steps that the ops which call a library share."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from opgen import COMPLEX, FLOATS, Meta

Array = Any
# LAPACK and the FFT libraries have these dtypes.
PRECISE = FLOATS - {"float16", "bfloat16"} | COMPLEX
REAL_OF = {"complex64": "float32", "complex128": "float64"}
# This error is allowed for values near 1. A 16-bit result may also be rounded, once.
TOLERANCE = (64, 1.0)


def real_like(x: Meta, shape: Sequence[int]) -> Meta:
    return Meta(shape, REAL_OF.get(x.dtype_name, x.dtype_name))


def agreed(first: int, second: int, what: str) -> int:
    """Returns the size that two sizes must share. Either may be -1, for unknown."""
    if first != second and -1 not in (first, second):
        raise ValueError(f"{what} must be equal, not {first} and {second}")
    return second if first == -1 else first


def check_rank(x: Meta, rank: int, name: str) -> None:
    if x.ndim != rank:
        raise ValueError(f"{name} must have {rank} {'axis' if rank == 1 else 'axes'}, not {x.ndim}")


def matrix_shape(x: Meta, name: str = "x") -> tuple[tuple[int, ...], int, int]:
    """Returns the batch shape, the number of rows and the number of columns."""
    if x.ndim < 2:
        raise ValueError(f"{name} must be a matrix or a batch of them")
    return x.shape[:-2], x.shape[-2], x.shape[-1]


def square_shape(x: Meta, name: str = "x") -> tuple[tuple[int, ...], int]:
    """Returns the batch shape, and the size of the square matrices."""
    batch, rows, columns = matrix_shape(x, name)
    return batch, agreed(rows, columns, f"the numbers of rows and columns of {name}")


def is_complex(x: Array) -> bool:
    return _is_complex(x.dtype)


@cache
def _is_complex(dtype: Any) -> bool:
    # This serves every library's dtypes, but NumPy is slow to print one.
    return "complex" in str(dtype)


def conjugate(xp: Any, x: Array) -> Array:
    return xp.conj(x) if is_complex(x) else x


def adjoint(xp: Any, x: Array) -> Array:
    return conjugate(xp, xp.matrix_transpose(x))


def gradient_of(xp: Any, x: Array, grad: Array) -> Array:
    """Returns `grad` summed over the axes along which x was broadcast, and real if x is real."""
    extra = grad.ndim - x.ndim
    own = zip(grad.shape, (1,) * extra + tuple(x.shape), strict=True)
    if axes := tuple(axis for axis, (size, kept) in enumerate(own) if size != kept):
        grad = xp.sum(grad, axis=axes, keepdims=True)
    grad = xp.reshape(grad, x.shape) if extra else grad
    return xp.real(grad) if is_complex(grad) and not is_complex(x) else grad

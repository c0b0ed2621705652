"""Runs an op on the memory of real tensors, unseen by autograd and by PyTorch's dispatcher."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from opgen.language import dtypes
from opgen.runtime.call.arrays import LIKE, Needs, Outs, on_host
from opgen.runtime.call.keys import MANY
from opgen.runtime.call.package import BaseOp

# PyTorch cannot give NumPy these dtypes, so they cross as integers.
_BITS = {getattr(torch, name): getattr(torch, dtypes.bits_as(name)) for name in dtypes.EXTENSIONS}


def to_numpy(value: Any) -> Any:
    """Returns a NumPy view of each CPU tensor. Only a lazy conjugate or negation is copied."""
    if isinstance(value, Tensor):
        if value.dtype in _BITS:
            bits = value.detach().resolve_neg().view(_BITS[value.dtype])
            return bits.numpy().view(dtypes.numpy_dtype(dtypes.name_of(value.dtype)))
        return value.numpy(force=True)
    if type(value) not in (list, tuple):
        return value
    if len(value) >= MANY:
        # This is much quicker, and refuses any item that needs more care.
        with suppress(TypeError, RuntimeError):
            return type(value)(map(Tensor.numpy, value))
    return type(value)(map(to_numpy, value))


def from_numpy(array: NDArray[Any]) -> Any:
    # NumPy marks a dtype that another library has added with 2.
    if array.dtype.isbuiltin == 2:
        name = dtypes.name_of(array.dtype)
        return torch.from_numpy(array.view(dtypes.bits_as(name))).view(getattr(torch, name))
    return torch.from_numpy(array)


def _wrap(result: Any) -> Any:
    if isinstance(result, list):
        return list(map(_wrap, result))
    if result is None:
        return None
    # A composite may return a view with negative strides, which a tensor cannot have.
    return from_numpy(
        result if result.base is None or min(result.strides, default=0) >= 0 else result.copy()
    )


def run_on_cpu(
    op: BaseOp,
    args: tuple[Any, ...],
    outs: Outs,
    needs: Needs,
    view: Callable[[Any], Any] = to_numpy,
) -> Sequence[Any]:
    if op.takes_like and LIKE.get() is not None:
        with on_host():
            return run_on_cpu(op, args, outs, needs, view)
    arrays = tuple(map(view, args))
    if outs is None:
        return list(map(_wrap, op.run(arrays, None, needs)))
    # An argument that is overwritten keeps its view, by which the plan knows that it is the same.
    views = dict(zip(map(id, args), arrays, strict=True))
    targets = tuple([views[id(out)] if id(out) in views else view(out) for out in outs])
    results = op.run(arrays, targets, needs)
    return [
        _wrap(result) if out is None or result is None else out
        for out, result in zip(outs, results, strict=True)
    ]

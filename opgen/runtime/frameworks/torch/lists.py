"""Handles long lists of tensors with no Python code per tensor.

Reading a tensor's properties, or making a NumPy view of it, takes longer than updating a small one.
A training loop passes the same lists at each step, so both are kept for lists that come again.
"""

from collections.abc import Sequence
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, UntypedStorage

from opgen.runtime.call.arrays import Outs
from opgen.runtime.call.keys import LIST_KEYS, MANY
from opgen.runtime.call.resolve import Call
from opgen.runtime.call.tracing.calls import draws_seed
from opgen.runtime.cuda.frame import PACK_BYTES
from opgen.runtime.frameworks.torch import eager
from opgen.runtime.spec import Composite

_PLAIN = frozenset((Tensor, torch.nn.Parameter))
_DTYPE, _SHAPE, _IS_CPU, _IS_NESTED = map(attrgetter, ("dtype", "shape", "is_cpu", "is_nested"))
_MOST_KNOWN = 64


class _Known(NamedTuple):
    # This tests the tensors' types, dtypes, devices, shapes, strides and dispatch keys natively.
    guards: Any
    key: Any
    # These do not keep the memory alive, so they are valid only while the guards pass.
    views: list[Any]


# This is keyed by the tensors' addresses. A list that has come only once has None.
_KNOWN: dict[tuple[int, ...], _Known | None] = {}


def is_long(value: Any) -> bool:
    """Returns whether a value is a long list of plain tensors."""
    is_list = type(value) in (list, tuple)
    return is_list and len(value) >= MANY and _PLAIN.issuperset(map(type, value))


def _key(tensors: tuple[Any, ...]) -> Any:
    try:
        addresses = is_long(tensors) and tuple(map(Tensor.data_ptr, tensors))
    except RuntimeError:
        return None
    if not addresses:
        return None
    if (known := _KNOWN.get(addresses)) and known.guards.check(*tensors):
        return known.key
    key, known = _described(tensors), None
    if key and addresses in _KNOWN:
        exact = {"dynamic_dims_sizes": None, "dynamic_dims_strides": None}
        known = _Known(torch._C._dynamo.guards.TensorGuards(*tensors, **exact), key, [])
    if len(_KNOWN) >= _MOST_KNOWN:
        _KNOWN.clear()
    _KNOWN[addresses] = known
    return key


def to_numpy(value: Any) -> Any:
    """Does what `eager.to_numpy` does, for a call that returns no view of the arrays."""
    known = is_long(value) and _KNOWN.get(tuple(map(Tensor.data_ptr, value)))
    if not (known and known.guards.check(*value)):
        return eager.to_numpy(value)
    if not known.views:
        known.views[:] = [
            np.asarray(SimpleNamespace(__array_interface__=x.__array_interface__)).view(x.dtype)
            for x in eager.to_numpy(value)
        ]
    return known.views.copy()


def _described(tensors: Sequence[Any]) -> Any:
    """Returns what the tensors' own keys hold, or None unless all are plain and have memory."""
    if not _PLAIN.issuperset(map(type, tensors)):
        return None
    try:
        # A sparse tensor has no storage, and nor has one that `torch.vmap` has wrapped.
        if not all(map(UntypedStorage.data_ptr, map(Tensor.untyped_storage, tensors))):
            return None
    except RuntimeError:
        return None
    if any(any(map(test, tensors)) for test in (Tensor.is_conj, Tensor.is_neg, _IS_NESTED)):
        return None
    dtypes = tuple(map(_DTYPE, tensors))
    if all(map(_IS_CPU, tensors)):
        return "cpu", dtypes
    phases = tuple([address % PACK_BYTES for address in map(Tensor.data_ptr, tensors)])
    parts = (tuple(map(part, tensors)) for part in (attrgetter("device"), _SHAPE, Tensor.stride))
    return dtypes, phases, *parts


def is_update(call: Call, tensors: list[Any], outs: Outs) -> bool:
    """Returns whether a composite writes to lists, and needs nothing of PyTorch but memory."""
    kernel = call.op.kernel
    return (
        any(isinstance(out, list | tuple) for out in outs or ())
        and isinstance(kernel, Composite)
        and not kernel.uses_namespace
        and _described(tensors) is not None
        and not draws_seed(call)
    )


LIST_KEYS.update(dict.fromkeys(_PLAIN, _key))

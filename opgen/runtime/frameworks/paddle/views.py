"""Takes the steps of a view with Paddle's own view operators."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import paddle

from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.language.views import Step
from opgen.runtime.call import strided
from opgen.runtime.call.catalogue import catalogue_ops
from opgen.runtime.frameworks.paddle.memory import from_numpy, to_numpy
from opgen.runtime.frameworks.tape import Compute

# This takes an op, its arguments and a function that computes it, and records the op's gradient.
Record = Callable[[Any, tuple[Any, ...], Compute], Sequence[Any]]


def viewer(step: Step, metas: Sequence[Meta], record: Record) -> Callable[[Any], Sequence[Any]]:
    (name, args), meta = step, metas[0]
    on_host = strided.viewer(np, step, metas)

    def copied(x: Any) -> Sequence[Any]:
        return [from_numpy(view.copy()) for view in on_host(to_numpy(x))]

    def reinterpreted(x: Any) -> Sequence[Any]:
        if (own := dtypes.name_of(x.dtype)) == meta.dtype_name:
            return (x[...],)
        if own in dtypes.UINTS or not (meta.size and meta.ndim and x.is_contiguous()):
            return copied(x)
        return (x.detach().view(getattr(paddle, meta.dtype_name)),)

    # Paddle has no view operators for these dtypes.
    if meta.dtype_name in dtypes.UINTS:
        return copied
    if name == "view":
        return reinterpreted
    if name == "split":
        keys = strided.split_keys(*args)
        return lambda x: [x[key] for key in keys]
    if name in _STEPS:
        return lambda x: (_STEPS[name](x, *args),)
    # Paddle's `expand` copies, and its other gradients are wrong where elements repeat.
    op = catalogue_ops()[_REPEATING[name]]
    if name == "as_strided":
        args = (*args[:2], args[2] * meta.dtype.itemsize)
    compute = partial(_restrided, on_host)
    return lambda x: record(op, (x, *args), compute)


def _restrided(on_host: Any, op: Any, args: tuple[Any, ...], *_: Any) -> Sequence[Any]:
    """Returns NumPy's view as one of Paddle's, which shares the version counter of its base."""
    x = args[0]
    (view,) = on_host(base := to_numpy(x))
    if not (view.size and view.ndim) or min(view.strides) < 0:
        return (from_numpy(view.copy()),)
    strides = [stride // view.itemsize for stride in view.strides]
    return (x.as_strided(view.shape, strides, x.offset + view.ctypes.data - base.ctypes.data),)


_REPEATING = {"broadcast_to": "expand", "windows": "tensor_unfold", "as_strided": "as_strided"}
_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes: paddle.transpose(x, axes),
    "index": lambda x, key: x[(*key, ...)],
    "diagonal": lambda x, *args: x.diagonal(*args),
    "as_real": paddle.as_real,
    "as_complex": lambda x: paddle.as_complex(x if x.is_contiguous() else x.clone()),
}

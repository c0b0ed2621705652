"""Copies arrays to a back end, in different memory layouts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opgen.runtime.call.backend import Backend
from opgen.runtime.schedule.device import Device
from opgen.testing.verify.numbers import Array


class Arrangement(NamedTuple):
    # `store` builds a dense array on the host. `view` finds the values in its copy on the back end.
    store: Callable[[Array], Array]
    view: Callable[[Any], Any]


CONTIGUOUS = "contiguous"
LAYOUTS = {
    CONTIGUOUS: Arrangement(lambda a: a, lambda a: a),
    "strided": Arrangement(lambda a: np.repeat(a, 2, -1), lambda a: a[..., ::2]),
    "transposed": Arrangement(lambda a: a.swapaxes(0, -1), lambda a: a.swapaxes(0, -1)),
    "reversed": Arrangement(lambda a: a[..., ::-1], lambda a: a[..., ::-1]),
    "offset": Arrangement(lambda a: np.concatenate([a[..., :1], a], -1), lambda a: a[..., 1:]),
}


def place(backend: Backend, array: Array, layout: str = CONTIGUOUS) -> Any:
    """Returns a copy of `array` on the back end."""
    store, view = LAYOUTS[layout if array.ndim and array.size else CONTIGUOUS]
    return view(backend.from_numpy(np.array(store(array), order="C")))


def layouts_of(backend: Backend) -> list[str]:
    """Returns the non-contiguous layouts that a back end supports. A plug-in is given none."""
    views = [name for name in LAYOUTS if name != CONTIGUOUS]
    return [name for name in views if isinstance(backend, Device) and _has(backend, name)]


def _has(backend: Backend, layout: str) -> bool:
    try:
        return backend.owns(place(backend, np.zeros((2, 2), "float32"), layout))
    except (AttributeError, TypeError, ValueError):
        # PyTorch's tensors, for one, have no negative strides.
        return False

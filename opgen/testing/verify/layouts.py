"""Arrays on a back end, laid out in memory in different ways."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opgen.runtime.call.backend import Backend
from opgen.runtime.schedule.device import Device
from opgen.testing.verify.numbers import Array


class Arrangement(NamedTuple):
    # From values to the dense array that holds them, and from that, once moved, to their view.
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
    """A copy of `array` on the back end."""
    store, view = LAYOUTS[layout if array.ndim and array.size else CONTIGUOUS]
    return view(backend.from_numpy(np.array(store(array), order="C")))


def layouts_of(backend: Backend) -> list[str]:
    """The views that the back end's arrays have. A plug-in's kernels are owed only dense ones."""
    return [
        name for name in list(LAYOUTS)[1:] if isinstance(backend, Device) and _has(backend, name)
    ]


def _has(backend: Backend, layout: str) -> bool:
    try:
        return backend.owns(place(backend, np.zeros((2, 2), "float32"), layout))
    except (AttributeError, TypeError, ValueError):
        # PyTorch's tensors, for one, have no negative strides.
        return False

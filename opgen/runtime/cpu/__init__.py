"""The CPU back end: SIMD kernels for NumPy arrays, on a pool of threads."""

from typing import Any

import numpy as np

from opgen.runtime.call import registry
from opgen.runtime.call.keys import LIST_KEYS
from opgen.undisturbed import import_whole


def _layouts(arrays: tuple[Any, ...]) -> bytes | None:
    """Loads the engine's key builder for lists, which then takes this function's place."""
    LIST_KEYS[np.ndarray] = import_whole(f"{__name__}.engine.native").reader("lists", "layouts")
    return LIST_KEYS[np.ndarray](arrays)


registry.add_device("cpu", f"{__name__}.backend:Cpu")
LIST_KEYS[np.ndarray] = _layouts

"""Gives a composite the array API namespace of its caller's library."""

from typing import Any

import numpy as np

from opgen.language.arrays import Array
from opgen.undisturbed import import_whole


def namespace(x: Any) -> Any:
    """Returns the array API namespace of the library that `x` belongs to."""
    if isinstance(x, Array):
        raise TypeError(
            "opgen.namespace needs real arrays: write the composite's infer-meta function and "
            "its gradient, so that it is not traced"
        )
    if isinstance(x, np.ndarray):
        return np
    return import_whole("array_api_compat").array_namespace(x)

"""Paddle's operator YAML and a few lines of Python in, fast tested CPU and CUDA kernels out."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opgen import math
    from opgen.declarations import composite, elementwise, infer_meta, reduction, rowwise
    from opgen.runtime.backend import Backend
    from opgen.runtime.dtypes import ALL, COMPLEX, FLOATS, INTS
    from opgen.runtime.meta import Meta, broadcast_shapes

__all__ = [
    "ALL",
    "COMPLEX",
    "FLOATS",
    "INTS",
    "Backend",
    "Meta",
    "broadcast_shapes",
    "composite",
    "elementwise",
    "infer_meta",
    "math",
    "reduction",
    "rowwise",
]

_HOMES = {
    **dict.fromkeys(("ALL", "COMPLEX", "FLOATS", "INTS"), "opgen.runtime.dtypes"),
    "Backend": "opgen.runtime.backend",
    **dict.fromkeys(("Meta", "broadcast_shapes"), "opgen.runtime.meta"),
}


def __getattr__(name: str) -> Any:
    """Imports a name at its first use, so that reading a schema does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'opgen' has no attribute {name!r}")
    if name == "math":
        return importlib.import_module("opgen.math")
    return getattr(importlib.import_module(_HOMES.get(name, "opgen.declarations")), name)


def __dir__() -> list[str]:
    return __all__

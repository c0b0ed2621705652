"""Generates fast, tested CPU and CUDA kernels from Paddle's YAML and a few lines of Python."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opgen import math
    from opgen.language.declarations import composite, elementwise, infer_meta, reduction, rowwise
    from opgen.language.dtypes import ALL, COMPLEX, FLOATS, INTS
    from opgen.language.meta import Meta, broadcast_shapes
    from opgen.runtime.call.backend import Backend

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
    **dict.fromkeys(("ALL", "COMPLEX", "FLOATS", "INTS"), "opgen.language.dtypes"),
    "Backend": "opgen.runtime.call.backend",
    **dict.fromkeys(("Meta", "broadcast_shapes"), "opgen.language.meta"),
}


def __getattr__(name: str) -> Any:
    """Imports a name at its first use, so that reading a schema does not wait for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'opgen' has no attribute {name!r}")
    if name == "math":
        return importlib.import_module("opgen.math")
    return getattr(importlib.import_module(_HOMES.get(name, "opgen.language.declarations")), name)


def __dir__() -> list[str]:
    return __all__

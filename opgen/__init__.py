"""Paddle's operator YAML and a few lines of Python in, fast tested CPU and CUDA kernels out."""

from opgen import math
from opgen.declarations import composite, elementwise, infer_meta, reduction, rowwise
from opgen.runtime.backend import Backend
from opgen.runtime.dtypes import ALL, COMPLEX, FLOATS, INTS
from opgen.runtime.meta import Meta

__all__ = [
    "ALL",
    "COMPLEX",
    "FLOATS",
    "INTS",
    "Backend",
    "Meta",
    "composite",
    "elementwise",
    "infer_meta",
    "math",
    "reduction",
    "rowwise",
]

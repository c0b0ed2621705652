"""The core ops on contiguous arrays of one shape."""

from collections.abc import Iterator

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks.case import Case, normal, plain, positive

_BINARY = "add multiply divide maximum copysign remainder floor_divide elementwise_pow"
_BY_DTYPE = {
    **dict.fromkeys(("float32", "float16", "bfloat16"), _BINARY),
    "float64": "add divide",
    "int32": "add floor_divide remainder",
}


def runs(name: str) -> dict:
    """Paddle is called below its Python wrappers, where it is quickest."""
    return {
        "opgen": plain(getattr(ops, name)),
        "numpy": plain(getattr(np, name.replace("elementwise_pow", "power"))),
        "torch": plain(getattr(torch, {"elementwise_pow": "pow", "sign": "sgn"}.get(name, name))),
        "paddle": plain(getattr(paddle._C_ops, name)),
    }


def cases() -> Iterator[Case]:
    for dtype, names in _BY_DTYPE.items():
        for name in names.split():
            first = positive if name == "elementwise_pow" else normal
            yield Case(
                f"{name} {dtype}",
                lambda n, first=first, dtype=dtype: [first(n, dtype), normal(n, dtype)],
                runs(name),
            )
    for dtype in ("float32", "complex64"):
        for name in ("abs", "sign"):
            yield Case(f"{name} {dtype}", lambda n, dtype=dtype: [normal(n, dtype)], runs(name))
    yield Case("add float32 + bfloat16", lambda n: [normal(n), normal(n, "bfloat16")], runs("add"))

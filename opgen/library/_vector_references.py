"""References and samples of the products, norms and distances of vectors."""

from typing import Any

import numpy as np

from opgen.library._pointwise_references import Array, precise


def triples(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    sizes = [*shape] or [3]
    sizes[0 if args["axis"] == 9 else args["axis"]] = 3
    if dtype.kind == "i":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, sizes)
    real, imag = rng.uniform(-2, 2, (2, *sizes))
    return real + 1j * imag if dtype.kind == "c" else real


def cross(x: Array, y: Array, axis: int) -> Array:
    return np.cross(precise(x), precise(y), axis=x.shape.index(3) if axis == 9 else axis)

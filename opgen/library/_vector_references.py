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


def dot(x: Array, y: Array) -> Array:
    return np.einsum("...i,...i", precise(x), precise(y))


def p_norm(x: Array, porder: float, axis: int, _: float, keepdim: bool, asvector: bool) -> Array:
    vectors = np.moveaxis(precise(x), axis, -1) if x.ndim and not asvector else precise(x).ravel()
    if vectors.shape[-1]:
        norms = np.linalg.norm(vectors, porder, -1)
    else:
        norms = np.full(vectors.shape[:-1], np.inf if porder < 0 else 0.0)
    if not keepdim or not x.ndim:
        return norms
    return np.expand_dims(norms, tuple(range(x.ndim)) if asvector else axis)


def dist(x: Array, y: Array, p: float) -> Array:
    return p_norm(np.asarray(precise(x) - y), p, 0, 0, keepdim=False, asvector=True)

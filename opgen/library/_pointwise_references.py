"""References for the pointwise ops that no single NumPy or SciPy function computes."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

Array = Any


def scipy(name: str) -> Callable[..., Array]:
    """Returns a function of scipy.special, and imports SciPy only at its first call."""
    return lambda *args: getattr(importlib.import_module("scipy.special"), name)(*args)


def precise(x: Array) -> Array:
    """Returns floats in long double, so that a reference's own rounding is far below float64's."""
    return x.astype(np.result_type(x, np.longdouble)) if x.dtype.kind in "fc" else x


def expm1(x: Array) -> Array:
    return scipy("expm1")(x) if np.iscomplexobj(x) else np.expm1(x)


def log1p(x: Array) -> Array:
    """Uses SciPy for a complex x, because NumPy's complex log1p loses its accuracy near 0."""
    return scipy("log1p")(x) if np.iscomplexobj(x) else np.log1p(x)


def rsqrt(x: Array) -> Array:
    """Fixes the sign and the domain of x ** -0.5, which differs from 1 / sqrt(x) at -0 and -inf."""
    return np.where(x < 0, np.nan, np.copysign(abs(precise(x)) ** -0.5, x))


def lgamma(x: Array) -> Array:
    """Corrects SciPy's gammaln, which overflows on subnormals, and is -inf at -inf, unlike C's."""
    x = np.where(np.isinf(x), np.inf, x)
    return np.where(abs(x) < 1e-300, -np.log(abs(x)), scipy("gammaln")(x))


def digamma(x: Array) -> Array:
    """Reflects a negative x exactly, because SciPy loses digits just above a negative pole."""
    offset = x - np.rint(x)
    reflected = scipy("digamma")(1 - x) - np.pi / np.tan(np.pi * offset)
    return np.where((x < 0) & (offset != 0), reflected, scipy("digamma")(x))


def gammaincc(x: Array, y: Array) -> Array:
    """Corrects SciPy, which is NaN where the logarithm of gamma(x) overflows."""
    is_huge = (x > 1e300) & (y >= 0) & (x != y)
    return np.where(is_huge, y < x, scipy("gammaincc")(x, y))


def power(x: Array, y: float) -> Array:
    if x.dtype.kind != "i":
        # For a single exponent of 0.5, NumPy takes a square root, which differs at -0 and -inf.
        return np.power(x, np.full(x.shape, y, x.dtype))
    return x ** int(y) if int(y) >= 0 else np.where(abs(x) == 1, x ** -int(y), 0)


def right_shift(x: Array, y: Array, is_arithmetic: bool) -> Array:
    dtype = np.result_type(x, y)
    shifted = dtype if is_arithmetic else f"u{dtype.itemsize}"
    return np.right_shift(x.astype(shifted), y.astype(shifted)).astype(dtype)


def cast(x: Array, dtype: str) -> Array:
    if dtype == "bool":
        return x != 0
    x = x if "complex" in dtype else x.real
    if "int" not in dtype:
        return x
    if x.dtype.kind == "f":
        # NumPy leaves a float out of range undefined.
        ends = np.iinfo(np.int64 if dtype in ("int64", "uint32", "uint64") else np.int32)
        low, high = ends.min, 2**64 - 1 if dtype == "uint64" else ends.max
        numbers = np.nan_to_num(x).ravel().tolist()
        whole = [min(max(int(number), low), high) % 2**64 for number in numbers]
        x = np.array(whole, np.uint64).reshape(x.shape)
    return x.astype(dtype)


def round(x: Array, decimals: int) -> Array:
    """Keeps large numbers, which have no fraction to round, because np.round overflows on them."""
    if np.iscomplexobj(x):
        return complex(round(x.real, decimals), round(x.imag, decimals))
    if x.dtype.kind == "i" and decimals < 0:
        return cast(np.round(x.astype(np.float64), decimals), x.dtype.name)
    return np.where((np.modf(x)[0] == 0) & (decimals >= 0), x, np.round(x, decimals))


def complex(real: Array, imag: Array) -> Array:
    parts = np.stack(np.broadcast_arrays(real, imag), axis=-1)
    return np.ascontiguousarray(parts, np.float64).view(np.complex128)[..., 0]


def scale(x: Array, scale: float, bias: float, bias_after_scale: bool) -> Array:
    factor, term = x.dtype.type(scale), x.dtype.type(bias)
    return factor * x + term if bias_after_scale else factor * (x + term)


def clip(x: Array, low: float, high: float) -> Array:
    return np.where((low <= x) & (x <= high), x, np.clip(x, low, high).astype(x.dtype))

"""Makes values to test an op on, and converts between dtypes."""

import math
from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from opgen.language import dtypes
from opgen.language.meta import Shape

Array = NDArray[Any]
Domain = tuple[float, float]
_WIDE = {"f": "float64", "c": "complex128"}


def name_of(array: Any) -> str:
    return dtypes.name_of(np.asarray(array).dtype)


def is_inexact(dtype: str) -> bool:
    return dtypes.kind(dtype) in "fc"


def wide(dtype: str) -> str:
    return _WIDE.get(dtypes.kind(dtype), dtype)


def widen(values: Any) -> Array:
    """Returns floats as float64, complex numbers as complex128, and integers unchanged."""
    array = np.asarray(values)
    kind = "f" if array.dtype.name in dtypes.NARROW else array.dtype.kind
    return array.astype(_WIDE.get(kind, array.dtype), copy=False)


def convert(values: Any, dtype: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "c" and dtypes.kind(dtype) not in "bc":
        array = array.real
    return array.astype(dtypes.numpy_dtype(dtype), order="C")


def limits(dtype: str) -> Any:
    """Returns NumPy's finfo or iinfo. For a complex dtype, it describes the parts."""
    stored = dtypes.numpy_dtype(dtypes.REAL_PART.get(dtype, dtype))
    return ml_dtypes.finfo(stored) if is_inexact(dtype) else np.iinfo(stored)


def spacing(size: Any, dtype: str) -> Array:
    """Returns one unit in the last place (ulp) of numbers of this magnitude."""
    info = limits(dtype)
    _, exponent = np.frexp(np.clip(size, float(info.smallest_normal), float(info.max)))
    return np.ldexp(float(info.eps), exponent - 1)


def ordinary(
    rng: np.random.Generator, shape: Shape, dtype: str, domain: Domain | None = None
) -> Array:
    """Returns random values of moderate size. Both parts of a complex number lie in the domain."""
    kind = dtypes.kind(dtype)
    if kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    low, high = _moderate(domain, 20 if kind == "i" else 4)
    if kind == "i":
        info = limits(dtype)
        low, high = max(math.ceil(low), info.min), min(math.floor(high), info.max)
        return convert(rng.integers(min(low, high), high, shape, endpoint=True), dtype)

    def part() -> Array:
        return rng.normal(0, 1.5, shape) if domain is None else rng.uniform(low, high, shape)

    return convert(part() + 1j * part() if kind == "c" else part(), dtype)


def _moderate(domain: Domain | None, reach: float) -> Domain:
    """Returns the domain with moderate ends in place of those that are infinite or huge."""
    low, high = domain or (-math.inf, math.inf)
    if low < -1e18:
        low = min(high, 0) - reach * (1 if domain else 2)
    if high > 1e18:
        high = max(low, 0) + reach * (1 if domain else 2)
    return low, high


def special(
    dtype: str, domain: Domain | None = None, extreme: bool = True, more: Iterable[float] = ()
) -> Array:
    """Returns values at which ops often go wrong. `extreme` adds some that would spoil a sum."""
    kind = dtypes.kind(dtype)
    if kind == "b":
        return np.array([False, True])
    info = limits(dtype)
    values: list[Any] = [0, 1, -1, 2]
    if kind == "i":
        values += [info.min, info.max, info.min + 1, info.max // 2 + 2, -2, 3] * extreme
        values = [value for value in dict.fromkeys(values) if info.min <= value <= info.max]
    elif kind == "f":
        ends = (float(info.max), float(info.smallest_normal), float(info.smallest_subnormal))
        values += [-0.0, math.inf, -math.inf, math.nan]
        values += [0.5, -2.5, *ends, -ends[0], -ends[2], 100.0, -100.0] * extreme
        values += [value for value in (*more, *(domain or ())) if _holds(dtype, value)]
    else:
        # The squares of these two numbers overflow and underflow.
        large, small = float(info.max) ** 0.75, float(info.smallest_normal) ** 0.75
        values += [1j, -1j, 3 - 4j, complex(math.nan, math.nan), complex(1, math.nan)]
        values += [complex(large, -large / 2), complex(-small, small / 2)] * extreme
    if domain is not None:
        low, high = domain
        parts = ((v, (v.real, v.imag) if kind == "c" else (v,)) for v in values)
        values = [v for v, own in parts if all(low <= part <= high for part in own)]
    return convert(np.array(values, wide(dtype)), dtype)


def around(dtype: str, sizes: Iterable[float], domain: Domain | None = None) -> Array:
    """Returns values at and on either side of each size, in both signs, if they fit the domain."""
    if dtypes.kind(dtype) not in "if":
        return convert([], dtype)
    values = np.outer(list(sizes), [1, -1]).reshape(-1, 1)
    if dtypes.kind(dtype) == "i":
        values = np.rint(values) + np.array([-1, 0, 1])
    else:
        values = widen(convert(values * np.array([0.5, 63 / 64, 1, 65 / 64, 2]), dtype))
    low, high = domain or (-math.inf, math.inf)
    fits = (float(limits(dtype).min) < values) & (values < float(limits(dtype).max))
    return convert(values[fits & (low <= values) & (values <= high)], dtype)


def _holds(dtype: str, value: float) -> bool:
    return float(convert(float(value), dtype)) == value

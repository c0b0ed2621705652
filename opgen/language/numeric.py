"""Computes the primitives with NumPy, for constants in a formula and for references."""

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgen.language import dtypes
from opgen.language.dtypes import is_number
from opgen.language.integers import ON_INTEGERS


def is_whole(*args: Any) -> bool:
    return np.result_type(*args).kind in "biu"


def _scipy(name: str) -> Callable[..., Any]:
    return lambda *args: getattr(importlib.import_module("scipy.special"), name)(*args)


def _python(function: Callable[[float], float]) -> Callable[..., Any]:
    return np.vectorize(function, otypes=[np.float64])


def _trunc_divide(x: Any, y: Any) -> Any:
    return np.floor_divide(x - np.fmod(x, y), y) if is_whole(x, y) else np.trunc(np.divide(x, y))


def _remainder(x: Any, y: Any) -> Any:
    if np.result_type(x, y).kind != "c":
        return np.remainder(x, y)
    ratio = np.divide(x, y)
    real, imag = (np.copysign(np.floor(abs(part) + 0.5), part) for part in (ratio.real, ratio.imag))
    return x - y * _complex(real, imag)


def _power(x: Any, y: Any) -> Any:
    if not is_whole(x, y):
        return np.power(x, y)
    power = np.power(x, np.where(y < 0, y & 1, y).astype(np.result_type(x, y)))
    return power * ((y >= 0) | (abs(x) == 1))


def _complex(real: Any, imag: Any) -> Any:
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, 1j))
    result.real, result.imag = real, imag
    return result


def _copysign(x: Any, y: Any) -> Any:
    if not is_whole(x, y):
        return np.copysign(x, y)
    whole = np.result_type(x, y)
    if whole.kind == "b":
        return x | (y & False)
    return np.where((x < 0) != (y < 0), -x, x).astype(whole)


def _logical_right_shift(x: Any, places: Any) -> Any:
    whole = np.result_type(x, places)
    unsigned = f"u{whole.itemsize}"
    x, places = (np.asarray(arg).astype(whole).astype(unsigned) for arg in (x, places))
    return (x >> places).astype(whole)


def _cast(x: Any, dtype: Any) -> Any:
    name, x = dtypes.name_of(dtype), np.asarray(x)
    rounded = (x if dtypes.kind(name) in "bc" else x.real).astype(dtypes.numpy_dtype(name))
    return rounded.astype(dtypes.computed_as(name))


def _sigmoid(x: Any) -> Any:
    is_low = np.real(x) < 0
    small = np.exp(np.where(is_low, x, -1.0 * x))
    return np.where(is_low, small, 1) / (1 + small)


def _lgamma(x: Any) -> Any:
    """Corrects SciPy's gammaln, which overflows on subnormals and is -inf at -inf (C's is +inf)."""
    usual = _scipy("gammaln")(np.where(np.isinf(x), np.abs(x), x))
    return np.where(np.abs(x) < 1e-300, -np.log(np.abs(x)), usual)


def _digamma(x: Any) -> Any:
    """Reflects about the nearest pole, since SciPy loses digits just above a negative pole."""
    digamma, offset = _scipy("digamma"), x - np.rint(x)
    reflected = digamma(1 - x) - np.pi / np.tan(np.pi * offset)
    return np.where((x < 0) & (np.abs(offset) > 0), reflected, digamma(x))


def _gamma_pdf(a: Any, x: Any) -> Any:
    """Uses Stirling's series for a large a, where SciPy's density loses its digits."""
    dtype = np.result_type(a, x)
    a, x = np.longdouble(a), np.longdouble(x)
    direct = np.minimum(abs(x), 1e4) ** (a - 1) * np.exp(-x) * _scipy("rgamma")(np.float64(a))
    log_ratio = np.where(x > a / 2, np.log1p((x - a) / a), np.log(x / a))
    series = 1 / (12 * a) - 1 / (360 * a**3) + 1 / (1260 * a**5) - 1 / (1680 * a**7)
    stirling = np.exp(a * log_ratio - (x - a) - series + np.log(np.sqrt(a / (2 * np.pi)) / x))
    is_remote = (x == 0) | (np.isinf(a) != np.isinf(x))
    density = np.where(a < 50, direct, np.where(is_remote, 0, stirling))
    return np.where((a >= 0) & (x >= 0), density, np.nan).astype(dtype)


def _counting(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a NumPy function that refuses bools, so that it counts them as 0 and 1."""
    return lambda *args: function(
        *(a * 1 if np.result_type(*args).kind == "b" else a for a in args)
    )


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "subtract": _counting(np.subtract),
    "negative": _counting(np.negative),
    "sign": _counting(np.sign),
    "halve": lambda x: _trunc_divide(x, 2) if is_whole(x) else x / 2,
    "trunc_divide": _trunc_divide,
    "remainder": _remainder,
    "power": _power,
    "copysign": _copysign,
    "heaviside": lambda x, y: np.where(x == 0, y, x > 0) if is_whole(x, y) else np.heaviside(x, y),
    "rint": lambda x: x if is_whole(x) else np.rint(x),
    "logical_right_shift": _logical_right_shift,
    "complex": _complex,
    "cast": _cast,
    "stop_gradient": lambda x: x,
    "sigmoid": _sigmoid,
    "erf": _python(math.erf),
    "erfc": _python(math.erfc),
    "ndtr": _python(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
    "lgamma": _lgamma,
    "digamma": _digamma,
    "polygamma": lambda n, x: _scipy("polygamma")(np.asarray(n, np.int64), x),
    "gamma_pdf": _gamma_pdf,
    **{name: _scipy(name) for name in ("erfinv", "gammaincc", "i0", "i0e", "i1", "i1e")},
}


def apply_numpy(name: str, args: tuple[Any, ...], takes_integers: bool) -> Any:
    """Applies a primitive to numbers or arrays. Python numbers give a Python number."""
    # NumPy would wrap Python's integers at 64 bits. Bools alone have their own arithmetic.
    types = set(map(type, args))
    if name in ON_INTEGERS and int in types and types <= {int, bool} and len(args) < 3:
        return ON_INTEGERS[name](*map(int, args))
    if name == "cast" and is_number(args[0]) and dtypes.kind(dtypes.name_of(args[1])) == "i":
        return _whole_part(args[0].real, dtypes.name_of(args[1]))
    if not takes_integers:
        args = tuple(1.0 * arg if is_whole(*args) else arg for arg in args)
    with np.errstate(all="ignore"):
        result = (_FUNCTIONS.get(name) or getattr(np, name))(*args)
    is_constant = all(is_number(arg) for arg in args[: 1 if name == "cast" else None])
    return np.asarray(result).item() if is_constant else result


def _whole_part(number: Any, dtype: str) -> int:
    """Casts a constant to an integer dtype. The result stays weak, so it does not wrap."""
    if isinstance(number, int) or math.isfinite(number):
        return int(number)
    return 0 if math.isnan(number) else dtypes.limits(dtype)[number > 0]

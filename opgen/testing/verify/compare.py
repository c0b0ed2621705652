"""Compares a call's results with the expected values."""

from collections.abc import Mapping

import numpy as np

from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.testing.verify.numbers import Array, convert, limits, spacing, widen
from opgen.testing.verify.oracle import Expected
from opgen.testing.verify.rounding import distance, fits
from opgen.testing.verify.subject import Failed

# A narrow float may always be this far from the exact value, in ulp of its own type. Half an ulp
# is the rounding, and the rest leaves room for a GPU's approximate instructions.
_HALF_ULP = 0.51


def compare(results: Mapping[str, Array], expected: Mapping[str, Expected]) -> None:
    if results.keys() != expected.keys():
        got, wanted = (", ".join(names) or "nothing" for names in (results, expected))
        raise Failed(f"the call gives {got}, and should give {wanted}")
    for name, want in expected.items():
        result, meta = results[name], Meta(want.value.shape, want.dtype)
        if Meta(result.shape, result.dtype) != meta:
            raise Failed(f"{name} is {Meta(result.shape, result.dtype)}; infer-meta says {meta}")
        is_wrong = ~np.broadcast_to(agrees(result, want), result.shape)
        if is_wrong.any():
            index = first(is_wrong)
            count = f" ({is_wrong.sum()} of {result.size} are wrong)" if result.size > 1 else ""
            message = f"{element(name, index)} is {_describe(result, want, index)}{count}"
            raise Failed(message, index)


def first(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(mask)[0]))


def element(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _describe(result: Array, want: Expected, index: tuple[int, ...]) -> str:
    actual, value = widen(result)[index], widen(convert(want.value, want.dtype))[index]
    text = f"{actual}, and should be {value}"
    if want.slack is None or dtypes.kind(want.dtype) in "bi" or not np.isfinite(actual - value):
        return text
    unit = spacing(abs(value), want.dtype)
    allowed = np.broadcast_to(_before_rounding(want), result.shape)[index]
    return f"{text}: off by {abs(actual - value) / unit:.3g} ulp, with {allowed / unit:.3g} allowed"


def agrees(result: Array, want: Expected) -> Array:
    kind = dtypes.kind(want.dtype)
    if kind in "bi":
        return _agrees_whole(result, want)
    if want.slack is None:
        return same_bits(result, convert(want.value, want.dtype))
    actual, exact = widen(result), 1.0 * widen(want.value)
    value = widen(convert(exact, want.dtype))
    is_near = (distance(actual, value) <= want.slack) | ~np.isfinite(want.slack)
    if kind == "c":
        # Which parts of a complex infinity are NaN depends on the order of operations.
        overflows = ~np.isfinite(value) | (abs(exact) + want.slack > float(limits(want.dtype).max))
        return is_near | (overflows & ~np.isfinite(actual))
    slack = _before_rounding(want)
    low, high = (widen(convert(exact.real + side * slack, want.dtype)) for side in (-1, 1))
    is_between = (low <= actual) & (actual <= high)
    # The final rounding is allowed on top of the tolerance if it is to a narrow float or to inf.
    is_apart = want.dtype in dtypes.NARROW or np.isinf(actual) | np.isinf(value)
    return is_near | (is_between & is_apart)


def _before_rounding(want: Expected) -> Array:
    """Returns the error that a float may have before it is rounded to its dtype."""
    assert want.slack is not None
    if want.dtype not in dtypes.NARROW:
        return want.slack
    return np.maximum(want.slack, (_HALF_ULP - 0.5) * spacing(abs(widen(want.value)), want.dtype))


def _agrees_whole(result: Array, want: Expected) -> Array:
    value = widen(want.value)
    is_right = (result == convert(value, want.dtype)) | ~fits(value, want.dtype)
    if want.slack is None or not np.any(want.slack):
        return is_right
    low, high = (np.real(value) + side * want.slack for side in (-1, 1))
    is_open = ~fits(low, want.dtype) | ~fits(high, want.dtype) | ~np.isfinite(want.slack)
    is_between = (np.trunc(low) <= result) & (result <= np.trunc(high))
    return is_right | ((want.slack > 0) & (is_open | is_between))


def same_bits(first: Array, second: Array) -> Array:
    """Returns where the arrays are equal. The sign of zero counts, and any NaN equals any other."""
    first, second = widen(first), widen(second)
    if first.dtype.kind == "c":
        return same_bits(first.real, second.real) & same_bits(first.imag, second.imag)
    if first.dtype.kind != "f":
        return np.asarray(first == second)
    is_same = (first == second) & (np.signbit(first) == np.signbit(second))
    return np.asarray(is_same | (np.isnan(first) & np.isnan(second)))

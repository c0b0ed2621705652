"""Comparisons and extremes of a weak integer and an integer whose type may not hold it.

Every other primitive converts the weak integer to that type. `opgen.formula.weak` has checked that
it fits wherever the result is used.
"""

from functools import partial
from typing import Any

from opgen import math as m
from opgen.language import dtypes
from opgen.language.symbols import COMPARISONS, EXTREMES, type_of
from opgen.runtime.lower.value import BESIDE_WEAK, LOWERINGS, Emitter, Value, as_value


def _may_not_fit(arg: Any, dtype: str) -> bool:
    if not isinstance(arg, Value):
        return not dtypes.holds(dtype, arg)
    # A signed tensor gets here with the type uint64 if it is compared with one.
    own = dtypes.WEAK.get(arg.type, arg.type)
    return arg.type == dtypes.HUGE or not all(
        dtypes.holds(dtype, end) for end in dtypes.limits(own)
    )


def _nearest(emitter: Emitter, arg: Any, dtype: str) -> Value:
    """Returns the value of `dtype` that is closest to the integer `arg`."""
    if not _may_not_fit(arg, dtype):
        return as_value(emitter, arg, dtype)
    if not isinstance(arg, Value):
        return emitter.constant(dtypes.nearest(dtype, arg), dtype)
    low, high = dtypes.limits(dtype)
    if arg.type == dtypes.LARGE:
        return emitter.constant(high, dtype)
    wide = as_value(emitter, arg, "int64")
    if arg.type == dtypes.HUGE:
        return m.where(wide < 0, emitter.constant(low, dtype), high)
    return as_value(emitter, m.clip(wide, low, dtypes.nearest("int64", high)), dtype)


def _extreme(name: str, emitter: Emitter, dtype: str, *args: Any) -> Value:
    return LOWERINGS[name, "i"](*(_nearest(emitter, arg, dtype) for arg in args))


def _compare(name: str, emitter: Emitter, dtype: str, *args: Any) -> Value:
    side = next((k for k, arg in enumerate(args) if _may_not_fit(arg, dtype)), None)
    if side is None:
        return LOWERINGS[name, "i"](*(as_value(emitter, arg, dtype) for arg in args))
    weak, other = args[side], args[1 - side]
    wide = _nearest(emitter, weak, "int64")
    if not isinstance(weak, Value) or type_of(weak) in dtypes.BEYOND_INT64:
        # A number outside the type's range compares with every value in it as it does with 0.
        pair = wide, wide.constant(0)
    elif dtype == "uint64":
        # A negative number compares with every uint64 as 0 does with 1.
        values = (as_value(emitter, arg, dtype) for arg in (wide, other))
        pair = m.where(wide < 0, 0, next(values)), m.where(wide < 0, 1, next(values))
    elif weak.is_uniform:
        pair = _in_narrow_lanes(wide, as_value(emitter, other, dtype))
    else:
        pair = wide, as_value(emitter, other, "int64")
    return LOWERINGS[name, "i"](*(pair[::-1] if side else pair))


def _in_narrow_lanes(wide: Value, other: Value) -> tuple[Value, Value]:
    """Returns two values of `other`'s type that compare as `wide` and `other` do.

    LLVM moves all the work on `wide` out of the loop, which then needs no vectors of int64.
    """
    low, high = dtypes.limits(other.type)
    is_below, is_above = wide < low, wide > high
    fits = ~(is_below | is_above)
    narrow = m.where(fits, m.cast(wide, other.type), m.cast(is_above, other.type))
    return narrow, other & -m.cast(fits, other.type) | m.cast(is_below, other.type)


BESIDE_WEAK.update({name: partial(_compare, name) for name in COMPARISONS})
BESIDE_WEAK.update({name: partial(_extreme, name) for name in EXTREMES})

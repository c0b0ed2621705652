"""Dynamic loss scaling for mixed precision. Neither op reads a value on the host."""

from typing import Any

from opgen import FLOATS, composite, elementwise, empty
from opgen import math as m
from opgen.library import _optimizer_references as references
from opgen.library._updates import Value, Values, times

Array = Any
_COUNTERS = ("int32", "int64")


@elementwise(dtypes={"x": FLOATS, "scale": FLOATS}, like=("x", "scale"))
def _unscaled(x: Value, scale: Value) -> Values:
    """Gives x / scale, and in the same pass the number of its elements that are not finite."""
    out = m.cast(times(1 / scale, x), x.dtype)
    count = m.where(m.isfinite(out), 0, 1)
    return out, count


@composite(
    dtypes={"x": FLOATS, "scale": FLOATS},
    traced=True,
    reference=references.check_finite_and_unscale,
    sample=references.to_unscale,
    tolerance=2,
)
def check_finite_and_unscale(ops: Any, x: list[Array], scale: Array) -> Values:
    """Divides each tensor by scale, and returns whether any result is infinite or NaN."""
    counts = empty((len(x),), scale.dtype)
    out, _ = _unscaled(x, scale.reshape((1,)), out=(None, counts.split([1] * len(x), 0)))
    return out, ops.any(counts, [0], True)


@elementwise(dtypes={"x": FLOATS, "found": "bool"}, scalars="found")
def _zeroed_if(x: Value, found: Value) -> Value:
    return m.where(found, 0, x)


@elementwise(
    dtypes={"scale": FLOATS, "found": "bool", "good": _COUNTERS, "bad": _COUNTERS},
    like=("scale", "good", "bad"),
)
def _next_scale(
    scale: Value,
    found: Value,
    good: Value,
    bad: Value,
    good_limit: int,
    bad_limit: int,
    up: float,
    down: float,
) -> Values:
    good, bad = m.where(found, 0, good + 1), m.where(found, bad + 1, 0)
    rises, falls = ~found & (good == good_limit), found & (bad == bad_limit)
    raised = m.cast(scale * up, scale.dtype)
    scale = m.where(rises & m.isfinite(raised), raised, scale)
    scale = m.where(falls, m.maximum(scale * down, 1), scale)
    good, bad = m.where(rises, 0, good), m.where(falls, 0, bad)
    return scale, good, bad


@composite(
    dtypes={
        "x": FLOATS,
        "found_infinite": "bool",
        "prev_loss_scaling": FLOATS,
        "in_good_steps": _COUNTERS,
        "in_bad_steps": _COUNTERS,
    },
    traced=True,
    reference=references.update_loss_scaling,
    sample=references.to_update_scaling,
    tolerance=1,
)
def update_loss_scaling(
    ops: Any,
    x: list[Array],
    found_infinite: Array,
    prev_loss_scaling: Array,
    in_good_steps: Array,
    in_bad_steps: Array,
    incr_every_n_steps: int,
    decr_every_n_nan_or_inf: int,
    incr_ratio: float,
    decr_ratio: float,
    stop_update: bool,
) -> Values:
    """Zeroes x if found_infinite, and changes the scale after a run of good or of bad steps."""
    state = prev_loss_scaling, in_good_steps, in_bad_steps
    if not stop_update:
        rules = incr_every_n_steps, decr_every_n_nan_or_inf, incr_ratio, decr_ratio
        state = _next_scale(state[0], found_infinite, *state[1:], *rules)
    return _zeroed_if(x, found_infinite), *state

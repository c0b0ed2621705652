"""Checks infer-meta against what the op computes. Every check of values compares shapes too."""

from functools import partial

import numpy as np

from opgen import math as m
from opgen.formula.graph import reachable
from opgen.language import dtypes
from opgen.language.meta import UNKNOWN, Meta, broadcast, may_be_equal
from opgen.language.operands import SCALAR
from opgen.language.sizes import UnknownSizeError
from opgen.runtime.call.resolve import Call
from opgen.testing.verify.calls import Trial
from opgen.testing.verify.numbers import Array, convert, is_inexact, limits, name_of, widen
from opgen.testing.verify.rounding import distance
from opgen.testing.verify.subject import Failed, Subject, arrays_in, flatten, map_arrays


def check_metas(trial: Trial) -> None:
    if trial.subject.lower:
        _check_like_inputs(trial)
    else:
        _check_broadcast_shape(trial)
        _check_dtypes(trial)


def _check_like_inputs(trial: Trial) -> None:
    """Checks that a gradient has its input's shape, and its dtype if that is float or complex."""
    renamed = trial.subject.bound.renamed
    inputs = dict(flatten({f"{own}_grad": trial.chain[-2][old] for old, own in renamed.items()}))
    for name, meta in flatten(trial.metas):
        if not isinstance(array := inputs.get(name), np.ndarray):
            continue
        # An entry that does not save the input cannot know a dtype that promotion has hidden.
        types = {name_of(v) for v in inputs.values() if isinstance(v, np.ndarray)}
        is_known = name.removesuffix("_grad") in trial.args or len(types) == 1
        has_dtype = is_known and is_inexact(name_of(array))
        wanted = Meta(array.shape, array.dtype if has_dtype else meta.dtype)
        if meta != wanted:
            raise Failed(f"infer-meta gives {name} as {meta}, and its input is {wanted}")


def _check_broadcast_shape(trial: Trial) -> None:
    subject = trial.subject
    if not subject.is_pointwise or subject.invoked:
        return
    names = (name for name in subject.bound.tensor_names if subject.map_of(name) != SCALAR)
    shape = broadcast(*(np.shape(trial.args[name]) for name in names))
    for name, meta in flatten(trial.metas):
        if meta.shape != shape and subject.map_of(name, "output") != SCALAR:
            raise Failed(f"infer-meta gives {name} as {meta}, and the inputs broadcast to {shape}")


def _check_dtypes(trial: Trial) -> None:
    """Checks that no output's dtype is too narrow for its values, or wider than was computed."""
    subject, call = trial.subject, trial.subject.infer(trial.args)
    given = (*call.promoted.values(), *(name_of(array) for _, array in arrays_in(trial.args)))
    floats = [dtype for dtype in given if is_inexact(dtype)]
    if not floats or any(arg.kind == "DataType" for arg in subject.op.args):
        return
    narrowest = min(limits(dtype).bits for dtype in floats)
    widest = max(limits(dtypes.computed_as(dtype)).bits for dtype in floats)
    for name, want in trial.expected.items():
        value, bits = widen(want.value), limits(want.dtype).bits if is_inexact(want.dtype) else 0
        if value.dtype.kind not in "fc":
            continue
        drops_part = dtypes.kind(want.dtype) != "c" and np.any(np.nan_to_num(value.imag))
        is_rounded = np.any(distance(widen(convert(value, want.dtype)), value)[~np.isnan(value)])
        where = f"infer-meta gives {name} the dtype {want.dtype}"
        if drops_part or (bits < narrowest and is_rounded):
            raise Failed(f"{where}, which cannot hold it: use m.cast if it is to be rounded")
        if bits > widest and not _may_widen(subject, call):
            raise Failed(f"{where}, and the formula computes it in float{widest}")


def _may_widen(subject: Subject, call: Call) -> bool:
    """Returns whether a cast or an integer tensor may make a result wider than the float inputs."""
    if subject.bound.formula is None or not all(map(is_inexact, call.promoted.values())):
        return True
    return any(node.op is m.cast for node in reachable(subject.traced(call).outputs.values()))


def check_unknown_sizes(trial: Trial) -> str | None:
    """Checks that infer-meta accepts unknown sizes, and that its answer fits the true outputs."""
    sizes = sorted({size for _, array in arrays_in(trial.args) for size in array.shape} - {1})
    for hidden in [*([size] for size in sizes), sizes]:
        args = map_arrays(partial(_hide, hidden), trial.args)
        shown = ", ".join(f"{name}: {v}" for name, v in flatten(args) if isinstance(v, Meta))
        try:
            inferred = dict(flatten(trial.subject.infer(args).outputs))
        except UnknownSizeError:
            return "its infer-meta needs some sizes to be known"
        except Exception as error:
            raise Failed(
                f"for {shown}, infer-meta raises {type(error.__cause__ or error).__name__}: "
                f"{error.__cause__ or error}. A size of -1 is unknown, and infer-meta must take "
                "it, as opgen.broadcast_shapes does and np.broadcast_shapes does not"
            ) from None
        for name, meta in flatten(trial.metas):
            other = inferred.get(name)
            if not other or other.dtype != meta.dtype or not may_be_equal(other.shape, meta.shape):
                raise Failed(f"for {shown}, infer-meta gives {name} as {other}; it can be {meta}")
    return None


def _hide(sizes: list[int], array: Array) -> Meta:
    return Meta((UNKNOWN if size in sizes else size for size in array.shape), array.dtype)

"""Infers a composite's results by running it on arrays that have only shapes and dtypes."""

from collections.abc import Sequence
from typing import Any

from opgen.language.meta import UNKNOWN, Meta
from opgen.language.sizes import explore
from opgen.runtime.call.arguments import each, map_tensors
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.tracing.calls import Recorder


def infer_from_composite(op: BaseOp, args: Sequence[Any]) -> tuple[Any, ...]:
    """Returns a Meta, a list of them or None for each output."""

    def trace() -> list[Any]:
        recorder = Recorder()
        recorder.infers = True
        with recorder.recording():
            results = recorder.body(op, recorder.arguments(op, args, args))
        return [map_tensors(lambda array: array.meta, result) for result in results]

    # With unknown sizes there may be several answers. Those of the likeliest form are joined.
    answers = explore(trace)
    alike = [answer for answer in answers if _form(answer) == _form(answers[0])]
    return tuple(map(_joined, zip(*alike, strict=True)))


def _form(answer: list[Any]) -> list[Any]:
    return [[(meta.ndim, meta.dtype_name) for meta in each(metas)] for metas in answer]


def _joined(options: Sequence[Any]) -> Any:
    """Returns the first option, with -1 for each size that the options disagree on."""
    first = options[0]
    if first is None or len(options) == 1:
        return first
    if isinstance(first, list):
        return list(map(_joined, zip(*options, strict=True)))
    columns = zip(*(meta.shape for meta in options), strict=True)
    return Meta(
        (sizes[0] if len({*sizes}) == 1 else UNKNOWN for sizes in columns), first.dtype_name
    )

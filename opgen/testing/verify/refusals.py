"""Tells an op that declines a call from one that breaks on it."""

import dis
import traceback

from opgen.runtime import spec
from opgen.runtime.call import Call


class Refused(Exception):
    """The op does not take these arguments, and says so."""


class Crashed(Refused):
    """The op does not take these arguments, because its infer-meta function breaks on them."""


def refusal_from(error: Exception) -> Refused:
    """Sorts an error of infer-meta. Only a `raise` of one of the usual types is deliberate."""
    # The runtime raises the error again with the op's name and arguments.
    cause = error.__cause__ if isinstance(error, TypeError | ValueError) else None
    original, last = cause or error, (cause or error).__traceback__
    assert last is not None
    while last.tb_next:
        last = last.tb_next
    is_raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if is_raised and isinstance(original, TypeError | ValueError | NotImplementedError):
        return Refused(str(error))
    place = traceback.extract_tb(last)[0]
    return Crashed(
        f"infer-meta raises {type(original).__name__}: {original} "
        f"(in {place.name}, at `{place.line}`). To refuse a call, raise ValueError"
    )


def check_spans_rows(call: Call) -> None:
    """Raises Refused if `m.take` reads a tensor that is broadcast along the row."""
    if call.case is None or call.space is None:
        return
    for name, shape in call.space.shapes.items():
        is_short = any(shape[axis] != call.space.shape[axis] for axis in call.space.row_axes)
        if is_short and spec.row_key(name) in call.case.operands:
            raise Refused(f"m.take reads {name}, so it must span the row")

"""The checks that a formula's call passes before its kernel runs."""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from opgen import math as m
from opgen.runtime import dtypes, spec
from opgen.runtime.arguments import is_number
from opgen.runtime.call import Call
from opgen.runtime.formulas import apply_pass
from opgen.runtime.pairings import Pairings
from opgen.runtime.symbols import PRIMITIVES
from opgen.runtime.weak.ranges import Ranges
from opgen.runtime.weak.steps import Step, record

if TYPE_CHECKING:
    from opgen.runtime.op import Op


def type_of_input(call: Call, name: str, value: Any) -> str:
    """The type that a kernel computes an argument in.

    A number that is passed as a tensor takes the dtype that the tensors promote to, and stays weak
    if that cannot hold it. An attribute is always weak.
    """
    promoted = call.promoted.get(name)
    if promoted is None:
        weak = dtypes.type_of_number(value)
    elif is_number(value) and dtypes.kind(promoted) == "i" and not dtypes.holds(promoted, value):
        weak = "int"
    else:
        return dtypes.computed_as(promoted)
    is_huge = weak == "int" and not dtypes.holds("int64", value) and has_integers(call)
    return dtypes.HUGE if is_huge else weak


def has_integers(call: Call) -> bool:
    return any(dtypes.kind(dtype) == "i" for dtype in call.promoted.values())


def inputs_of(call: Call, args: Sequence[Any]) -> dict[str, Any]:
    """The arguments that the kernel reads, by name."""
    assert call.case is not None
    operands = call.case.operands
    pairs = zip(call.op.args, args, strict=True)
    return {a.name: v for a, v in pairs if a.name in operands or spec.row_key(a.name) in operands}


def check(call: Call, args: Sequence[Any]) -> None:
    """Raises ValueError for a call that the kernel would answer wrongly. `args` are checked."""
    inputs = inputs_of(call, args)
    (ranges, pairings), length = _traced(call, inputs), _row_length(call)
    if ranges:
        numbers = {name: value for name, value in inputs.items() if is_number(value)}
        if misfit := ranges.misfit(numbers, length):
            raise ValueError(f"{call.op.name}: {misfit}")
    if pairings and not pairings.hold(length):
        raise ValueError(
            f"{call.op.name}: this gradient of m.take was derived for positions that swap elements "
            f"in pairs, and they do not in a row of length {length}: use a length at which they "
            "do, or write the gradient"
        )


def depends_on_numbers(call: Call, args: Sequence[Any]) -> bool:
    """Whether `check` might refuse other numbers of the types that these have."""
    ranges, _ = _traced(call, inputs_of(call, args))
    return ranges is not None and not ranges.always_fit(_row_length(call))


def _row_length(call: Call) -> int:
    assert call.space is not None
    return math.prod(call.space.row)


def _traced(call: Call, inputs: dict[str, Any]) -> tuple[Ranges | None, Pairings | None]:
    assert call.case is not None
    types = [(name, type_of_input(call, name, value)) for name, value in inputs.items()]
    return _trace(
        call.op,
        call.case.kernel,
        tuple((n, t, None if t in dtypes.WEAK else call.args[n].dtype_name) for n, t in types),
        tuple((name, meta.dtype_name) for name, meta in call.outputs.items() if meta is not None),
    )


@cache
def _trace(
    op: "Op",
    kernel: str,
    inputs: tuple[tuple[str, str, str | None], ...],
    outputs: tuple[tuple[str, str], ...],
) -> tuple[Ranges | None, Pairings | None]:
    """What a kernel needs checked for these types. Most need nothing."""
    assert isinstance(op.kernel, spec.Formula)
    case = op.kernel.case_of(kernel)
    known: dict[str, Any] = {key: Step("int", key=key) for key in (spec.INDEX, spec.SIZE)}
    for name, type, dtype in inputs:
        known[name] = known[spec.row_key(name)] = Step(type, dtype, name)
    for step in case.passes:
        for key, value in apply_pass(op, step, known).items():
            combine = case.totals.get(key)
            known[key] = record(PRIMITIVES[combine], (value,)) if combine else value
    stored = [record(m.cast, (known[spec.output_key(name)], dtype)) for name, dtype in outputs]
    ranges = Ranges(stored)
    pairings = Pairings.among(ranges.steps) if op.forward else None
    return None if ranges.always_fit() else ranges, pairings

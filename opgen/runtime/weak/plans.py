"""Plans for calls whose Python numbers decide which kernel is right, or whether any is.

A plan's key has only the type of each number, so such a plan looks at the values in each call.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from opgen.runtime import dtypes
from opgen.runtime.arguments import is_number, picker
from opgen.runtime.backend import Backend, Outs, Run
from opgen.runtime.call import Call, resolve
from opgen.runtime.device import Device
from opgen.runtime.jit.cache import LOCK
from opgen.runtime.overlap import Guarded
from opgen.runtime.spec import Formula
from opgen.runtime.weak import checks

if TYPE_CHECKING:
    from opgen.runtime.op import Op

_MOST_VALUES = 256
_Planner = Callable[[tuple[Any, ...], Outs], Run]


def plan(
    backend: Backend, op: "Op", args: tuple[Any, ...], outs: Outs, needs: Sequence[bool] | None
) -> Run:
    """`backend.plan`, for a plan that will be kept and run with other numbers."""
    planner = partial(backend.plan, op, needs=needs)
    slots = [
        slot
        for slot, arg in enumerate(op.args)
        if (arg.is_tensor or arg.varies) and is_number(args[slot])
    ]
    if not (slots and isinstance(backend, Device) and isinstance(op.kernel, Formula)):
        return planner(args, outs)
    call = resolve(op, args, backend.meta)
    if needs is not None:
        pairs = zip(call.outputs.items(), needs, strict=True)
        call = replace(call, outputs={name: meta if on else None for (name, meta), on in pairs})
    inputs = checks.inputs_of(call, args)
    slots = [slot for slot in slots if op.args[slot].name in inputs]
    may_not_fit = checks.has_integers(call) and any(type(args[slot]) is int for slot in slots)
    if may_not_fit or (slots and checks.depends_on_numbers(call, args)):
        return ByNumbers(call, slots, planner)
    return planner(args, outs)


def decide(run: Run, args: tuple[Any, ...], outs: Outs) -> Run:
    """The plan for calls whose arrays are known to overlap exactly as these do."""
    return run.decide(args, outs) if isinstance(run, Guarded | ByNumbers) else run


class ByNumbers:
    """Checks the numbers in `slots`, and has a plan for each way in which they are passed."""

    def __init__(self, call: Call, slots: list[int], planner: _Planner) -> None:
        self._call, self._slots, self._planner = call, slots, planner
        self._numbers = picker(slots)
        self._by_types: dict[tuple[str, ...], Run] = {}
        self._by_values: dict[tuple[Any, ...], Run] = {}
        # The plan for numbers that fit their dtypes, if its own conversions are all the check that
        # they need.
        self._usual: Run | None = None

    def __call__(self, args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        if usual := self._usual:
            try:
                return usual(args, outs)
            except ValueError:
                if self._find(args, outs) is usual:
                    raise
        return (self._by_values.get(self._numbers(args)) or self._find(args, outs))(args, outs)

    def decide(self, args: tuple[Any, ...], outs: Outs) -> Run:
        def planner(args: tuple[Any, ...], outs: Outs) -> Run:
            return decide(self._find(args, outs), args, outs)

        return ByNumbers(self._call, self._slots, planner)

    def _find(self, args: tuple[Any, ...], outs: Outs) -> Run:
        values = self._numbers(args)
        if not (run := self._by_values.get(values)):
            if len(self._by_values) >= _MOST_VALUES:
                self._by_values.clear()
            run = self._by_values[values] = self._choose(self._call.op.check(args), outs)
        return run

    def _choose(self, args: tuple[Any, ...], outs: Outs) -> Run:
        try:
            checks.check(self._call, args)
        except ValueError as error:
            return partial(_refuse, str(error))
        declared = [self._call.op.args[slot] for slot in self._slots]
        pairs = zip(declared, self._numbers(args), strict=True)
        types = tuple(checks.type_of_input(self._call, arg.name, value) for arg, value in pairs)
        if types not in self._by_types:
            with LOCK:
                self._by_types[types] = self._planner(args, outs)
            is_unusual = any(
                type == dtypes.HUGE or (type == "int" and arg.is_tensor)
                for arg, type in zip(declared, types, strict=True)
            )
            if not (is_unusual or checks.depends_on_numbers(self._call, args)):
                self._usual = self._by_types[types]
        return self._by_types[types]


def _refuse(message: str, args: tuple[Any, ...], outs: Outs) -> NoReturn:
    raise ValueError(message)

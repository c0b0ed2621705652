"""Symbols that record a formula's steps with their types, for the checks made on the host."""

import itertools
from collections.abc import Iterable
from typing import Any

from opgen.runtime.symbols import Primitive, Typed

_numbers = itertools.count()


class Step(Typed):
    """An input, known by its key, or a primitive applied to steps and constants."""

    op: Primitive | None = None
    args: tuple[Any, ...] = ()
    # The type that each argument is converted to.
    converted: tuple[Any, ...] = ()

    def __init__(self, type: str, dtype: str | None = None, key: str = "") -> None:
        super().__init__(type, dtype)
        self.key, self.number = key, next(_numbers)

    def apply(self, primitive: Primitive, args: tuple[Any, ...]) -> "Step":
        return record(primitive, args)


def record(primitive: Primitive, args: tuple[Any, ...]) -> Step:
    """The step that applies a primitive, even if all of its arguments are constants."""
    converted, result = primitive.signature(args)
    step = Step(result)
    step.op, step.args, step.converted = primitive, args, converted
    return step


def leading_to(results: Iterable[Any]) -> list[Step]:
    """The steps that `results` depend on, each after its arguments."""
    found: dict[int, Step] = {}
    pending = list(results)
    while pending:
        if isinstance(step := pending.pop(), Step) and step.number not in found:
            found[step.number] = step
            pending += step.args
    return [found[number] for number in sorted(found)]


def keys_behind(value: Any) -> list[str]:
    """The keys of the inputs that a value depends on."""
    return [step.key for step in leading_to([value]) if step.op is None]

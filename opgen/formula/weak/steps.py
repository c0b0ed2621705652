"""Symbols that record a formula's steps with their types, for the checks made on the host."""

import itertools
from collections.abc import Iterable
from typing import Any

from opgen.language.operands import Operand
from opgen.language.symbols import Primitive, Typed

_numbers = itertools.count()


class TypedNode(Typed):
    """A step: an operand that the formula reads, or a primitive applied to steps and constants."""

    op: Primitive | None = None
    args: tuple[Any, ...] = ()
    # The arguments are converted to these types.
    converted: tuple[Any, ...] = ()

    def __init__(self, type: str, dtype: str | None = None, operand: Any = None) -> None:
        super().__init__(type, dtype)
        self.operand, self.number = operand, next(_numbers)

    def apply(self, primitive: Primitive, args: tuple[Any, ...]) -> "TypedNode":
        return record(primitive, args)


def record(primitive: Primitive, args: tuple[Any, ...]) -> TypedNode:
    """Returns a step that applies a primitive, even if all of its arguments are constants."""
    converted, result = primitive.signature(args)
    step = TypedNode(result)
    step.op, step.args, step.converted = primitive, args, converted
    return step


def leading_to(results: Iterable[Any]) -> list[TypedNode]:
    """Returns the steps that `results` depend on, each after its arguments."""
    found: dict[int, TypedNode] = {}
    pending = list(results)
    while pending:
        if isinstance(step := pending.pop(), TypedNode) and step.number not in found:
            found[step.number] = step
            pending += step.args
    return [found[number] for number in sorted(found)]


def operands_behind(value: Any) -> list[Operand]:
    """Returns the operands that a value depends on."""
    return [step.operand for step in leading_to([value]) if step.op is None]

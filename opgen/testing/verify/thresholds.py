"""Finds the numbers at which an op may change its behaviour: its constants and its attributes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from types import CodeType
from typing import Any

from opgen.formula.graph import Node, reachable
from opgen.language.operands import SCALAR, Operand
from opgen.runtime import spec
from opgen.testing.verify.subject import Args, Subject

# A constant below this in a gradient is assumed to guard against division by zero.
_SMALLEST_IN_GRADIENT = 1e-4


def thresholds(subject: Subject, args: Args) -> list[float]:
    """Returns the magnitudes of the attributes in `args`, and of the entry's `constants`."""
    return _sizes([*constants(subject), *args.values()])


@lru_cache(maxsize=8)
def constants(subject: Subject) -> list[float]:
    """Returns the magnitudes of the constants in an entry and in the entries it differentiates."""
    own = _sizes(_numbers_in(subject, set()))
    if subject.lower is None:
        return own
    return _sizes([*constants(subject.lower), *(c for c in own if c >= _SMALLEST_IN_GRADIENT)])


def constants_beside(subject: Subject, attribute: str) -> list[float]:
    """Returns the magnitudes of the constants that share an operation with a forward attribute."""
    own = subject.own_name(attribute)
    read = Operand.input(own or "", SCALAR)
    meetings = (n for n in _nodes(subject) if any(arg.operand == read for arg in n.inputs))
    below = constants_beside(subject.lower, attribute) if subject.lower else []
    return _sizes([*below, *(arg for node in meetings for arg in node.args)])


def _sizes(values: Iterable[Any]) -> list[float]:
    sizes = {abs(float(value)) for value in values if type(value) in (int, float)}
    return sorted(size for size in sizes if 0 < size < math.inf)


def _nodes(subject: Subject) -> list[Node]:
    cases = subject.bound.formula.traced if subject.bound.formula else ()
    return reachable(value for case in cases for value in case.outputs.values())


def _numbers_in(subject: Subject, seen: set[str]) -> Iterator[Any]:
    seen.add(subject.name)
    yield from (arg for node in _nodes(subject) for arg in node.args)
    yield from _literals(getattr(subject.option("reference"), "__code__", None))
    kernel = subject.op.kernel
    if isinstance(kernel, spec.Composite) and subject.bound.found:
        yield from _literals(getattr(subject.bound.found.declaration.function, "__code__", None))
    if isinstance(kernel, spec.Invoke):
        yield from (p.value for p in kernel.params or () if isinstance(p, spec.Constant))
    for name in subject.callees:
        if name not in seen and name in subject.entries:
            yield from _numbers_in(replace(subject, bound=subject.entries[name]), seen)


def _literals(code: CodeType | None) -> Iterator[Any]:
    for value in code.co_consts if code else ():
        yield from _literals(value) if isinstance(value, CodeType) else [value]

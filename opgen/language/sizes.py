"""Lets a composite's Python code compute with sizes that are not known.

Arithmetic on an unknown size gives an unknown size. A comparison could go either way, so `explore`
runs the code once for each way. A run that raises an error describes a call that would be refused,
and is left out.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NoReturn, TypeVar

_Result = TypeVar("_Result")
_MOST_RUNS = 512


class UnknownSizeError(ValueError):
    """The answer depends on a size that is not known, as the length of a list of results may."""


@dataclass
class _Run:
    # Each item is true if that comparison takes its less likely outcome.
    departures: list[bool] = field(default_factory=list)
    count: int = 0


_RUN: ContextVar[_Run | None] = ContextVar("run", default=None)


def _decide(likely: bool) -> bool:
    if (run := _RUN.get()) is None:
        return likely
    if run.count == len(run.departures):
        run.departures.append(False)
    run.count += 1
    return likely != run.departures[run.count - 1]


def _comparison(likely: bool, is_certain: Callable[[Any], bool]) -> Any:
    def compare(self: "Unknown", other: Any) -> bool:
        if not isinstance(other, int | float | Unknown):
            return NotImplemented
        is_known = not isinstance(other, Unknown) and self is SIZE and is_certain(other)
        return likely if is_known else _decide(likely)

    return compare


class Unknown:
    """An unknown number. It is a `SIZE`, which is not negative, an `INTEGER`, or any `NUMBER`."""

    def _unknown(self, *others: Any) -> Any:
        # An array then does the arithmetic. A list asks for an index, which is refused.
        if not all(isinstance(other, Real | Unknown) for other in others):
            return NotImplemented
        is_whole = all(
            v is not NUMBER and isinstance(v, Integral | Unknown) for v in (self, *others)
        )
        return INTEGER if is_whole else NUMBER

    def _quotient(self, other: Any) -> Any:
        return NUMBER._unknown(other)

    def _rounded(self) -> "Unknown":
        return INTEGER

    def _refuse(self) -> NoReturn:
        raise UnknownSizeError(
            "infer-meta depends on a size or a value that is not known: keep it out of int(), "
            "float() and range(), as math.trunc allows, or write the infer-meta function"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _unknown
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __neg__ = __abs__ = _unknown
    __truediv__ = __rtruediv__ = _quotient
    __ceil__ = __floor__ = __round__ = __trunc__ = _rounded
    __index__ = __int__ = __float__ = _refuse
    __eq__ = _comparison(False, lambda other: other < 0)
    __ne__ = _comparison(True, lambda other: other < 0)
    __lt__ = _comparison(False, lambda other: other <= 0)
    __le__ = _comparison(False, lambda other: other < 0)
    __gt__ = _comparison(True, lambda other: other < 0)
    __ge__ = _comparison(True, lambda other: other <= 0)
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return _decide(True)

    def __repr__(self) -> str:
        return "?"


SIZE, INTEGER, NUMBER = Unknown(), Unknown(), Unknown()


def has_unknown(*values: Any) -> bool:
    return any(isinstance(value, Unknown) for value in values)


def explore(function: Callable[[], _Result]) -> list[_Result]:
    """Returns the result of each run that succeeds, likeliest first, or raises the first error."""
    results, errors, run = [], [], _Run()
    for _ in range(_MOST_RUNS):
        token = _RUN.set(run)
        try:
            results.append(function())
        except UnknownSizeError:
            raise
        except (TypeError, ValueError, IndexError, ZeroDivisionError) as error:
            errors.append(error)
        finally:
            _RUN.reset(token)
        departures = run.departures
        while departures and departures[-1]:
            departures.pop()
        if not departures and not results:
            raise errors[0]
        if not departures:
            return results
        run = _Run([*departures[:-1], True])
    raise UnknownSizeError("too many of its branches depend on sizes that are not known")

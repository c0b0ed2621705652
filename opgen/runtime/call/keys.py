"""Builds each argument's part of a plan's key, which holds all that the plan depends on."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from opgen.language.meta import Meta


class _PlanKeys(dict[type, Callable[[Any], Any]]):
    """Maps an exact type to its key function. Plans are kept only for array types listed here."""

    def __missing__(self, kind: type) -> Callable[[Any], Any]:
        if issubclass(kind, np.generic):
            return type
        return _itself if issubclass(kind, np.dtype) else _unhashable


def _itself(value: Any) -> Any:
    return value


def _unhashable(value: Any) -> list[Any]:
    return []


def _items(values: Any) -> tuple[Any, ...]:
    return tuple(
        (type(value), value) if type(value) in (int, float) else PLAN_KEYS[type(value)](value)
        for value in values
    )


PLAN_KEYS = _PlanKeys()
PLAN_KEYS[np.ndarray] = attrgetter("dtype", "shape", "strides")
PLAN_KEYS.update(dict.fromkeys((bool, int, float, complex, type(None)), type))
PLAN_KEYS.update(dict.fromkeys((str, type, Meta), _itself))
PLAN_KEYS.update(dict.fromkeys((list, tuple), _items))

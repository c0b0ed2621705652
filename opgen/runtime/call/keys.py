"""Builds each argument's part of a plan's key, which holds all that the plan depends on."""

import marshal
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from opgen.language.meta import Meta

# From this length on, a list of arrays is handled in bulk.
MANY = 16
# This maps an array type to a function that gives the key of a list which starts with one.
# The function gives None for a list that it cannot describe.
LIST_KEYS: dict[type, Callable[[tuple[Any, ...]], Any]] = {}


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


def attribute_key(positions: Sequence[int]) -> Callable[[Sequence[Any]], Any]:
    """Returns the key function of a composite's attributes, which it may use in any way."""
    pick = itemgetter(*positions)

    def key(args: Sequence[Any]) -> Any:
        # Both forms serve for lists, and tell 1 from 1.0 and -0.0 from 0.0. Bytes are quicker.
        try:
            return marshal.dumps(pick(args), 2)
        except ValueError:
            return repr(pick(args))

    return key


def is_hashable(key: tuple[Any, ...]) -> bool:
    try:
        hash(key)
    except TypeError:
        return False
    return True


def keep(cache: dict[Any, Any], key: Any, value: Any, most: int) -> None:
    """Adds an entry to a cache. A cache that has `most` entries first drops its oldest eighth."""
    if len(cache) >= most:
        # Other threads may be changing the cache, and copying its keys is one atomic step.
        for oldest in list(cache)[: most // 8]:
            cache.pop(oldest, None)
    cache[key] = value


def keys_of(values: Sequence[Any], lists: Collection[int]) -> list[Any]:
    """Returns each value's key. `lists` has the positions at which lists of tensors belong."""
    # The outputs of a call that works in place are its own lists over again.
    seen: dict[int, int] = {}
    keys: list[Any] = []
    for position, value in enumerate(values):
        if position not in lists or type(value) not in (list, tuple):
            keys.append(PLAN_KEYS[type(value)](value))
        elif (first := seen.setdefault(id(value), position)) != position:
            keys.append(first)
        else:
            kind = type(value[0]) if value else tuple
            in_bulk = (len(value) >= MANY or kind is np.ndarray) and LIST_KEYS.get(kind)
            key = in_bulk and in_bulk(tuple(value))
            keys.append(key or tuple([PLAN_KEYS[type(item)](item) for item in value]))
    return keys


PLAN_KEYS = _PlanKeys()
PLAN_KEYS[np.ndarray] = attrgetter("dtype", "shape", "strides")
PLAN_KEYS.update(dict.fromkeys((bool, int, float, complex, type(None)), type))
PLAN_KEYS.update(dict.fromkeys((str, type, Meta), _itself))
PLAN_KEYS.update(dict.fromkeys((list, tuple), _items))

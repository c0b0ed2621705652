"""What a plan depends on in each kind of argument, as a key that is quick to build."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from opgen.runtime.meta import Meta


class _Layouts(dict[type, Callable[[Any], Any]]):
    """By exact type. A back end adds its arrays' type here to have its plans kept."""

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
        (type(value), value) if type(value) in (int, float) else LAYOUTS[type(value)](value)
        for value in values
    )


LAYOUTS = _Layouts()
LAYOUTS[np.ndarray] = attrgetter("dtype", "shape", "strides")
LAYOUTS.update(dict.fromkeys((bool, int, float, complex, type(None)), type))
LAYOUTS.update(dict.fromkeys((str, type, Meta), _itself))
LAYOUTS.update(dict.fromkeys((list, tuple), _items))


def _no_fingerprint(values: tuple[Any, ...], counts: Any) -> bytes | None:
    return None


# A quicker key, for calls on NumPy arrays alone. The CPU back end puts its native one here.
fingerprint: Callable[[tuple[Any, ...], Any], bytes | None] = _no_fingerprint

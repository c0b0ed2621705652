"""Decides where an op's results go, from its `like=` and its `Place` attribute."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgen.runtime.call import registry
from opgen.runtime.call.arguments import check_attribute, map_tensors
from opgen.runtime.call.arrays import LIKE
from opgen.runtime.call.package import BaseOp


def place_of(op: BaseOp, args: Sequence[Any]) -> str | None:
    pairs = zip(op.args, args, strict=True)
    return next((check_attribute(op.name, a, v) for a, v in pairs if a.kind == "Place"), None)


def destination(op: BaseOp, like: Any, place: str | None) -> Any:
    """Returns an array in the library of `like`, and on the device that `place` names if any."""
    like = LIKE.get() if like is None else like
    try:
        backend = registry.get("cpu") if like is None else registry.owner_of(like)
    except TypeError as error:
        raise TypeError(
            f"{op.name}: like {str(error).replace(' or a Python number', '')}"
        ) from None
    if place is None:
        return like
    try:
        if (placed := backend.placed(like, place)) is not None:
            return placed
        return np.empty(0) if place == "cpu" else registry.get("cuda").placed(None, place)
    except registry.BackendError as error:
        raise registry.BackendError(f"{op.name}: place is {place!r}, but {error}") from None


def moved(results: Sequence[Any], like: Any) -> list[Any]:
    """Returns the results in the library of `like` and on its device."""
    target = registry.owner_of(like)
    return [
        map_tensors(lambda array: target.moved(array, registry.owner_of(array), like), result)
        for result in results
    ]

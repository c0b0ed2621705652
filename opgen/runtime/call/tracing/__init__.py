"""Traces composites, differentiates their traces, and replays them on any back end."""

from collections.abc import Sequence
from typing import Any

from opgen.undisturbed import import_whole


def load(name: str) -> Any:
    """Imports one of this package's modules late, since many programs call no composite."""
    return import_whole(f"{__name__}.{name}")


def infer_from_composite(op: Any, args: Sequence[Any]) -> tuple[Any, ...]:
    """Returns a Meta, a list of them or None for each output."""
    return load("inference").infer_from_composite(op, args)

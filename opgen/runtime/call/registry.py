"""Finds the back end of an array. Built-in ones register here, and plug-ins are entry points."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.runtime.call.arguments import each
from opgen.runtime.call.arrays import LIKE
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.package import BaseOp
from opgen.undisturbed import import_whole, signals_held

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "opgen.backends"
# Each value names a class as "module:name". Its module is imported when it is first needed.
_BUILT_IN: dict[str, str] = {}
_FRAMEWORKS: dict[str, str] = {}


def add_device(name: str, reference: str) -> None:
    """Registers a back end that has kernels, which can be listed, compiled and verified."""
    _BUILT_IN[name] = reference


def add_framework(module: str, reference: str) -> None:
    """Registers a back end that runs ops through the others, for the arrays of `module`."""
    _FRAMEWORKS[module] = reference


class BackendError(RuntimeError):
    """A back end is unknown, or cannot run on this machine."""


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    points = import_whole("importlib.metadata").entry_points(group=GROUP)
    found = {point.name: point for point in points}
    return {name: found[name] for name in sorted(found) if name not in _BUILT_IN}


def names() -> list[str]:
    return [*sorted(_BUILT_IN), *_plugins()]


def _instantiate(reference: str) -> Backend:
    module, _, attribute = reference.partition(":")
    return getattr(import_whole(module), attribute)()


@cache
def framework(name: str) -> Backend:
    """Returns the back end for a framework's arrays, and so imports the framework."""
    backend = _instantiate(_FRAMEWORKS[name])
    backend.name = name
    return backend


def _framework_of(array: Any) -> Backend | None:
    for base in type(array).__mro__:
        name = base.__module__.partition(".")[0]
        if name in _FRAMEWORKS and framework(name).owns(array):
            return framework(name)
    return None


@cache
def _load(name: str) -> Backend | str:
    """Returns the back end, or why it failed to load. A broken plug-in must not affect others."""
    if name in _BUILT_IN:
        backend = _instantiate(_BUILT_IN[name])
    else:
        try:
            with signals_held():
                loaded = _plugins()[name].load()
            backend = loaded() if callable(loaded) else loaded
            if not isinstance(backend, Backend):
                raise TypeError(f"{_plugins()[name].value} is not an opgen.Backend")
        except (Exception, SystemExit) as error:
            return f"the {name} back end failed to load: {type(error).__name__}: {error}"
    backend.name = name
    return backend


def get(name: str) -> Backend:
    if name not in _BUILT_IN and name not in _plugins():
        raise BackendError(f"no back end is called {name!r}; there are {', '.join(names())}")
    backend = _load(name)
    if isinstance(backend, str):
        raise BackendError(backend)
    return backend


def owner_of(array: Any) -> Backend:
    """Returns an array's back end. Plug-ins go first, to claim subclasses or DLPack producers."""
    if type(array) is np.ndarray or isinstance(array, np.generic):
        return get("cpu")
    failures: list[str] = []
    found = (
        _first_owner(_plugins(), array, failures)
        or _framework_of(array)
        or _first_owner(sorted(_BUILT_IN, reverse=True), array, failures)
    )
    if found is None:
        kind = type(array)
        raise TypeError(
            f"must be an array or a Python number, and no back end takes "
            f"{kind.__module__}.{kind.__qualname__}{''.join(failures)}"
        )
    return found


def _first_owner(names: Iterable[str], array: Any, failures: list[str]) -> Backend | None:
    for name in names:
        try:
            if get(name).owns(array):
                return get(name)
        except BackendError as error:
            failures.append(f"; {error}")
        except Exception as error:
            failures.append(f"; the {name} back end failed on it: {type(error).__name__}: {error}")
    return None


def named_arrays(
    op: BaseOp, args: Sequence[Any], outs: Sequence[Any] | None
) -> Iterator[tuple[str, Any]]:
    """Yields each array of a call, with the name that the caller knows it by."""
    named = [(arg.name, value) for arg, value in zip(op.args, args, strict=True) if arg.is_tensor]
    for name, value in named + [("out", out) for out in outs or ()]:
        for item in each(value):
            if not is_number(item) and not isinstance(item, Meta):
                yield name, item


def owner(op: BaseOp, args: Sequence[Any], outs: Sequence[Any] | None = None) -> Backend:
    """Returns the back end that owns a call's arrays, or raises ValueError if they are mixed."""
    owners: dict[Backend, str] = {}
    for name, array in named_arrays(op, args, outs):
        try:
            owners.setdefault(owner_of(array), name)
        except TypeError as error:
            raise TypeError(f"{op.name}: {name} {error}") from None
    if len(owners) == 2 and any(backend.takes_numpy for backend in owners):
        owners.pop(get("cpu"), None)
    if len(owners) > 1:
        places = " and ".join(f"{name} is on {backend.name}" for backend, name in owners.items())
        raise ValueError(f"{op.name}: {places}; move them to one device")
    if not owners and op.takes_like and LIKE.get() is not None:
        return owner_of(LIKE.get())
    return next(iter(owners), None) or get("cpu")

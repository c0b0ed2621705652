"""The registry of back ends: the built-in ones, and plug-ins from the entry points."""

import importlib
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from opgen.runtime.arguments import each, is_number
from opgen.runtime.backend import Backend
from opgen.runtime.meta import Meta

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

    from opgen.runtime.op import Op

GROUP = "opgen.backends"
_BUILT_IN = {
    "cpu": "opgen.runtime.cpu.backend:Cpu",
    "cuda": "opgen.runtime.cuda.backend:Cuda",
    "cuda-emulated": "opgen.testing.emulated:EmulatedCuda",
}


class BackendError(RuntimeError):
    """A back end is unknown, or cannot run on this machine."""


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    found = {point.name: point for point in entry_points(group=GROUP)}
    return {name: found[name] for name in sorted(found) if name not in _BUILT_IN}


def names() -> list[str]:
    return [*_BUILT_IN, *_plugins()]


@cache
def _load(name: str) -> Backend | str:
    """The back end, or why it is broken. A plug-in's failure must not reach anyone else's ops."""
    if name in _BUILT_IN:
        module, _, attribute = _BUILT_IN[name].partition(":")
        backend = getattr(importlib.import_module(module), attribute)()
    else:
        try:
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
    """Plug-ins are asked first, so that one may own a subclass or a DLPack producer."""
    if type(array) is np.ndarray or isinstance(array, np.generic):
        return get("cpu")
    failures = []
    for name in (*_plugins(), *reversed(_BUILT_IN)):
        try:
            if get(name).owns(array):
                return get(name)
        except BackendError as error:
            failures.append(f"; {error}")
        except Exception as error:
            failures.append(f"; the {name} back end failed on it: {type(error).__name__}: {error}")
    kind = type(array)
    raise TypeError(
        f"must be an array or a Python number, and no back end takes "
        f"{kind.__module__}.{kind.__qualname__}{''.join(failures)}"
    )


def owner(op: "Op", args: Sequence[Any], outs: Sequence[Any] | None = None) -> Backend:
    """The one back end that all the arrays of a call belong to."""
    named = [(arg.name, value) for arg, value in zip(op.args, args, strict=True) if arg.is_tensor]
    owners: dict[Backend, str] = {}
    for name, value in named + [("out", out) for out in outs or ()]:
        for item in each(value):
            if not is_number(item) and not isinstance(item, Meta):
                try:
                    owners.setdefault(owner_of(item), name)
                except TypeError as error:
                    raise TypeError(f"{op.name}: {name} {error}") from None
    if len(owners) > 1:
        places = " and ".join(f"{name} is on {backend.name}" for backend, name in owners.items())
        raise ValueError(f"{op.name}: {places}; move them to one device")
    return next(iter(owners), None) or get("cpu")

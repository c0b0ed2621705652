"""The registry of back ends: the built-in ones, and plug-ins from the entry points."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from opgen.runtime.arguments import each, is_number
from opgen.runtime.backend import Backend
from opgen.runtime.jit.undisturbed import import_whole, signals_held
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
# By the top-level module that defines their arrays. They run ops through the back ends above, and
# have no kernels of their own to list, compile or verify.
_FRAMEWORKS = {
    "torch": "opgen.runtime.frameworks.torch.backend:Torch",
    "paddle": "opgen.runtime.frameworks.paddle:Paddle",
    "dask": "opgen.runtime.frameworks.dask.backend:Dask",
}


class BackendError(RuntimeError):
    """A back end is unknown, or cannot run on this machine."""


@cache
def _plugins() -> dict[str, "EntryPoint"]:
    points = import_whole("importlib.metadata").entry_points(group=GROUP)
    found = {point.name: point for point in points}
    return {name: found[name] for name in sorted(found) if name not in _BUILT_IN}


def names() -> list[str]:
    return [*_BUILT_IN, *_plugins()]


def _instantiate(reference: str) -> Backend:
    module, _, attribute = reference.partition(":")
    return getattr(import_whole(module), attribute)()


@cache
def framework(name: str) -> Backend:
    """The back end for a framework's arrays. This imports the framework."""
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
    """The back end, or why it is broken. A plug-in's failure must not reach anyone else's ops."""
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
    """Plug-ins are asked first, so that one may own a subclass or a DLPack producer."""
    if type(array) is np.ndarray or isinstance(array, np.generic):
        return get("cpu")
    failures: list[str] = []
    found = (
        _first_owner(_plugins(), array, failures)
        or _framework_of(array)
        or _first_owner(reversed(_BUILT_IN), array, failures)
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
    op: "Op", args: Sequence[Any], outs: Sequence[Any] | None
) -> Iterator[tuple[str, Any]]:
    """Each array of a call, with the name that its caller knows it by."""
    named = [(arg.name, value) for arg, value in zip(op.args, args, strict=True) if arg.is_tensor]
    for name, value in named + [("out", out) for out in outs or ()]:
        for item in each(value):
            if not is_number(item) and not isinstance(item, Meta):
                yield name, item


def owner(op: "Op", args: Sequence[Any], outs: Sequence[Any] | None = None) -> Backend:
    """The one back end that all the arrays of a call belong to."""
    owners: dict[Backend, str] = {}
    for name, array in named_arrays(op, args, outs):
        try:
            owners.setdefault(owner_of(array), name)
        except TypeError as error:
            raise TypeError(f"{op.name}: {name} {error}") from None
    if {backend.name for backend in owners} == {"cpu", "dask"}:
        # As in Dask's own functions, a NumPy array counts as one chunk.
        return framework("dask")
    if len(owners) > 1:
        places = " and ".join(f"{name} is on {backend.name}" for backend, name in owners.items())
        raise ValueError(f"{op.name}: {places}; move them to one device")
    return next(iter(owners), None) or get("cpu")

"""The op that each function of a generated package calls at run time."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, cast

from opgen.language.arrays import RECORDER, Array
from opgen.language.dtypes import NUMBERS
from opgen.runtime.call import places, registry
from opgen.runtime.call.arguments import each, positional_args
from opgen.runtime.call.arrays import LIKE, Needs, Outs, Run
from opgen.runtime.call.backend import Backend, decide
from opgen.runtime.call.keys import PLAN_KEYS, is_hashable, keys_of
from opgen.runtime.call.package import BaseOp, Package
from opgen.runtime.call.plans import Plans
from opgen.runtime.call.resolve import infer
from opgen.runtime.call.sequences import with_arrays
from opgen.runtime.spec import Arg, Composite, Indexed
from opgen.undisturbed import LOCK

_Function = TypeVar("_Function", bound=Callable[..., Any])
_NUMERIC = ("bool", "int", "float", "Scalar")


class Op(Plans, BaseOp):
    """Finds and keeps the plan of each call. Its arguments are those of `BaseOp`."""

    def __init__(self, package: Package, name: str, **fields: Any) -> None:
        BaseOp.__init__(self, package, name, **fields)
        Plans.__init__(self, self)
        args = self.args
        self._is_single = len(self.outputs) == 1
        self._wanted: dict[Any, tuple[bool, ...]] = {}
        # These are the numeric attributes whose values a plan depends on.
        self._numbers = [k for k in self._fixed if args[k].kind in _NUMERIC]
        self._lists = {k for k, arg in enumerate(args) if arg.is_tensor and arg.is_list}
        self._lists |= {k for k, output in enumerate(self.outputs, len(args)) if output.is_list}
        self._keys_attributes = isinstance(self.kernel, Composite | Indexed)
        package.ops.made[name] = self

    def check(self, args: Sequence[Any]) -> tuple[Any, ...]:
        return super().check(with_arrays(self, args))

    def call(self, args: tuple[Any, ...], out: Any = None, needs: Any = None) -> Any:
        """Runs the op, and returns the results as the op's function does."""
        if out is None and needs is None:
            # The commonest call finds its plan without `run`.
            plan = self._plans.get(self.fingerprint(args, self.keyed)) or self.run
            results = plan(args, None)
        else:
            outs = None if out is None else self._outs(out)
            results = self.run(args, outs, None if needs is None else self._needs(needs))
        return results[0] if self._is_single else self.public(results)

    def create(self, args: tuple[Any, ...], out: Any = None, like: Any = None) -> Any:
        """Runs an op that takes `like=`. Its results follow that, its arrays, and its place."""
        place = places.place_of(self, args)
        if RECORDER.get() and place is not None:
            raise ValueError(
                f"{self.name}: place must be None in a composite, which has one device"
            )
        if RECORDER.get() or (like is None and place is None):
            return self.call(args, out)
        args = tuple(with_arrays(self, args)) if self.tensors else args
        first = next((array for _, array in registry.named_arrays(self, args, None)), None)
        like = places.destination(self, first if like is None else like, place)
        token = LIKE.set(like)
        try:
            if first is None or out is not None:
                return self.call(args, out)
            return self.public(places.moved(self.run(args), like))
        finally:
            LIKE.reset(token)

    def call_in_place(self, args: tuple[Any, ...], needs: Any = None) -> Any:
        if needs is None:
            results = self.run(args, self._overwritten((*args, None)))
        else:
            wanted = self._needs(needs)
            results = self.run(args, self.targets(args, wanted), wanted)
        return results[0] if self._is_single else self.public(results)

    def plan_of(self, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        run, is_kept = self._find_plan(args, outs, needs)
        return decide(run, args, outs) if is_kept else functools.partial(self.run, needs=needs)

    def _find_plan(self, args: tuple[Any, ...], outs: Outs, needs: Needs) -> tuple[Run, bool]:
        if (recorder := RECORDER.get()) and (self.takes_like or _has_traced(args + (outs or ()))):
            return lambda args, outs: recorder.call(self, args, outs, needs), False
        parts: list[Any]
        if self._keys_attributes:
            parts = [needs, self._attributes and self._attributes(args)]
        else:
            parts = [needs, *[args[k] if type(args[k]) in NUMBERS else None for k in self._numbers]]
        if self.takes_like:
            parts.append(PLAN_KEYS[type(LIKE.get())](LIKE.get()))
        if self._lists:
            parts += keys_of(args + (outs or ()), self._lists)
        else:
            for value in args if outs is None else args + outs:
                parts.append(PLAN_KEYS[type(value)](value))
        key = tuple(parts)
        try:
            return self._plans[key], True
        except (KeyError, TypeError):
            pass
        checked = self.check(args)
        if not all(map(_is_plain, self.args, args, checked)):
            return lambda _, outs: self.run(checked, outs, needs), False
        # Planning imports modules, and a child process forked midway could never finish importing.
        with LOCK:
            backend = registry.owner(self, checked, outs)
            if not self.takes_like:
                self.fingerprint = backend.fingerprint() or self.fingerprint
            if not is_hashable(key):
                run = backend.plan(self, checked, outs, needs)
                return lambda _, outs: run(checked, outs), False
            run = backend.plan_to_keep(self, checked, outs, needs)
        self._keep(key, run)
        return run, True

    def _planner(self, args: tuple[Any, ...], outs: Outs) -> Backend:
        return registry.owner(self, args, outs)

    def infers(self, rule: _Function) -> _Function:
        """Decorates the op's infer-meta function, and gives it all the checks of a real call."""
        return checked_rule(self.package, self.name, rule)

    def _outs(self, out: Any) -> tuple[Any, ...]:
        if self._is_single and type(out) is not tuple:
            return (out,)
        visible = self.visible(self.outputs)
        if len(visible) == 1 and (visible[0].is_list or not isinstance(out, tuple)):
            out = (out,)
        if not isinstance(out, tuple | list) or len(out) != len(visible):
            names = ", ".join(output.name for output in visible)
            raise TypeError(f"{self.name}: out must be a tuple with an item for each of {names}")
        given = iter(out)
        return tuple(None if output.intermediate else next(given) for output in self.outputs)

    def _needs(self, needs: Iterable[str]) -> tuple[bool, ...]:
        wanted = (needs,) if isinstance(needs, str) else tuple(needs)
        if wanted not in self._wanted:
            names = [output.name for output in self.outputs]
            for name in (name for name in wanted if name not in names):
                raise ValueError(f"{self.name}: needs may hold {', '.join(names)}, not {name!r}")
            self._wanted[wanted] = tuple(name in wanted for name in names)
        return self._wanted[wanted]


def checked_rule(package: Package, name: str, rule: _Function) -> _Function:
    """Registers an infer-meta function, and returns one with all the checks of a real call."""
    package.rules[name] = rule

    @functools.wraps(rule)
    def infer_meta(*args: Any, **kwargs: Any) -> Any:
        op = package.ops[name]
        return op.public(tuple(infer(op, positional_args(rule, args, kwargs)).outputs.values()))

    return cast(_Function, infer_meta)


def _is_plain(arg: Arg, given: Any, checked: Any) -> bool:
    if arg.is_tensor:
        return given is checked
    if not is_hashable((PLAN_KEYS[type(given)](given),)):
        return not is_hashable((PLAN_KEYS[type(checked)](checked),))
    # An array or a NumPy scalar is not in the key by value. Any other attribute is, so the plan
    # may keep its checked form.
    return not any(hasattr(item, "item") and not isinstance(item, type) for item in each(given))


def _has_traced(values: Sequence[Any]) -> bool:
    return any(isinstance(item, Array) for value in values for item in each(value))

"""An op at run time: what each function of a generated package calls."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from opgen.runtime import backends, layouts
from opgen.runtime.arguments import NUMBERS, check_attribute, check_tensor, each, picker
from opgen.runtime.call import Call, resolve
from opgen.runtime.frameworks import dynamo
from opgen.runtime.jit.cache import LOCK
from opgen.runtime.layouts import LAYOUTS
from opgen.runtime.meta import Meta
from opgen.runtime.spec import Arg, Forward, Invoke, Kernel, Output, pick
from opgen.runtime.weak import plans

if TYPE_CHECKING:
    from opgen.runtime.backend import Run
    from opgen.runtime.package import Package

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Per op. A program that keeps meeting new shapes plans again; it does not grow without end.
_MOST_PLANS = 1024
_NUMERIC = ("bool", "int", "float", "Scalar")


class Op:
    # The body of the op's infer-meta function, which `infers` sets.
    rule: Callable[..., Any]

    def __init__(
        self,
        package: "Package",
        name: str,
        *,
        args: tuple[Arg, ...],
        outputs: tuple[Output, ...],
        kernel: Kernel,
        forward: Forward | None = None,
        backward: str | None = None,
        no_gradient: str = "its entry has no `backward`",
    ) -> None:
        self.package = package
        self.name = name
        self.args = args
        self.outputs = outputs
        self.kernel = kernel
        self.forward = forward
        self.backward = backward
        self.no_gradient = no_gradient
        self.tensors = tuple(arg for arg in args if arg.is_tensor)
        self._plans: dict[Any, Run] = {}
        self._is_single = len(outputs) == 1
        self._is_all_visible = not any(output.intermediate for output in outputs)
        self._counts = np.array([len(self.tensors), len(args)], np.int64)
        self._wanted: dict[Any, tuple[bool, ...]] = {}
        fixed = [k for k, arg in enumerate(args) if not arg.is_tensor and not arg.varies]
        # The attributes on whose values a plan depends, and the numbers among them.
        self._attributes = itemgetter(*fixed) if fixed else None
        self._numbers = [k for k in fixed if args[k].kind in _NUMERIC]
        positions = {arg.name: k for k, arg in enumerate(args)}
        self._overwritten = picker(
            [positions.get(out.overwrites or "", len(args)) for out in outputs]
        )
        package.ops[name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """An op pickles by name."""
        return self.package.op, (self.name,)

    def __repr__(self) -> str:
        return f"<op {self.package.name}.{self.name}>"

    @dynamo.traced_as(dynamo.call)
    def call(self, args: tuple[Any, ...], out: Any = None, needs: Any = None) -> Any:
        """What the op's function returns."""
        if out is None and needs is None:
            # With no attribute in its key, the commonest call finds its plan without `run`.
            results = self._plans.get(layouts.fingerprint(args, self._counts), self.run)(args, None)
        else:
            outs = None if out is None else self._outs(out)
            results = self.run(args, outs, None if needs is None else self._needs(needs))
        return results[0] if self._is_single else self.public(results)

    @dynamo.traced_as(dynamo.call_in_place)
    def call_in_place(self, args: tuple[Any, ...], needs: Any = None) -> Any:
        if needs is None:
            results = self.run(args, self._overwritten((*args, None)))
        else:
            wanted = self._needs(needs)
            results = self.run(args, self.targets(args, wanted), wanted)
        return results[0] if self._is_single else self.public(results)

    def run(
        self,
        args: tuple[Any, ...],
        outs: tuple[Any, ...] | None = None,
        needs: tuple[bool, ...] | None = None,
    ) -> Sequence[Any]:
        """Every output, intermediates too. `outs` and `needs` have an item for each of them.

        Checking and planning depend only on what the key holds, so they happen once per key.
        """
        key: Any = layouts.fingerprint(args if outs is None else args + outs, self._counts)
        if key is None:
            return self._find_plan(args, outs, needs)[0](args, outs)
        if needs is not None or self._attributes:
            key = key, needs, self._attributes and self._attributes(args)
        try:
            run = self._plans[key]
        except (KeyError, TypeError):
            run, is_kept = self._find_plan(args, outs, needs)
            if is_kept and _is_hashable(key):
                # The fingerprint shows how outputs overlap inputs, so no call need check again.
                self._keep(key, plans.decide(run, args, outs))
        return run(args, outs)

    def _find_plan(
        self, args: tuple[Any, ...], outs: tuple[Any, ...] | None, needs: tuple[bool, ...] | None
    ) -> tuple["Run", bool]:
        """The function that runs this call, and whether it serves others with the same key."""
        parts = [needs, *[args[k] if type(args[k]) in NUMBERS else None for k in self._numbers]]
        for value in args if outs is None else args + outs:
            parts.append(LAYOUTS[type(value)](value))
        key = tuple(parts)
        try:
            return self._plans[key], True
        except (KeyError, TypeError):
            pass
        checked = self.check(args)
        if not all(map(_is_plain, self.args, args, checked)):
            return lambda _, outs: self.run(checked, outs, needs), False
        # Planning imports modules too, and a child that is forked half way could never finish them.
        with LOCK:
            backend = backends.owner(self, checked, outs)
            if not _is_hashable(key):
                run = backend.plan(self, checked, outs, needs)
                return lambda _, outs: run(checked, outs), False
            run = plans.plan(backend, self, checked, outs, needs)
        self._keep(key, run)
        return run, True

    def _keep(self, key: Any, run: "Run") -> None:
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        self._plans[key] = run

    def check(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """The arguments with their attributes as plain values, or an error that names one."""
        return tuple(
            (check_tensor if arg.is_tensor else check_attribute)(self.name, arg, value)
            for arg, value in zip(self.args, args, strict=True)
        )

    def infer(self, args: Sequence[Any]) -> Call:
        """Resolves a call whose tensors are Metas, or anything with a shape and a dtype."""
        return resolve(self, self.check(args), _meta_of)

    def infers(self, rule: _Function) -> _Function:
        """Decorates the op's infer-meta function, and gives it all the checks of a real call."""
        self.rule = rule

        @functools.wraps(rule)
        def infer_meta(*args: Any, **kwargs: Any) -> Any:
            outputs = self.infer(bind(rule, args, kwargs)).outputs
            return self.public(tuple(outputs.values()))

        return cast(_Function, infer_meta)

    @property
    def declared_dtypes(self) -> tuple[str, ...]:
        """The dtypes of the kernel's first group of tensors."""
        if isinstance(self.kernel, Invoke):
            return self.package.ops[self.kernel.name].declared_dtypes
        return self.kernel.groups[0].dtypes if self.kernel.groups else ()

    def kernel_args(self, args: Sequence[Any]) -> tuple[Any, ...]:
        if self.kernel.params is None:
            return tuple(args)
        return pick(self.kernel.params, {a.name: v for a, v in zip(self.args, args, strict=True)})

    def visible(self, results: Sequence[Any]) -> tuple[Any, ...]:
        pairs = zip(self.outputs, results, strict=True)
        return tuple(result for output, result in pairs if not output.intermediate)

    def public(self, results: Sequence[Any]) -> Any:
        """The results as the op's function returns them: one bare, several as a tuple."""
        visible = tuple(results) if self._is_all_visible else self.visible(results)
        return visible[0] if len(visible) == 1 else visible

    def targets(self, args: Sequence[Any], needs: Sequence[bool] | None = None) -> tuple[Any, ...]:
        """For each output, the argument that the in-place variant writes it to, or None."""
        targets = self._overwritten((*args, None))
        if needs is None:
            return targets
        return tuple(target if on else None for target, on in zip(targets, needs, strict=True))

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


def bind(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """The positional arguments of a call to `function`, with its defaults filled in."""
    try:
        bound = _signature(function).bind(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{function.__name__}: {error}") from None
    bound.apply_defaults()
    return bound.args


_signature = functools.cache(inspect.signature)


def _meta_of(tensor: Any) -> Meta:
    if not hasattr(tensor, "shape") or not hasattr(tensor, "dtype"):
        raise TypeError(f"expected a Meta or an array, not {type(tensor).__name__}")
    return Meta(tensor.shape, tensor.dtype)


def _is_plain(arg: Arg, given: Any, checked: Any) -> bool:
    if arg.is_tensor:
        return given is checked
    # Any other attribute is in the key by value, so the plan may keep its checked form.
    return not any(hasattr(item, "item") and not isinstance(item, type) for item in each(given))


def _is_hashable(key: tuple[Any, ...]) -> bool:
    try:
        hash(key)
    except TypeError:
        return False
    return True

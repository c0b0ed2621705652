"""Matches every entry of a schema with its functions, or with the reason why it has none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from opgen.codegen import kernels, unlisted
from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.infer import bind_rule
from opgen.codegen.kernel_files import Found, built_in
from opgen.declarations import Composite, Kernel
from opgen.diagnostics import Diagnostic, InputError, did_you_mean
from opgen.runtime.package import python_name
from opgen.runtime.spec import Invoke
from opgen.schema import Call, Entry, Kind, Name, Schema

# What a generated package defines besides its ops, and what its functions use besides their
# arguments. Names that start with an underscore are the package's too.
RESERVED = {
    *("vjp", "infer_meta", "set_num_threads", "get_num_threads", "cpu", "cuda"),
    *(
        "Any",
        "Array",
        "Callable",
        "DType",
        "Iterable",
        "Meta",
        "Pullback",
        "Sequence",
        "Source",
        "Tensor",
    ),
}
_RESERVED_ARGS = {"_specs", "_rules", "_api", "Source", "__debug__"}


@dataclass(frozen=True)
class Binding:
    # In the order of their files, then the formulas that only composites call.
    bound: list[Bound]
    # By entry, why `--skip-missing` left it out.
    skipped: dict[str, str]


def bind(schema: Schema, project: Mapping[str, Found], skip_missing: bool) -> Binding:
    binder = _Binder(schema, project)
    outcomes = {name: binder.bind(name) for name in schema.entries}
    bound = [outcome for outcome in outcomes.values() if isinstance(outcome, Bound)]
    outcomes |= _bind_helpers(bound)
    failed = {name: error for name, error in outcomes.items() if isinstance(error, Unbound)}
    problems = [
        error.diagnostic(name)
        for name, error in failed.items()
        if (error.is_mistake or not skip_missing) and not isinstance(error, _Dependent)
    ]
    bound = [outcome for outcome in outcomes.values() if isinstance(outcome, Bound)]
    problems += _misspelt_gradients(bound, project)
    copied = {found.file: None for item in bound for found in item.called if found.file}
    problems += (problem for file in copied for problem in file.local_imports())
    if problems:
        raise InputError(*sorted(set(problems)))
    for item in bound:
        _link_backward(item, outcomes)
    return Binding(bound, {name: error.reason for name, error in failed.items()})


class _Dependent(Unbound):
    """An entry that needs one which failed. That failure is the one to report."""


class _Binder:
    def __init__(self, schema: Schema, project: Mapping[str, Found]) -> None:
        self.entries, self.project, self.library = schema.entries, project, built_in()
        self.outcomes: dict[str, Bound | Unbound] = {}
        self.spellings: dict[str, str] = {}

    def bind(self, name: str) -> Bound | Unbound:
        if name not in self.outcomes:
            entry = self.entries[name]
            self.outcomes[name] = Unbound(entry.location, "it depends on itself", is_mistake=True)
            try:
                self.outcomes[name] = self._bind(entry)
            except Unbound as error:
                self.outcomes[name] = error
        return self.outcomes[name]

    def _require(self, name: Name, role: str) -> Bound:
        if name.text not in self.entries:
            raise Unbound(name.location, f"{role}, {name.text}, has no entry")
        outcome = self.bind(name.text)
        if isinstance(outcome, Unbound):
            kind = Unbound if outcome.reason == "it depends on itself" else _Dependent
            raise kind(
                name.location,
                f"{role}, {name.text}, is left out" if kind is _Dependent else outcome.reason,
            )
        return outcome

    def _bind(self, entry: Entry) -> Bound:
        forward = self._require(entry.forward.op, "its forward op") if entry.forward else None
        bound = Bound(entry, forward)
        if entry.invoke:
            self._bind_invoke(bound, entry.invoke)
        else:
            self._bind_kernel(bound)
        if bound.rule is None and not isinstance(bound.kernel, Invoke):
            bind_rule(bound, self.project)
        kernels.pin_unused_attributes(bound)
        self._check_names(bound)
        return bound

    def _find(self, name: str, bound: Bound) -> Found | None:
        """A project's own kernel hides the library's gradients of that name, at every order."""
        if name in self.project:
            return self.project[name]
        lower = bound.chain[:-1]
        is_overridden = any(item.found and item.found.file for item in lower)
        is_hidden = is_overridden and name.startswith(f"{lower[0].kernel.name}_")
        return None if is_hidden else self.library.get(name)

    def _bind_kernel(self, bound: Bound) -> None:
        entry = bound.entry
        name = _dense_kernel(entry) if entry.kernel else Name(entry.name, entry.location)
        params = bound.params(entry.kernel.params if entry.kernel else None)
        found = self._find(name.text, bound)
        if found is None and bound.forward is None:
            known = [
                key
                for key, item in (self.library | dict(self.project)).items()
                if isinstance(item.declaration, Kernel)
            ]
            raise Unbound(
                name.location,
                f"no kernel function is called {name.text}{did_you_mean(name.text, known)}",
            )
        _check_supported(entry)
        if found and not isinstance(found.declaration, Kernel):
            raise Unbound(
                found.location, f"{name.text} is declared as infer-meta, not as a kernel", True
            )
        if found and (reason := kernels.why_unfit(bound, found, params)):
            # A built-in gradient that takes other tensors than this entry saves is passed over.
            if found.file or bound.forward is None or bound.forward.formula is None:
                raise Unbound(found.location if found.file else name.location, reason)
            found = None
        bound.found = found
        kernels.bind_function(bound, name.text, params)

    def _bind_invoke(self, bound: Bound, call: Call) -> None:
        _check_supported(bound.entry)
        name = call.func.text
        found = self._find(name, bound)
        if (
            name not in self.entries
            and found
            and (found.file or isinstance(found.declaration, Composite))
        ):
            kernels.bind_impl(bound, call, found)
        elif name in self.entries:
            kernels.bind_invoke(bound, call, self._require(call.func, "the op that it invokes"))
        else:
            known = [*self.entries, *self.project]
            reason = f"it invokes {name}, which is neither an op nor a composite"
            raise Unbound(call.func.location, reason + did_you_mean(name, {*known} - {bound.name}))

    def _check_names(self, bound: Bound) -> None:
        entry, name = bound.entry, python_name(bound.name)
        if name in RESERVED or name.startswith("_"):
            raise Unbound(entry.location, "the generated package needs this name for itself")
        # Each op has a file, and some file systems ignore case.
        if (other := self.spellings.setdefault(name.lower(), entry.name)) != entry.name:
            raise Unbound(
                entry.location, f"its name is too close to that of {other} for a Python module"
            )
        taken = _RESERVED_ARGS | ({"needs"} if entry.is_backward else set())
        for arg in entry.signature.args:
            if python_name(arg.name) in taken:
                raise Unbound(
                    arg.location, f"the generated function needs the name {python_name(arg.name)}"
                )
            taken = taken | {python_name(arg.name)}


def _dense_kernel(entry: Entry) -> Name:
    assert entry.kernel is not None
    for func in entry.kernel.funcs:
        if func.is_dense:
            return func.name
    raise Unbound(
        entry.kernel.funcs[0].name.location, "its kernels are sparse, and opgen's are dense"
    )


def _check_supported(entry: Entry) -> None:
    for arg in entry.signature.args:
        if arg.type.kind in (Kind.PLACE, Kind.DATA_LAYOUT):
            reason = f"{arg.type.spelling} attributes are not supported: results follow inputs"
            raise Unbound(arg.location, reason)
    if entry.view:
        raise Unbound(
            entry.view[0].input.location, "`view` is not supported: every output is a new array"
        )
    names = [output.name for output in entry.signature.outputs]
    if not names or len(set(names)) < len(names) or any(o.tag for o in entry.signature.outputs):
        raise Unbound(entry.location, "it must have outputs, dense ones with different names")


def _bind_helpers(bound: list[Bound]) -> dict[str, Bound | Unbound]:
    helpers: dict[str, Bound | Unbound] = {}
    composites = (
        item.found for item in bound if item.found and isinstance(item.found.declaration, Composite)
    )
    for found in (helper for composite in composites for helper in unlisted.called_by(composite)):
        if (name := f"_{found.declaration.name}") not in helpers:
            try:
                helpers[name] = unlisted.bind_unlisted(found)
            except Unbound as error:
                helpers[name] = Unbound(error.location, error.reason, is_mistake=True)
    return helpers


def _misspelt_gradients(bound: list[Bound], project: Mapping[str, Found]) -> Iterator[Diagnostic]:
    """A written gradient under a slightly wrong name would be passed over for the derived one."""
    used = {item.found.name for item in bound if item.found}
    derived = {
        item.kernel.name
        for item in bound
        if item.formula and not (item.found and item.found.file) and item.forward
    }
    for name, found in project.items():
        if name in used or not isinstance(found.declaration, Kernel):
            continue
        for meant in sorted(derived):
            if _is_typo(name, meant):
                reason = f"no entry uses {name}, and {meant} has no function here: rename it"
                yield Diagnostic(found.location, f"{reason} (did you mean {meant!r}?)")


def _is_typo(name: str, meant: str) -> bool:
    """The op's own name, followed by a misspelt `_grad`. Another op's gradient is no typo."""
    stem = meant.removesuffix("grad")
    ending = name.removeprefix(stem.rstrip("_")).lstrip("_")
    is_slip = sorted(name) == sorted(meant) or ending in ("backward", "bwd", "gradient")
    return is_slip or (
        name.startswith(stem.rstrip("_"))
        and bool(did_you_mean(ending, ["grad"]))
        and len(ending) < 6
    )


def _link_backward(bound: Bound, outcomes: Mapping[str, Bound | Unbound]) -> None:
    if bound.entry.backward is None:
        return
    name = bound.entry.backward.text
    outcome = outcomes.get(name)
    if isinstance(outcome, Bound) and outcome.forward is bound:
        bound.backward = name
    elif isinstance(outcome, Unbound):
        bound.no_gradient = f"{name} was left out: {outcome.reason}"
    else:
        bound.no_gradient = f"no backward entry called {name} was given for it"

"""An op whose entries are being drafted: what formulas and composites have in common."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from opgen import schema
from opgen.codegen import definitions
from opgen.codegen.bind import Binding, bind
from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.kernel_files import Declarations, Found, built_in
from opgen.codegen.mentions import mentions_of
from opgen.codegen.unused import functions_named
from opgen.codegen.yaml_text import entry, in_cpp, joined
from opgen.diagnostics import Diagnostic, InputError, counted
from opgen.language import dtypes
from opgen.language.declarations import (
    CompositeDeclaration,
    FormulaDeclaration,
    KernelDeclaration,
)
from opgen.schema import Entry, Kind

_GRADIENT_RULES = {
    1: "UnchangedInferMeta",
    2: "GeneralBinaryGradInferMeta",
    3: "GeneralTernaryGradInferMeta",
}
# A draft is parsed as a file of this name, so that its mistakes can be told from others.
_DRAFT = "<draft>"


class DraftedOp:
    bound: Bound
    rule: dict[str, Any]
    outputs: list[str]
    # These outputs have a gradient.
    seeded: list[str]

    def __init__(self, found: Found, project: Declarations, entries: Mapping[str, Entry]) -> None:
        self.found, self.name, self.project = found, found.name, project
        try:
            self.params = [in_cpp(arg) for arg in definitions.arguments_of(found)]
        except (TypeError, ValueError) as error:
            raise Unbound(found.location, f"a default has no form in YAML: {error}") from None
        self.args = sorted(self.params, key=lambda arg: (not arg.is_tensor, bool(arg.default)))
        self.tensors = [arg.name for arg in self.args if arg.is_tensor]
        self.optional = definitions.optional_of(found)
        # These inputs and outputs are lists of tensors.
        self.lists = {arg.name for arg in self.args if arg.is_tensor and arg.type.is_list}
        written = project.found.get(f"{self.name}_grad")
        is_kernel = written and isinstance(written.declaration, KernelDeclaration)
        self.written = written if is_kernel else None
        self.called = _entries_behind([found, self.written or found], project, entries)
        self.notes: list[str] = []
        if len(self.tensors) == len(self.args) > 1:
            self.notes.append(
                "Every parameter is a tensor. For an attribute, annotate it: `alpha: float`."
            )

    def _bind(self, forward: str, backward: str = "") -> tuple[Binding, Bound]:
        """Parses and binds the entries. The Bound is the backward one if given, else the op."""
        parsed = schema.parse({_DRAFT: f"{forward}{backward}".encode()})
        try:
            if parsed.errors:
                raise InputError(*parsed.errors)
            whole = replace(parsed, entries={**self.called, **parsed.entries})
            binding = bind(whole, self.project, skip_missing=False)
        except InputError as error:
            found = self.written if backward and self.written else self.found
            raise InputError(*(_moved(problem, found) for problem in error.problems)) from None
        name = f"{self.name}_grad" if backward else self.name
        return binding, next(bound for bound in binding.bound if bound.name == name)

    @property
    def in_place(self) -> list[str]:
        """An op whose name ends in _ updates in place the parameters that it returns."""
        updated = (name for name in self.tensors if f"{name}_out" in self.outputs)
        return [f"({name} -> {name}_out)" for name in updated if self.name.endswith("_")]

    @property
    def differentiable(self) -> list[str]:
        groups = self.bound.kernel.groups if self.seeded else ()
        inexact = (g for g in groups if any(dtypes.kind(name) in "fc" for name in g.dtypes))
        names = {name for group in inexact for name in group.tensors}
        # A written gradient that returns `x_grad` and `w_grad` by name is for x and w alone.
        returned = [getattr(item, "id", "") for item in definitions.returned(self.written)]
        chosen = {name for name in names if f"{name}_grad" in returned}
        names = chosen if chosen and len(chosen) == len(returned) else names
        return [name for name in self.tensors if name in names]

    def forward(self, has_gradient: bool = False) -> str:
        order = [arg.name for arg in self.params] if self.params != self.args else []
        return entry(
            op=self.name,
            args=f"({joined(self.args)})",
            output=self._outputs(self.outputs),
            infer_meta=self.rule,
            kernel={"func": self.name, "param": order, **self._selectors},
            optional=joined(self.optional),
            inplace=joined(self.in_place),
            backward=f"{self.name}_grad" * has_gradient,
        )

    def backward(self) -> str:
        """Returns the backward entry, or raises InputError with the reason why there is none."""
        if self.in_place:
            raise InputError(f"{self.name} updates its arguments in place")
        if not self.differentiable:
            raise InputError("a gradient needs a float input and a float result")
        self._check_written()
        backward = self._backward(self._unread())
        self._check_gradient(*self._bind(self.forward(has_gradient=True), backward))
        return backward

    def _unread(self) -> set[str]:
        """Returns the inputs whose elements the gradient does not read."""
        if self.written and isinstance(self.written.declaration, CompositeDeclaration):
            return {*self.tensors} - {*self._written_params}
        # A trial that saves all inputs shows which ones a formula reads.
        _, gradient = self._bind(self.forward(has_gradient=True), self._backward(unread=()))
        if gradient.formula:
            return {*self.tensors} - gradient.formula.reads
        return {*self.tensors} if self.bound.is_view and not gradient.found else set()

    def _check_gradient(self, binding: Binding, gradient: Bound) -> None:
        """Raises InputError if a gradient that binds could still never be computed."""

    def _check_written(self) -> None:
        if self.written is None:
            return
        name, location = self.written.name, self.written.location
        known = [arg.name for arg in self.args] + self.outputs + [f"{n}_grad" for n in self.seeded]
        for param in (param for param in self._written_params if param not in known):
            reason = f"its parameter {param} must be named after one of {joined(known)}"
            raise InputError(Diagnostic(location, f"{name}: {reason}"))
        wanted = [f"{tensor}_grad" for tensor in self.differentiable]
        returned = [getattr(item, "id", "") for item in definitions.returned(self.written)]
        is_misordered = {*returned} == {*wanted} and returned != wanted
        if is_misordered or len(returned) not in (0, 1, len(wanted)):
            reason = f"it must return {counted(len(wanted), 'gradient')}: {joined(wanted)}"
            raise InputError(Diagnostic(location, f"{name}: {reason}"))

    def _backward(self, unread: Collection[str]) -> str:
        written = self._written_params
        results = [name for name in self.outputs if name in written]
        # An input that is not read may still give a gradient its shape, or pick the kernel.
        shaped = {*self.differentiable, *self.optional, *written, *self._shaping}
        inputs = [name for name in self.tensors if name not in unread or name in shaped]
        saved = [*inputs, *results, *(f"{name}_grad" for name in self.seeded)]
        attributes = [arg for arg in self.args if not arg.is_tensor]
        signature = joined(replace(arg, default=None) for arg in self.args)
        rule: dict[str, Any] = {"func": "CompositeInferMeta"}
        if isinstance((self.written or self.found).declaration, FormulaDeclaration):
            func = _GRADIENT_RULES.get(len(self.differentiable), "GeneralGradInferMeta")
            rule = {"func": func, "param": self.differentiable}
        return entry(
            backward_op=f"{self.name}_grad",
            forward=f"{self.name} ({signature}) -> {self._outputs(self.outputs)}",
            args=f"({joined([*(f'{self._type(name)} {name}' for name in saved), *attributes])})",
            output=self._outputs(f"{name}_grad" for name in self.differentiable),
            infer_meta=rule,
            kernel={"func": f"{self.name}_grad", "param": written, **self._selectors},
            optional=joined(self.optional),
            no_need_buffer=joined(name for name in inputs if name in unread),
        )

    @property
    def _selectors(self) -> dict[str, str]:
        """Paddle's schema asks what picks the kernel's dtype and device, if an attribute may."""
        names = {arg.type.kind: arg.name for arg in reversed(self.args)}
        return {"data_type": names.get(Kind.DATA_TYPE, ""), "backend": names.get(Kind.PLACE, "")}

    @property
    def _shaping(self) -> Iterable[str]:
        """These arguments are saved even if the gradient does not read their elements."""
        return self.tensors

    @property
    def _written_params(self) -> list[str]:
        """These are the parameters of the project's own gradient, for use as `kernel.param`."""
        return [p.name for p in definitions.parameters_of(self.written)] if self.written else []

    def _type(self, name: str) -> str:
        is_known = name in self.tensors or name in self.outputs
        return "Tensor" + "[]" * ((name if is_known else name.removesuffix("_grad")) in self.lists)

    def _outputs(self, names: Iterable[str]) -> str:
        return joined(f"{self._type(name)}({name})" for name in names)


def _moved(problem: Diagnostic | str, found: Found) -> Diagnostic | str:
    """Moves a mistake in a draft, which is in no file, to the function that it came from."""
    if isinstance(problem, Diagnostic) and problem.location.path == _DRAFT:
        return replace(problem, location=found.location)
    return problem


def _entries_behind(
    functions: list[Found], project: Declarations, entries: Mapping[str, Entry]
) -> dict[str, Entry]:
    """Returns the entries that these functions call, at any depth, with their gradients."""
    known, needed = built_in() | project.found, dict[str, Entry]()

    def add_calls(found: Found | None) -> None:
        if found and found.file and isinstance(found.declaration, CompositeDeclaration):
            for name in mentions_of(found).ops:
                add(name if name in entries else name.removesuffix("_"))

    def add(name: str) -> None:
        if name in needed or (own := entries.get(name)) is None:
            return
        needed[name] = own
        for link in (own.backward, own.forward and own.forward.op, own.invoke and own.invoke.func):
            add(link.text if link else name)
        for function in functions_named(own):
            add_calls(known.get(function))

    for found in functions:
        add_calls(found)
    return needed

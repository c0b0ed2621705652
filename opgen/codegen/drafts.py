"""Drafts the YAML entries that `opgen new` prints for a formula.

Each draft is parsed and bound like a project's own entry, so a printed draft is known to generate.
"""

import inspect
import json
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from opgen import schema
from opgen.codegen import unlisted
from opgen.codegen.bind import bind
from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.kernel_files import Declarations, Found, built_in
from opgen.codegen.output_dtypes import dtype_source
from opgen.codegen.rows import attributes_of
from opgen.diagnostics import InputError, did_you_mean
from opgen.language import dtypes
from opgen.language.declarations import FormulaDeclaration
from opgen.schema import Arg, Default, Kind

_GRADIENT_RULES = {
    1: "UnchangedInferMeta",
    2: "GeneralBinaryGradInferMeta",
    3: "GeneralTernaryGradInferMeta",
}


@dataclass(frozen=True)
class Draft:
    forward: str
    backward: str
    notes: list[str]


def draft(name: str, project: Declarations) -> Draft:
    try:
        op = _Op(_find(name, project), project)
    except Unbound as error:
        raise InputError(error.diagnostic(name)) from None
    notes = []
    if len(op.tensors) == len(op.args) > 1:
        notes.append("Every parameter is a tensor. For an attribute, annotate it: `alpha: float`.")
    try:
        return Draft(op.forward(has_gradient=True), op.backward(), notes)
    except InputError as error:
        return Draft(op.forward(), "", [*notes, f"There is no backward entry: {error}"])


def _find(name: str, project: Declarations) -> Found:
    known = built_in() | project.undeclared | project.found
    if name not in known:
        raise InputError(f"no formula is called {name!r}{did_you_mean(name, known)}")
    if not isinstance(known[name].declaration, FormulaDeclaration):
        raise InputError(
            f"{known[name].location}: {name} is not declared with @opgen.elementwise, "
            "@opgen.reduction or @opgen.rowwise, so its entry cannot be read off it"
        )
    return known[name]


class _Op:
    def __init__(self, found: Found, project: Declarations) -> None:
        self.name, self.project = found.name, project
        self.params = [_in_cpp(arg) for arg in unlisted.arguments_of(found)]
        self.args = sorted(self.params, key=lambda arg: (not arg.is_tensor, bool(arg.default)))
        self.tensors = [arg.name for arg in self.args if arg.is_tensor]
        self.optional = unlisted.optional_of(found)
        self.outputs = list(unlisted.outputs_of(found, unlisted.arguments_of(found)))
        # A formula whose name ends in _ updates in place the parameters that it returns.
        updated = (name for name in self.tensors if f"{name}_out" in self.outputs)
        self.in_place = [f"({name} -> {name}_out)" for name in updated if self.name.endswith("_")]
        self.rule: dict[str, Any] = {"func": "FormulaInferMeta"}
        self.bound = self._bind(self.forward())
        assert self.bound.formula is not None
        self.rows = self.bound.formula.rows
        # These outputs have a gradient.
        self.seeded = [out for out in self.outputs if out not in self.bound.formula.whole_outputs]
        if self._is_plain():
            self.rule = {"func": "ElementwiseInferMeta", "param": self.tensors}

    def _bind(self, forward: str, backward: str = "") -> Bound:
        """Parses and binds the entries, and returns the backward one if given, else the op."""
        parsed = schema.parse({"ops.yaml": forward.encode(), "backward.yaml": backward.encode()})
        if parsed.errors:
            raise InputError(*parsed.errors)
        return bind(parsed, self.project, skip_missing=False).bound[-1]

    def _is_plain(self) -> bool:
        """Returns whether the op has one output, with its tensors' broadcast shape and dtype."""
        return (
            self.rows.axes is None
            and all(group.dtypes == ("bool",) for group in self.bound.kernel.groups[1:])
            and [dtype_source(self.bound, name) for name in self.outputs] == ["same"]
        )

    @property
    def differentiable(self) -> list[str]:
        groups = self.bound.kernel.groups if self.seeded else ()
        inexact = (g for g in groups if any(dtypes.kind(name) in "fc" for name in g.dtypes))
        names = {name for group in inexact for name in group.tensors}
        return [name for name in self.tensors if name in names]

    def forward(self, has_gradient: bool = False) -> str:
        order = [arg.name for arg in self.params] if self.params != self.args else []
        return _entry(
            op=self.name,
            args=f"({_joined(self.args)})",
            output=_outputs(self.outputs),
            infer_meta=self.rule,
            kernel={"func": self.name, "param": order},
            optional=_joined(self.optional),
            inplace=_joined(self.in_place),
            backward=f"{self.name}_grad" * has_gradient,
        )

    def backward(self) -> str:
        """Returns the backward entry. A trial that saves all inputs shows which ones are read."""
        if self.in_place:
            raise InputError("it updates its arguments in place")
        if not self.differentiable:
            raise InputError("a gradient needs a float input and a float result")
        forward = self.forward(has_gradient=True)
        gradient = self._bind(forward, self._backward(unread=()))
        reads = gradient.formula.reads if gradient.formula else self.tensors
        unread = {*self.tensors} - {*reads}
        backward = self._backward(unread)
        self._bind(forward, backward)
        return backward

    def _backward(self, unread: Collection[str]) -> str:
        written = self._written_params()
        results = [name for name in self.outputs if name in written]
        # An input that is not read may still give a gradient its shape, or pick the kernel.
        shaped = {*self.differentiable, *self.optional, *written, *attributes_of(self.rows)}
        inputs = [name for name in self.tensors if name not in unread or name in shaped]
        saved = [*inputs, *results, *(f"{name}_grad" for name in self.seeded)]
        attributes = [arg for arg in self.args if not arg.is_tensor]
        signature = _joined(replace(arg, default=None) for arg in self.args)
        return _entry(
            backward_op=f"{self.name}_grad",
            forward=f"{self.name} ({signature}) -> {_outputs(self.outputs)}",
            args=f"({_joined([*(f'Tensor {name}' for name in saved), *attributes])})",
            output=_outputs(f"{name}_grad" for name in self.differentiable),
            infer_meta={
                "func": _GRADIENT_RULES.get(len(self.differentiable), "GeneralGradInferMeta"),
                "param": self.differentiable,
            },
            kernel={"func": f"{self.name}_grad", "param": written},
            optional=_joined(self.optional),
            no_need_buffer=_joined(name for name in inputs if name in unread),
        )

    def _written_params(self) -> list[str]:
        """Returns the parameter names of the project's own gradient, for use as `kernel.param`."""
        written = self.project.found.get(f"{self.name}_grad")
        if written is None or not isinstance(written.declaration, FormulaDeclaration):
            return []
        return list(inspect.signature(written.declaration.function).parameters)


def _in_cpp(arg: Arg) -> Arg:
    """Returns `arg` with its default spelt in C++, or removed if the schema cannot spell it."""
    value = arg.default.value if arg.default else None
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return replace(arg, default=None)
    if arg.type.kind is Kind.INT and isinstance(value, int) and abs(value) >= 2**31:
        arg = replace(arg, type=replace(arg.type, spelling="int64_t"))
    if arg.type.is_list:
        text = f"{{{_joined(value if isinstance(value, tuple) else [value])}}}"
    else:
        text = json.dumps(value, ensure_ascii=False)
    return replace(arg, default=Default(text, value))


def _joined(items: Iterable[Any]) -> str:
    return ", ".join(map(str, items))


def _outputs(names: Iterable[str]) -> str:
    return _joined(f"Tensor({name})" for name in names)


def _entry(**keys: Any) -> str:
    """Returns an entry's YAML in Paddle's layout, leaving out the keys whose values are empty."""
    return "- " + "\n  ".join(_lines(keys)) + "\n"


def _lines(keys: dict[str, Any]) -> Iterable[str]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield f"{key} :"
            yield from (f"  {line}" for line in _lines(value))
        elif value and isinstance(value, list):
            yield f"{key} : [{_joined(value)}]"
        elif value:
            needs_quotes = ": " in value or " #" in value
            yield f"{key} : {json.dumps(value, ensure_ascii=False) if needs_quotes else value}"

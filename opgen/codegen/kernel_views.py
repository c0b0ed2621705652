"""A formula's cases as the kernel templates and the op's spec want them."""

from dataclasses import dataclass
from typing import Any

from opgen.codegen.bound import Bound
from opgen.codegen.formulas import Traced
from opgen.codegen.literals import Code, call, enclose, literal, prose
from opgen.formula import passes
from opgen.formula.printing import Names, Printer
from opgen.runtime import spec

# What the kernel templates may import, and the other names that they use.
_IMPORTED = (
    *("m", "finish", "formula", "load", "operands", "packs", "position", "row_results", "rows"),
    *("steps", "store"),
)
_TEMPLATE_NAMES = (*_IMPORTED, "frame", "row", "pack", "step", "at", "range", "results")


@dataclass(frozen=True)
class PassView:
    name: str
    # The formula's parameters, which are the operands that the loop loads.
    reads: list[str]
    lines: list[str]
    results: list[str]
    writes: list[str]
    # The operands that may be accumulating when the loop ends.
    finishes: list[str]
    per_row: bool

    @property
    def loads(self) -> list[str]:
        return [f"load({name}, at)" for name in self.reads]

    @property
    def body(self) -> list[str]:
        """The formula's statements, at one level of indentation."""
        flat = f"return {', '.join(self.results)}"
        return [*self.lines, flat if len(flat) <= 96 else call("return ", self.results, indent=1)]


@dataclass(frozen=True)
class CaseView:
    kernel: str
    # When this case applies, in words, or "" if the formula has only one.
    condition: str
    operands: list[str]
    passes: list[PassView]
    spec: spec.Case


def case_views(bound: Bound) -> dict[Traced, CaseView]:
    formula = bound.formula
    assert formula is not None
    names = Names(_TEMPLATE_NAMES)
    is_only = len(formula.traced) == 1
    numbers = [""] if is_only else [f"_{k}" for k in range(1, len(formula.traced) + 1)]
    kernels = [names.claim(f"kernel{number}") for number in numbers]
    stem = bound.name.strip("_")
    stem = stem if stem.isidentifier() else f"op_{stem}"
    functions = [
        [names.claim(stem + number + _suffix(step, case.plan)) for step in case.plan.passes]
        for number, case in zip(numbers, formula.traced, strict=True)
    ]
    return {
        case: _case_view(bound, case, kernel, own, Names(names.taken))
        for case, kernel, own in zip(formula.traced, kernels, functions, strict=True)
    }


def _suffix(step: passes.Pass, plan: passes.Plan) -> str:
    if step is plan.passes[-1] and not (step.per_row and _has_element_results(plan)):
        return ""
    first = next(iter(step.writes))
    if first in plan.totals:
        return f"_terms_{first.rstrip(')').partition('(')[2]}"
    return "_per_row" if step.per_row else ""


def _has_element_results(plan: passes.Plan) -> bool:
    return any(not step.per_row and step.writes.keys() - plan.totals.keys() for step in plan.passes)


def _case_view(
    bound: Bound, case: Traced, kernel: str, functions: list[str], names: Names
) -> CaseView:
    plan = case.plan
    described = spec.Case(
        kernel,
        tuple(
            spec.Pass(function, _ordered(bound, step), tuple(step.writes), step.per_row)
            for function, step in zip(functions, plan.passes, strict=True)
        ),
        plan.cost,
        {key: node.op.name for key, node in plan.totals.items() if node.op},
    )
    identifiers = {key: names.claim(_identifier(key, plan)) for key in described.operands}
    views = []
    for step, listed in zip(plan.passes, described.passes, strict=True):
        printer = Printer(step, identifiers, _IMPORTED)
        summable = (key for key in listed.writes if key in plan.totals or bound.forward)
        views.append(
            PassView(
                listed.formula,
                [identifiers[key] for key in listed.reads],
                printer.lines,
                printer.results,
                [identifiers[key] for key in listed.writes],
                [identifiers[key] for key in summable],
                step.per_row,
            )
        )
    return CaseView(kernel, _condition(bound, case), list(identifiers.values()), views, described)


def _ordered(bound: Bound, step: passes.Pass) -> tuple[str, ...]:
    places = {name: place for place, name in enumerate(bound.arg_names)}
    return tuple(
        sorted(step.reads, key=lambda key: (places.get(key.removesuffix("[]"), len(places)), key))
    )


def _identifier(key: str, plan: passes.Plan) -> str:
    if key in plan.totals:
        name = plan.totals[key].name
        return name if name and name.isascii() else key.replace("(", "_").rstrip(")")
    return key.removeprefix("->").replace("[]", "_row").removesuffix("()")


def _condition(bound: Bound, case: Traced) -> str:
    """The static values that every use of this case has in common."""
    formula = bound.formula
    assert formula is not None
    uses = [values for values, chosen in formula.cases.items() if chosen is case]
    clauses = []
    for position, name in enumerate(formula.selectors):
        own = dict.fromkeys(values[position] for values in uses)
        if len(own) < len({values[position] for values in formula.cases}):
            clauses.append(
                f"{name} is {' or '.join(_describe(bound, name, value) for value in own)}"
            )
    return prose(", ".join(clauses)) if len(formula.traced) > 1 else ""


def _describe(bound: Bound, name: str, value: Any) -> str:
    return "given" if name in bound.tensor_names and value else literal(value)


def unpack(names: list[str], value: str, indent: int) -> str:
    """An assignment to several names, wrapped if it must be."""
    flat = f"{', '.join(names)} = {value}"
    if len(flat) + 4 * indent <= 100:
        return flat
    return enclose("(", [("", Code(name)) for name in names], f") = {value}", indent, beside=100)

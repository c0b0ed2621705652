"""Warns where a function's signature says one thing and its entry another.

Arguments and results go by position, and defaults come from the YAML. Every such disagreement is
therefore legal, but it is seldom what the author meant.
"""

import ast
import inspect
from collections.abc import Iterator
from typing import Any

from opgen.codegen.bound import Bound, Handover
from opgen.codegen.params import names_in
from opgen.diagnostics import Diagnostic, Location
from opgen.language import dtypes
from opgen.schema import Arg, Kind, Name


def disagreements(bound: Bound) -> Iterator[Diagnostic]:
    if bound.is_unlisted:
        return
    findings = [*_swapped_results(bound), *_gradient_defaults(bound)]
    for handover in bound.handovers:
        findings += _swapped_parameters(bound, handover)
        if handover.found.file:
            findings += _other_defaults(bound, handover)
    for location, message in findings:
        yield Diagnostic(location, f"{bound.name}: {message}", "warning")


def _parameters(handover: Handover) -> list[inspect.Parameter]:
    """Returns the parameters that take the entry's arguments, so not a composite's `ops`."""
    declaration = handover.found.declaration
    is_main = handover.function is declaration.function
    takes_package = is_main and declaration.takes_ops
    parameters = list(inspect.signature(handover.function).parameters.values())[takes_package:]
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _label(handover: Handover) -> str:
    is_main = handover.function is handover.found.declaration.function
    return handover.found.name if is_main else f"a function in {handover.found.name}'s decorator"


def _locate(handover: Handover, parameter: inspect.Parameter) -> Location:
    found = handover.found
    if found.definition and handover.function is found.declaration.function:
        for node in ast.walk(found.definition.args):
            if isinstance(node, ast.arg) and node.arg == parameter.name:
                return Location(found.location.path, node.lineno, node.col_offset + 1)
    return found.location


def _swapped_parameters(bound: Bound, handover: Handover) -> Iterator[tuple[Location, str]]:
    """Reports the first parameter that is named after one argument but receives another."""
    found, parameters = handover.found, _parameters(handover)
    own = [parameter.name.removesuffix("_") for parameter in parameters]
    names = names_in(handover.params)
    passed = [name.removesuffix("_") for name in names]
    # An entry that shares a function may rename or reorder its arguments on purpose.
    is_dedicated = found.file is not None and found.name == bound.name
    is_in_order = names == [name for name in bound.arg_names if name in names]
    for parameter, wanted, param in zip(parameters, own, handover.params, strict=False):
        if not isinstance(param, Name) or wanted not in passed:
            continue
        given = param.text.removesuffix("_")
        if given != wanted and (is_dedicated or (is_in_order and given in own)):
            remedy = "reorder or rename its parameters" if found.file else "reorder the arguments"
            yield (
                _locate(handover, parameter) if found.file else param.location,
                f"{_label(handover)} takes ({', '.join(own)}), and the entry passes "
                f"({', '.join(passed)}) by position, so its {parameter.name} gets {param.text}: "
                + remedy,
            )
            return


def _other_defaults(bound: Bound, handover: Handover) -> Iterator[tuple[Location, str]]:
    attributes = {arg.name: arg for arg in bound.entry.signature.attributes}
    for position, parameter in enumerate(_parameters(handover)):
        if parameter.default is parameter.empty:
            continue
        is_passed = position < len(handover.params)
        param = handover.params[position] if is_passed else None
        arg = attributes.get(param.text) if isinstance(param, Name) else None
        if arg and arg.default and not _agrees(parameter.default, arg):
            yield (
                _locate(handover, parameter),
                f"{parameter.name} defaults to {parameter.default!r} here and to "
                f"{arg.default.text} at {arg.location}, and calls get the YAML's default: "
                "make the two agree, or remove this one",
            )
        elif not is_passed and parameter.name in attributes.keys() - names_in(handover.params):
            yield (
                _locate(handover, parameter),
                f"the entry has an attribute {parameter.name} and does not pass it, so "
                f"{_label(handover)} always gets {parameter.default!r}: add it to the `param` list",
            )


def _gradient_defaults(bound: Bound) -> Iterator[tuple[Location, str]]:
    """Reports each default that differs between a project's own op and its backward entry."""
    forward, root = bound.forward, bound.chain[0].found
    if forward is None or root is None or root.file is None:
        return
    attributes = {arg.name: arg for arg in bound.entry.signature.attributes}
    for original in forward.entry.signature.attributes:
        arg = attributes.get(bound.renamed.get(original.name, ""))
        if arg and arg.default and original.default and not _agrees(original.default.value, arg):
            yield (
                arg.location,
                f"{arg.name} defaults to {arg.default.text} here and to {original.default.text} at "
                f"{original.location}, so a direct call that leaves it out does not give "
                f"{forward.name}'s gradient: make the two agree",
            )


def _agrees(default: Any, arg: Arg) -> bool:
    """Returns whether a Python default means the same as the argument's default in the YAML."""
    assert arg.default is not None
    value = arg.default.value
    try:
        if isinstance(value, tuple):
            items = default if isinstance(default, tuple | list | range) else [default]
            return value == (() if default is None else tuple(items))
        if arg.type.kind is Kind.DATA_TYPE and default is not None:
            default = dtypes.name_of(default)
        return bool(default == value)
    except (TypeError, ValueError):
        return False


def _swapped_results(bound: Bound) -> Iterator[tuple[Location, str]]:
    """Reports a final `return` that puts a variable named after one output in another's place."""
    found, outputs = bound.found, bound.output_names
    last = found.definition.body[-1] if found and found.definition else None
    if not (found and isinstance(last, ast.Return) and isinstance(last.value, ast.Tuple)):
        return
    for item, output in zip(last.value.elts, outputs, strict=False):
        if isinstance(item, ast.Name) and item.id != output and item.id in outputs:
            yield (
                Location(found.location.path, item.lineno, item.col_offset + 1),
                f"the entry takes its outputs ({', '.join(outputs)}) by position, so {item.id} "
                f"is returned as {output}: reorder or rename the results",
            )
            return

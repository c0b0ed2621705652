"""Reads packages of format 1, which encode an operand's role in its name.

In that format "->out" is an output, "x[]" is the input x as `m.take` reads it, and "sum(1)" is a
total. The formulas have no module of their own, and are repeated in each kernel module.
"""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from opgen.language.operands import ELEMENT, INDEX, PER_COLUMN, PER_ROW, SCALAR, SIZE, Operand
from opgen.runtime import spec


class StoredCase(NamedTuple):
    kernel: str
    passes: tuple[Any, ...]
    cost: int
    totals: Mapping[str, str] = {}


def formula(
    *,
    cases: Mapping[tuple[Any, ...], StoredCase | str],
    per_row: tuple[str, ...] = (),
    per_column: tuple[str, ...] = (),
    scalars: tuple[str, ...] = (),
    **fields: Any,
) -> spec.Formula:
    """Takes the fields of a `Formula` of format 1, and returns one of the current format."""
    maps = dict.fromkeys(per_column, PER_COLUMN) | dict.fromkeys(per_row, PER_ROW)
    maps |= dict.fromkeys(scalars, SCALAR)
    tensors = {name for group in fields.get("groups", ()) for name in group.tensors}

    def operand(key: str) -> Operand:
        if key.endswith("[]"):
            return operand(key[:-2]).gathered()
        if key.endswith(")"):
            name, number = key[:-1].split("(")
            if number:
                return Operand.total(name, int(number))
            return INDEX if name == "index" else SIZE
        if key.startswith("->"):
            return Operand.output(key[2:], maps.get(key, ELEMENT))
        return Operand.input(key, maps.get(key, ELEMENT if key in tensors else SCALAR))

    def upgraded(case: StoredCase) -> spec.Case:
        passes = (
            replace(p, reads=tuple(map(operand, p.reads)), writes=tuple(map(operand, p.writes)))
            for p in case.passes
        )
        return spec.Case(case.kernel, tuple(passes), case.cost)

    converted = {key: c if isinstance(c, str) else upgraded(c) for key, c in cases.items()}
    return spec.Formula(cases=converted, mapped=tuple(map(operand, maps)), **fields)


def formulas_in(kernel_module: str) -> ast.Module:
    """Returns the `@formula` functions of a kernel module, without the part that imports Numba."""
    module = ast.parse("from opgen import math as m")
    for node in ast.parse(kernel_module).body:
        if isinstance(node, ast.FunctionDef) and node.decorator_list:
            node.decorator_list = []
            module.body.append(node)
    return module


def formula_mark(function: Any) -> Any:
    """Returns `function` unchanged. Kernel modules of format 1 import this as `@formula`."""
    return function

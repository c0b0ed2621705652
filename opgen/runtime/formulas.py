"""The formulas in a generated kernel module, as plain functions of symbols."""

import ast
from functools import cache
from typing import TYPE_CHECKING, Any

from opgen import math as m
from opgen.runtime.jit.source import read_source
from opgen.runtime.spec import Pass

if TYPE_CHECKING:
    from opgen.runtime.op import Op


def apply_pass(op: "Op", step: Pass, known: dict[str, Any]) -> dict[str, Any]:
    """What a pass writes, by key, from the symbols in `known`."""
    result = _formulas(op)[step.formula](*(known[key] for key in step.reads))
    return dict(zip(step.writes, result if isinstance(result, tuple) else [result], strict=True))


@cache
def _formulas(op: "Op") -> dict[str, Any]:
    """Only the `@formula` functions are run, undecorated: the rest of the module imports Numba."""
    path = op.package.folder / "cpu" / f"{op.name}.py"
    module = ast.parse(read_source(path, op.package).text)
    functions = [
        node for node in module.body if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    for function in functions:
        function.decorator_list = []
    names: dict[str, Any] = {"m": m}
    exec(compile(ast.Module([*functions], []), str(path), "exec"), names)
    return names

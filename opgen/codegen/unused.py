"""Warns of the declarations in a project's kernel files that no entry and no code uses."""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from opgen.codegen.bound import Bound
from opgen.codegen.kernel_files import Declarations, Found, KernelFile
from opgen.codegen.mentions import loads
from opgen.diagnostics import Diagnostic, Location
from opgen.language.declarations import Declaration, InferMetaDeclaration
from opgen.schema import Entry


def unused_declarations(
    project: Declarations, entries: Iterable[Entry], bound: Iterable[Bound]
) -> Iterator[Diagnostic]:
    for file in _files(project):
        yield from _redefinitions(file)
    for found in find_unused(project, entries, bound):
        message = f"no entry names {found.name} and nothing calls it, so the package lacks it"
        yield Diagnostic(found.location, f"{message}: {_remedy(found)}", "warning")


def find_unused(
    project: Declarations, entries: Iterable[Entry], bound: Iterable[Bound] = ()
) -> Iterator[Found]:
    """Yields the project's public declarations that no entry names and no code mentions."""
    named = {name for entry in entries for name in functions_named(entry)}
    used = {id(project.found[name].declaration.function) for name in named & project.found.keys()}
    used.update(id(item.found.declaration.function) for item in bound if item.found)
    for file in _files(project):
        used.update(_read_by(compile(file.text, str(file.path), "exec"), vars(file.module)))
    # A declaration that a kernel file imports may be called by the functions beside it.
    namespaces = (_namespace(found) for found in project.found.values() if not found.definition)
    for namespace in {id(each): each for each in namespaces}.values():
        for value in namespace.values():
            function = value.function if isinstance(value, Declaration) else value
            if inspect.isfunction(function) and function.__globals__ is namespace:
                used.update(_read_by(function.__code__, namespace))
    for name, found in project.found.items():
        is_built_in = _namespace(found).get("__name__", "").startswith("opgen.")
        if not (id(found.declaration.function) in used or name.startswith("_") or is_built_in):
            yield found


def forward_name(name: str) -> str:
    """Returns the op that a function is a gradient of by its name, or else that name itself."""
    return re.sub(r"(_double|_triple)?_grad$", "", name)


def _files(project: Declarations) -> set[KernelFile]:
    return {found.file for found in project.found.values() if found.file}


def _namespace(found: Found) -> dict[str, Any]:
    return getattr(inspect.unwrap(found.declaration.function), "__globals__", {})


def functions_named(entry: Entry) -> Iterator[str]:
    if entry.kernel:
        yield from (func.name.text for func in entry.kernel.funcs)
    else:
        yield entry.invoke.func.text if entry.invoke else entry.name
    if entry.infer_meta:
        yield entry.infer_meta.func.text


def _read_by(code: CodeType, namespace: dict[str, Any]) -> Iterator[int]:
    """Yields the `id` of each declared function that the code names: `f`, `module.f` or `ops.f`."""
    for load in loads(code):
        value = namespace.get(load.name) if load.is_global else namespace.get(load.attribute or "")
        if inspect.ismodule(value) and load.attribute:
            value = vars(value).get(load.attribute)
        if isinstance(value, Declaration):
            yield id(value.function)


def _remedy(found: Found) -> str:
    op = forward_name(found.name)
    if isinstance(found.declaration, InferMetaDeclaration):
        action = "name it in an entry's `infer_meta`"
    elif op != found.name:
        action = f"add a backward entry for it, and a `backward` key that links that to {op}"
    else:
        action = f"add its entry with `opgen new {found.name} --write`"
    return f"{action}, or remove it"


def _redefinitions(file: KernelFile) -> Iterator[Diagnostic]:
    """Warns of each function that a later declaration replaces before anything has used it."""
    waiting: dict[str, ast.FunctionDef] = {}
    for statement in file.tree.body:
        if not isinstance(statement, ast.FunctionDef):
            read = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            waiting = {name: node for name, node in waiting.items() if name not in read}
            continue
        name = statement.name
        if (old := waiting.get(name)) and isinstance(vars(file.module).get(name), Declaration):
            yield Diagnostic(
                Location(str(file.path), old.lineno, old.col_offset + 1),
                f"{name} is defined again on line {statement.lineno}, which replaces this one: "
                "rename or remove one of them",
                "warning",
            )
        waiting[name] = statement

"""Imports an op's generated modules: its formulas, and its kernels for each device."""

import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from opgen.language.operands import Operand
from opgen.language.symbols import PRIMITIVES, Primitive
from opgen.runtime import format_1
from opgen.runtime.call.package import Package, python_name
from opgen.runtime.spec import Case


class Snapshot(SourceFileLoader):
    """A module whose file is read once, so that the text in a cache key is the text that runs.

    An ordinary import would read the file again, and `opgen generate` may have changed it since.
    """

    def __init__(
        self, name: str, path: Path, *imports: "Snapshot", parse: Callable[[str], Any] = str
    ) -> None:
        super().__init__(name, str(path))
        self._text, self._imports, self._parse = path.read_text(encoding="utf-8"), imports, parse
        self.texts: tuple[str, ...] = (self._text, *(other._text for other in imports))

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self._parse(self._text), self.path)

    @cached_property
    def module(self) -> ModuleType:
        """Runs the module. A CPU kernel imports Numba, so this waits for a disk cache miss."""
        sys.modules.update({other.name: other.module for other in self._imports})
        spec = spec_from_loader(self.name, self)
        assert spec is not None
        self.exec_module(module := module_from_spec(spec))
        return module


@cache
def formulas_of(package: Package, name: str) -> Snapshot:
    # A package that is imported again has a new key, and so it gets new modules.
    private = f"_opgen_{package.key}.formulas.{python_name(name)}"
    if package.format == 1:
        return Snapshot(private, package.folder / f"cpu/{name}.py", parse=format_1.formulas_in)
    return Snapshot(private, package.folder / f"formulas/{python_name(name)}.py")


@cache
def kernels_of(package: Package, name: str, device: str) -> Snapshot:
    path = package.folder / device / f"{name}.py"
    return Snapshot(f"_opgen_{package.key}.{device}.{name}", path, formulas_of(package, name))


def run_passes(
    package: Package,
    name: str,
    case: Case,
    read: Callable[[Operand], Any],
    apply: Callable[[Primitive, tuple[Any, ...]], Any],
) -> dict[Operand, Any]:
    """Runs an op's formulas on symbols, and returns the symbol of each total and each output.

    `read` gives the symbol of any other operand, and `apply` makes a total from its term.
    """
    formulas, known = formulas_of(package, name).module, dict[Operand, Any]()
    for step in case.passes:
        known |= {operand: read(operand) for operand in step.reads if operand not in known}
        result = getattr(formulas, step.formula)(*map(known.get, step.reads))
        values = result if isinstance(result, tuple) else (result,)
        for operand, value in zip(step.writes, values, strict=True):
            combine = operand.combine
            known[operand] = apply(PRIMITIVES[combine], (value,)) if combine else value
    return known

"""A kernel module, read once, so that the text that is hashed is the text that is compiled."""

import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from opgen.runtime.jit import cache as disk
from opgen.runtime.spec import Case
from opgen.runtime.symbols import Typed, type_of_total


class KernelSource:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text(encoding="utf-8")

    @cached_property
    def names(self) -> dict[str, Any]:
        """The module's globals. Running it imports Numba, so only a cache miss does."""
        names: dict[str, Any] = {"__name__": f"opgen_kernel_{self.path.stem}"}
        exec(compile(self.text, str(self.path), "exec"), names)
        return names

    def types_of_totals(self, case: Case, inputs: Mapping[str, tuple[str, str]]) -> dict[str, str]:
        """The type of each total, from the type and the dtype of each input."""

        def build() -> bytes:
            known = {key: Typed(*types) for key, types in inputs.items()}
            terms = {}
            for step in case.passes:
                results = self.names[step.formula].types(*(known[key] for key in step.reads))
                for key, type in zip(step.writes, results, strict=True):
                    if key in case.totals:
                        terms[key] = type_of_total(case.totals[key], type)
                        known[key] = Typed(terms[key])
            return json.dumps(terms).encode()

        if not case.totals:
            return {}
        return json.loads(disk.fetch(disk.key_of("any", self.text, case, inputs), build))


@cache
def read_source(path: Path, package: object = None) -> KernelSource:
    """A package that is imported again is another `package`, and reads its files again."""
    return KernelSource(path)

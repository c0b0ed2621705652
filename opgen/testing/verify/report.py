"""The results of verifying an entry."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.testing.verify.numbers import name_of, widen
from opgen.testing.verify.subject import Args, flatten


@dataclass(frozen=True)
class Failure:
    check: str
    dtype: str
    message: str
    # These are the smallest failing arguments that were found.
    args: Args = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [f"{self.check}, {self.dtype}: {self.message}"]
        absent = {name: "None" for name, value in self.args.items() if value is None}
        shown = {name: _show(value) for name, value in flatten(self.args)} | absent
        lines += [f"    {name} = {text}" for name, text in shown.items()]
        return "\n".join(lines)


def _show(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    array = widen(value) if name_of(value) in dtypes.NARROW else value
    text = np.array2string(array, separator=", ", threshold=24, edgeitems=2, floatmode="unique")
    return f"{Meta(value.shape, value.dtype)} {' '.join(text.split())}"


@dataclass
class Report:
    name: str
    # This names the basis of comparison: "reference", "self-checked" or "finite differences".
    basis: str
    # This is empty if the back end has no kernel for the entry.
    dtypes: list[str] = field(default_factory=list)
    # This counts the checks that passed, by kind.
    passed: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    # A warning is a wrong result of an entry that declares no reference to compare it with.
    warnings: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        return "FAILED" if self.failures else "ok" if self.passed else "skipped"

    def __str__(self) -> str:
        count = len(self.dtypes)
        parts = f"{sum(self.passed.values())} checks", f"{count} dtype{'s' * (count != 1)}"
        summary = ", ".join(filter(None, (*parts, self.basis)))
        if self.status == "skipped":
            summary = "none of these checks applies" if count else "no kernel in these dtypes"
        lines = [f"{self.status:7} {self.name}: {'; '.join([summary, *self.notes])}"]
        lines += [f"  {failure}" for failure in self.failures]
        lines += [f"  warning: {warning}" for warning in self.warnings]
        return "\n".join(lines)

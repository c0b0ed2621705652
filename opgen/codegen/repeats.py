"""Traces a project's formulas again, to find those that do not record the same graph each time.

Such a formula has a random number, the time or a counter baked into its kernel. Its gradient then
has another constant than the op, and `opgen check` fails straight after `opgen generate`.
"""

import contextlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from opgen.codegen import kernel_files
from opgen.codegen.bound import Bound
from opgen.codegen.kernel_files import Found, location_of
from opgen.codegen.traced import BoundFormula, Traced
from opgen.diagnostics import Diagnostic, InputError, Location
from opgen.formula.graph import identity_of, reachable

# Two traces of a formula that tosses a coin agree half of the time, so a small formula gets many.
_MOST_TRACES = 24
_NODES_TO_TRACE = 2000


def between_traces(bound: Iterable[Bound]) -> Iterator[Diagnostic]:
    """Yields an error or a warning for each of the project's formulas whose traces differ."""
    for found, formula in _own_formulas(bound):
        findings = (_compare_traces(found, formula, case) for case in formula.traced)
        if finding := next(filter(None, findings), None):
            yield finding


def _compare_traces(found: Found, formula: BoundFormula, case: Traced) -> Diagnostic | None:
    count = min(_MOST_TRACES, 2 + _NODES_TO_TRACE // len(formula.graph.nodes))
    traces = [_trace(formula, case, found.declaration.function) for _ in range(count)]
    location = next(filter(None, (_departure(found, case, trace) for trace in traces)), None)
    if location is None:
        return None
    start = f"{found.name}: two traces of the formula differ, so it"
    if len(set(map(_identity, traces))) == 1 and formula.trace_count == 1:
        # Only the first trace differs, and the kernel comes from it, so every run gives one kernel.
        reason = (
            "changes something that it reads, as by using up an iterator, and a gradient would be "
            "derived from another formula: keep its constants in a tuple or a list"
        )
        return Diagnostic(location, f"{start} {reason}", "warning")
    reason = (
        "reads something that changes, such as a random number, the time, a counter or an "
        "iterator, of which a kernel would keep one value: pass that as a tensor or an attribute"
    )
    return Diagnostic(location, f"{start} {reason}")


def between_runs(bound: Iterable[Bound], paths: Sequence[Path]) -> Iterator[Diagnostic]:
    """Runs the kernel files again, and warns of each formula that then comes out differently."""
    formulas = list(_own_formulas(bound))
    try:
        with _quietly():
            again = kernel_files.load(paths if formulas else ()).found
    except InputError:
        # A file that registers something with a library may run only once in a process.
        return
    for found, formula in formulas:
        twin = again.get(found.name)
        for case in formula.traced if twin and twin.location == found.location else ():
            trace = _trace(formula, case, again[found.name].declaration.function)
            if location := _departure(found, case, trace):
                yield Diagnostic(
                    location,
                    f"{found.name}: the formula differs when its file is run again, so it reads "
                    "something that changes, such as a random number or the time, and `opgen "
                    "check` may never pass: fix that value, or pass it as a tensor or an attribute",
                    "warning",
                )
                break


def _own_formulas(bound: Iterable[Bound]) -> Iterator[tuple[Found, BoundFormula]]:
    for item in bound:
        if item.found and item.found.file and item.formula:
            yield item.found, item.formula


def _trace(formula: BoundFormula, case: Traced, function: Callable[..., Any]) -> dict[str, Any]:
    """Traces a case again and returns its outputs, or no outputs if the function raises."""
    with _quietly(), contextlib.suppress(Exception, SystemExit):
        return formula.trace_again(case, function)
    return {}


def _identity(outputs: dict[str, Any]) -> Any:
    return tuple((key, identity_of(value)) for key, value in outputs.items())


def _departure(found: Found, case: Traced, outputs: dict[str, Any]) -> Location | None:
    """Returns where another trace first differs from a case's, or None if the two are the same."""
    if _identity(outputs) == _identity(case.outputs):
        return None
    known = set(reachable(case.outputs.values()))
    new = [node for node in reachable(outputs.values()) if node not in known]
    return location_of(new[0], found) if new else found.location


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Keeps a `print` or a `breakpoint()` in a project's code from acting at each repeat."""
    hook, sys.breakpointhook = sys.breakpointhook, lambda *args, **options: None
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        sys.breakpointhook = hook

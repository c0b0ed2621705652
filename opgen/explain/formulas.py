"""Prints an entry's formula as it was traced, divided into its passes over memory."""

import inspect
import textwrap
from collections.abc import Iterator

from opgen.codegen.kernel_views import CaseView, case_views
from opgen.runtime.call.resolve import Call
from opgen.testing.verify import Subject


def describe_formula(subject: Subject, call: Call | None) -> Iterator[str]:
    """Yields the lines for every case of the formula, or only for the case that `call` takes."""
    bound = subject.bound
    yield f"{subject.name}({', '.join(bound.arg_names)}) -> {', '.join(bound.output_names)}"
    if bound.forward:
        origin = "which opgen derived" if subject.is_derived else "as it was written"
        yield f"  This is the gradient of {bound.forward.name}, {origin}."
    if bound.formula:
        views = case_views(bound)
        for view in [views[subject.traced(call)]] if call else views.values():
            yield from _case(view)
    elif bound.found:
        yield "  This composite makes the passes of each op that it calls:"
        source = textwrap.dedent(inspect.getsource(bound.found.declaration.function))
        yield from textwrap.indent(source[source.index("def ") :], "    ").splitlines()
    else:
        yield f"  It invokes {subject.op.kernel.name}."
    if not bound.backward and not bound.forward and not bound.is_unlisted:
        yield f"  It has no gradient: {subject.op.no_gradient}."


def _case(view: CaseView) -> Iterator[str]:
    if view.condition:
        yield f"  When {view.condition}:"
    for number, (step, listed) in enumerate(zip(view.passes, view.spec.passes, strict=True), 1):
        turn = "once per row" if step.per_row else "over the elements"
        reads = ", ".join(step.reads) or "nothing"
        yield f"    # Pass {number} of {len(view.passes)}, {turn}, reads {reads}."
        yield from (f"    {line}" for line in step.lines)
        for name, operand, value in zip(step.writes, listed.writes, step.results, strict=True):
            if operand.combine:
                yield f"    {name} = m.{operand.combine}({value})"
            elif name != value:
                yield f"    {name} = {value}"

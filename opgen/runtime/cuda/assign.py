"""The runtime's own kernel. It copies and converts arrays, and combines partial sums."""

from typing import Any

from opgen.runtime.cuda.kernel import finish, formula, load, operands, position, steps, store


@formula
def assign(source: Any) -> Any:
    return source


def kernel(frame: Any) -> None:
    source, target = operands(frame)
    for step in range(steps(frame)):
        at = position(frame, step)
        store(target, at, assign(load(source, at)))
    finish(target)

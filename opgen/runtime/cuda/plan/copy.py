"""The runtime's own kernel, which copies and converts arrays, or fills one with a number."""

from typing import Any

from opgen.runtime.cuda.kernel import load, operands, position, steps, store


def kernel(frame: Any) -> None:
    source, target = operands(frame)
    for step in range(steps(frame)):
        at = position(frame, step)
        store(target, at, load(source, at))

"""The runtime's own kernels, which repeat short lines and combine the copies of an accumulator."""

from typing import Any

from opgen import math as m
from opgen.runtime.cpu.kernel import finish, lines, load, operands, packs, position, store


def assign(source: Any) -> Any:
    return source


def kernel(frame: Any) -> None:
    source, target = operands(frame)
    for line in range(lines(frame)):
        for pack in range(packs(frame)):
            at = position(frame, line, pack)
            store(target, at, assign(load(source, at)))
        finish(target, line)


def correction(lost: Any) -> Any:
    # Once a sum is infinite, its error is NaN.
    return m.where(m.isfinite(lost), lost, 0)


def compensating_kernel(frame: Any) -> None:
    source, lost, target = operands(frame)
    for line in range(lines(frame)):
        for pack in range(packs(frame)):
            at = position(frame, line, pack)
            # These are stored separately, since adding them would round before the copies cancel.
            store(target, at, assign(load(source, at)))
            store(target, at, correction(load(lost, at)))
        finish(target, line)

"""The runtime's own kernels. They repeat short rows, and combine the copies of an accumulator."""

from typing import Any

from opgen import math as m
from opgen.runtime.cpu.kernel import finish, formula, load, operands, packs, position, rows, store


@formula
def assign(source: Any) -> Any:
    return source


def kernel(frame: Any) -> None:
    source, target = operands(frame)
    for row in range(rows(frame)):
        for pack in range(packs(frame)):
            at = position(frame, row, pack)
            store(target, at, assign(load(source, at)))
        finish(target, row)


@formula
def compensate(source: Any, lost: Any) -> Any:
    # Once a sum is infinite, its error is NaN.
    return m.where(m.isfinite(lost), source + lost, source)


def compensating_kernel(frame: Any) -> None:
    source, lost, target = operands(frame)
    for row in range(rows(frame)):
        for pack in range(packs(frame)):
            at = position(frame, row, pack)
            store(target, at, compensate(load(source, at), load(lost, at)))
        finish(target, row)

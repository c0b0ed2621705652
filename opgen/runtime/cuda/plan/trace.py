"""Runs a generated kernel on symbols, which gives the graph of what it stores."""

from functools import cache, partial

from opgen.runtime.cuda.accumulators import Plain
from opgen.runtime.cuda.graph import Node, Read, Store, Stores, node, total
from opgen.runtime.cuda.kernel import Cell, Frame
from opgen.runtime.jit.source import KernelSource
from opgen.runtime.jit.variant import accumulator_of
from opgen.runtime.job import Job, Operand


def read(key: str, operand: Operand) -> Node:
    return node(Read(key), (), operand.type, operand.dtype)


def totalled(combine: str, type: str, term: Node) -> Node:
    """The total of a term along a row, as a value of this type."""
    return total(Plain(combine, *accumulator_of(combine, type, is_cuda=True)), (term,), type)


def trace(job: Job) -> Stores:
    """A store for each output that is wanted. One that is smaller than its place is not summed."""
    described = tuple(
        (key, job.case.totals.get(key) or operand.role, operand.type, operand.dtype)
        if (operand := job.operands.get(key))
        else (key, "unwanted", "", "")
        for key in job.case.operands
    )
    return _trace(job.source, job.case.kernel, described)


@cache
def _trace(source: KernelSource, function: str, operands: tuple[tuple[str, ...], ...]) -> Stores:
    """Each operand is its key, its role or the way that it totals, its type and its dtype."""
    frame = Frame()
    for key, role, type, dtype in operands:
        if role in ("sum", "prod", "max", "min"):
            frame.cells.append(Cell(totalled=partial(totalled, role, type)))
        else:
            is_input = role not in ("output", "unwanted")
            frame.cells.append(Cell(node(Read(key), (), type, dtype) if is_input else None))
    source.names[function](frame)
    return tuple(
        Store(key, cell.value, "row" if cell.is_per_row else "element")
        for (key, role, *_), cell in zip(operands, frame.cells, strict=True)
        if role == "output" and cell.value is not None
    )

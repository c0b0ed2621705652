"""Runs a generated kernel on symbols, which gives the graph of what it stores."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

from opgen.language.operands import Operand
from opgen.runtime.call.source import Snapshot
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.emit.accumulators import Plain
from opgen.runtime.cuda.graph import Expr, Read, Result, Store, Stores, first_met, node, nodes_of
from opgen.runtime.cuda.kernel import Cell, Recording
from opgen.runtime.lower.access import accumulator_of
from opgen.runtime.schedule.job import Job, Placement
from opgen.runtime.spec import Pass


def read(operand: Operand, placement: Placement) -> Expr:
    return node(Read(operand), (), placement.type, placement.dtype)


def totalled(combine: str, type: str, term: Expr) -> Expr:
    """Returns the total of a term along a row, as a value of this type."""
    return graph.total(Plain(combine, *accumulator_of(combine, type, is_cuda=True)), (term,), type)


def trace(job: Job) -> Stores:
    """Returns a store for each wanted output. An output that needs summing is not summed yet."""
    placed = ((operand, job.placements.get(operand)) for operand in job.case.operands)
    types = tuple((operand, each and (each.type, each.dtype)) for operand, each in placed)
    return _trace(job.source, job.case.kernel, types)


@cache
def _trace(source: Snapshot, kernel: str, types: tuple[tuple[Operand, Any], ...]) -> Stores:
    """`types` has each operand with its type and dtype, or with None for an unwanted output."""
    frame = Recording()
    for operand, typed in types:
        if operand.combine:
            frame.cells.append(Cell(totalled=partial(totalled, operand.combine, typed[0])))
        else:
            is_input = operand.role != "output"
            frame.cells.append(Cell(node(Read(operand), (), *typed) if is_input else None))
    getattr(source.module, kernel)(frame)
    return tuple(
        Store(operand, cell.value, "row" if cell.is_per_row else "element")
        for (operand, typed), cell in zip(types, frame.cells, strict=True)
        if operand.role == "output" and typed and cell.value is not None
    )


def with_passes(job: Job, outputs: Stores) -> tuple[Job, Stores]:
    """Describes a rewritten graph to the scheduler, as one pass for each total and each output."""
    results = [found for found in nodes_of(outputs) if isinstance(found.op, Result)]
    totals = {
        result: Operand.total(result.inputs[0].op.accumulator.combine, number)
        for number, result in enumerate(results)
    }
    leaves = {n: n.op.operand for n in nodes_of(outputs) if isinstance(n.op, Read)} | totals
    stores = (*(Store(total, result, "row") for result, total in totals.items()), *outputs)

    def pass_of(store: Store) -> Pass:
        roots = store.value.inputs if store.operand.combine else [store.value]
        reads = tuple(leaves[found] for found in first_met(roots, leaves))
        return Pass("", reads, (store.operand,), store.place == "row" and not store.operand.combine)

    job = replace(job, case=replace(job.case, passes=tuple(map(pass_of, stores))))
    return job.with_totals({total: result.type for result, total in totals.items()}), stores

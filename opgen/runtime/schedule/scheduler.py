"""Divides a job into stages, and decides which totals go through memory between them.

Both devices use this scheduler. It offers a device the stages that move the least memory first,
and the device's planner refuses any stage that it cannot run well.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

from opgen.language.operands import Operand
from opgen.runtime.schedule.job import Job, Placement, Stage
from opgen.runtime.spec import Pass


class Planner(Protocol):
    def add(self, job: Job, stage: Stage) -> bool:
        """Plans a stage, or returns False. It must take an unfused stage that has one output."""

    def place(self, total: Placement) -> Placement:
        """Reserves temporary memory for a total that a later stage reads."""


def schedule(job: Job, planner: Planner) -> None:
    """Gives the planner stages that write all of the job's outputs."""
    outputs = job.outputs
    if _fused(job, outputs).is_fused:
        if planner.add(job, _fused(job, outputs)):
            return
        job, outputs = _store_totals(job, planner)
    for per_row in (False, True):
        own = [output for output in outputs if job.case.writers[output].per_row == per_row]
        if own and not planner.add(job, _unfused(job, own)):
            for group in _by_summed_axes(job, own):
                planner.add(job, _unfused(job, group))


def _store_totals(job: Job, planner: Planner) -> tuple[Job, list[Operand]]:
    """Plans the stages that compute totals, and returns the outputs that are still to write."""
    late = _late_outputs(job)
    stored = [read for read in _unfused(job, late).reads if read.combine] if late else []
    job = job.having({total: planner.place(job.placements[total]) for total in stored})
    early = [output for output in job.outputs if output not in late]
    if late and planner.add(job, _fused(job, early + stored)):
        return job, late
    # The device cannot keep these totals in registers, so each pass becomes a stage.
    passes = [step for step in _passes_behind(job, job.outputs) if _has_totals(step)]
    unplaced = (total for step in passes for total in step.writes if total not in stored)
    job = job.having({total: planner.place(job.placements[total]) for total in unplaced})
    for step in passes:
        planner.add(job, _unfused(job, step.writes))
    return job, job.outputs


def _late_outputs(job: Job) -> list[Operand]:
    """Returns the outputs that are summed across rows, such as the gradient of a norm's weight."""
    along = tuple(axis for axis in sorted(job.row_axes) if job.shape[axis] != 1)
    elements = [output for output in job.outputs if not job.case.writers[output].per_row]
    late = [
        output
        for output in job.outputs
        if job.summed_axes(output) not in ((), along if output in elements else ())
    ]
    # If a late stage reads every element again, it also writes all the per-element outputs.
    return list(dict.fromkeys(late + elements)) if {*late} & {*elements} else late


def _by_summed_axes(job: Job, outputs: Sequence[Operand]) -> Iterable[list[Operand]]:
    """Groups outputs by the axes that they are summed along. Unsummed ones join the last group."""
    groups: dict[tuple[int, ...], list[Operand]] = {}
    for output in outputs:
        groups.setdefault(job.summed_axes(output), []).append(output)
    unsummed = groups.pop((), [])
    *others, last = groups.values()
    return *others, last + unsummed


def _has_totals(step: Pass) -> bool:
    return any(operand.combine for operand in step.writes)


def _passes_behind(job: Job, writes: Sequence[Operand]) -> list[Pass]:
    needed, passes = set(writes), list[Pass]()
    for step in reversed(job.case.passes):
        if needed.intersection(step.writes):
            needed.update(step.reads)
            passes.insert(0, step)
    return passes


def _fused(job: Job, writes: Sequence[Operand]) -> Stage:
    """Returns the stage that computes `writes` from the inputs alone."""
    passes = _passes_behind(job, writes)
    reads = dict.fromkeys(read for step in passes for read in step.reads if not read.combine)
    return Stage(job.shape, tuple(reads), tuple(writes), any(map(_has_totals, passes)))


def _unfused(job: Job, writes: Sequence[Operand]) -> Stage:
    """Returns the stage that computes `writes` from the inputs and from totals in memory."""
    passes = [job.case.writers[operand] for operand in writes]
    reads = dict.fromkeys(read for step in passes for read in step.reads)
    return Stage(job.rows if passes[0].per_row else job.shape, tuple(reads), tuple(writes))

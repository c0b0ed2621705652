"""A job as a sequence of steps, with a bound on the scratch memory that they take."""

import math
from dataclasses import dataclass, replace

from opgen.runtime import dtypes, spec
from opgen.runtime.cpu.plan.blocks import is_short_column
from opgen.runtime.cpu.plan.scratch import Scratch
from opgen.runtime.cpu.plan.stages import StagePlan, stage_axes
from opgen.runtime.cpu.plan.steps import Loop, Step
from opgen.runtime.cpu.plan.variants import Variants
from opgen.runtime.job import Job, Operand, Stage, dense_strides

_SCRATCH_BYTES = 1 << 19
# Fewer rows than this, if they are long, give the threads too little to share.
_FEW_ROWS, _LONG_ROW = 16, 1 << 17


@dataclass(frozen=True)
class Planned:
    steps: list[Step]
    stages: list[Stage]
    # In bytes. Steps that follow each other use the same memory.
    scratch: int


def plan(job: Job) -> Planned:
    if size := job.operands.get(spec.SIZE):
        # It is passed in place of an address, and a slab keeps that of the whole job.
        job = job.having({spec.SIZE: replace(size, offset=job.row_length)})
    return _bounded(job)


def _bounded(job: Job) -> Planned:
    fused = job.fused()
    stages = [fused] if fused and _can_fuse(job, fused) else job.stages()
    totals = Scratch()
    stored = {key: job.operands[key] for key in job.case.totals if not stages[0].holds}
    placed = job.having({key: totals.place(total, total.size) for key, total in stored.items()})
    steps: list[Step] = []
    size = needed = 0
    for stage in stages:
        scratch = replace(totals)
        steps += StagePlan(placed, stage, scratch).steps()
        size, needed = max(size, scratch.size), max(needed, scratch.least)
    whole = Planned(steps, stages, size)
    if needed <= _SCRATCH_BYTES:
        return whole
    return _in_slabs(job, needed) or _output_by_output(job, stages) or whole


def _can_fuse(job: Job, stage: Stage) -> bool:
    """The row must be one axis. Unless it is the last, packs run across rows, a total per lane."""
    axes = stage_axes(job, stage)
    rows, inner = [axis for axis in axes if axis.is_row], axes[-1]
    if len(rows) != 1 or math.prod(job.shape) == 0:
        return False
    if inner.is_row:
        return inner.size <= _LONG_ROW or math.prod(job.rows) >= _FEW_ROWS
    is_short = is_short_column(rows[0], inner, Variants(job, stage).bytes_moved)
    return is_short and all(inner.strides[key] for key in stage.writes)


def _in_slabs(job: Job, needed: int) -> Planned | None:
    """Runs the job on one slice at a time of an axis that nothing is summed along."""
    written = [job.operands[key] for key in (*job.outputs, *job.case.totals)]
    for axis in job.order:
        size = job.shape[axis]
        if size < 2 or any(operand.shape[axis] != size for operand in written):
            continue
        if axis in job.row_axes and job.is_positional:
            continue
        thickness = max(1, min(size // 2, size * _SCRATCH_BYTES // needed))
        return _slabs(job, axis, thickness)
    return None


def _slabs(job: Job, axis: int, thickness: int) -> Planned:
    size = job.shape[axis]
    turns, left = divmod(size, thickness)
    moves = {
        operand.slot: thickness * operand.strides[axis]
        for operand in job.operands.values()
        if operand.role in ("tensor", "row", "output")
    }
    slab = _bounded(_sliced(job, axis, 0, thickness))
    stages = [replace(stage, shape=_resize(stage.shape, axis, size)) for stage in slab.stages]
    looped = Planned([Loop(slab.steps, turns, moves)], stages, slab.scratch)
    if not left:
        return looped
    last = _bounded(_sliced(job, axis, size - left, left))
    return Planned(looped.steps + last.steps, stages, max(slab.scratch, last.scratch))


def _resize(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _sliced(job: Job, axis: int, start: int, length: int) -> Job:
    def slice_of(operand: Operand) -> Operand:
        shape = _resize(operand.shape, axis, min(length, operand.shape[axis]))
        if operand.role == "total":
            strides = dense_strides(shape, job.order, dtypes.itemsize(operand.dtype))
            return replace(operand, shape=shape, strides=strides)
        strides = _resize(operand.strides, axis, operand.strides[axis] if length > 1 else 0)
        offset = operand.offset + start * operand.strides[axis]
        return replace(operand, shape=shape, strides=strides, offset=offset)

    operands = {key: slice_of(operand) for key, operand in job.operands.items()}
    slabs = job.slabs * job.shape[axis] // length
    return replace(job, shape=_resize(job.shape, axis, length), operands=operands, slabs=slabs)


def _output_by_output(job: Job, stages: list[Stage]) -> Planned | None:
    """Large outputs that are summed along different axes take a pass each, and then slabs."""
    summed = [
        key
        for stage in stages
        for key in stage.writes
        if key in job.outputs and job.combine(stage, key)
    ]
    if not summed or len(job.outputs) < 2:
        return None
    largest = max(summed, key=lambda key: job.operands[key].size)
    first = _bounded(job.without(key for key in job.outputs if key != largest))
    rest = _bounded(job.without([largest]))
    return Planned(
        first.steps + rest.steps, first.stages + rest.stages, max(first.scratch, rest.scratch)
    )

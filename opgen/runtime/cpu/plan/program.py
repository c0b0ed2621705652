"""Plans a job as a sequence of steps, and bounds the scratch memory that they take."""

import math
from dataclasses import dataclass, field, replace

from opgen.language import dtypes
from opgen.language.operands import SIZE
from opgen.runtime.cpu.engine.tables import START
from opgen.runtime.cpu.plan.blocks import is_short_column
from opgen.runtime.cpu.plan.scratch import Scratch
from opgen.runtime.cpu.plan.stages import StagePlan, stage_axes
from opgen.runtime.cpu.plan.steps import Repeat, Step
from opgen.runtime.cpu.plan.variants import Variants
from opgen.runtime.schedule.job import Job, Placement, Stage, dense_strides
from opgen.runtime.schedule.scheduler import schedule

_SCRATCH_BYTES = 1 << 19
# A stage with few rows that are long is not fused, because its threads would have little to share.
_FEW_ROWS, _LONG_ROW = 16, 1 << 17


@dataclass(frozen=True)
class Planned:
    steps: list[Step]
    stages: list[Stage]
    # This is the scratch memory in bytes. Steps that follow each other use the same memory.
    scratch: int


def plan(job: Job) -> Planned:
    if size := job.placements.get(SIZE):
        # `m.size()` is passed in place of an address. A slab keeps the whole job's row length.
        job = job.having({SIZE: replace(size, offset=job.row_length)})
    positions = (each for each in job.placements if each.role == "position")
    return _bounded(job.having({k: replace(job.placements[k], slot=START) for k in positions}))


@dataclass
class _CpuPlanner:
    """Turns the scheduler's stages into steps. Stored totals come first in scratch memory."""

    steps: list[Step] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    totals: Scratch = field(default_factory=Scratch)
    scratches: list[Scratch] = field(default_factory=list)

    def place(self, total: Placement) -> Placement:
        return self.totals.place(total, total.size)

    def add(self, job: Job, stage: Stage) -> bool:
        if stage.is_fused and not _can_fuse(job, stage):
            return False
        self.scratches.append(replace(self.totals))
        self.steps += StagePlan(job, stage, self.scratches[-1]).steps()
        self.stages.append(stage)
        return True


def _bounded(job: Job) -> Planned:
    schedule(job, planner := _CpuPlanner())
    size = max((scratch.size for scratch in planner.scratches), default=0)
    needed = max((scratch.least for scratch in planner.scratches), default=0)
    whole = Planned(planner.steps, planner.stages, size)
    if needed <= _SCRATCH_BYTES:
        return whole
    # No axis can be sliced if large outputs are summed along different axes.
    return _in_slabs(job, needed) or _output_by_output(job) or whole


def _can_fuse(job: Job, stage: Stage) -> bool:
    """Returns whether the stage can be fused, which needs the row to be a single axis.

    If that axis is not the last, packs run across the rows, and each lane holds one row's totals.
    """
    for operand in stage.writes:
        # A fused kernel neither stores its totals nor sums what it writes once per row.
        if operand.combine or (job.case.writers[operand].per_row and job.summed_axes(operand)):
            return False
    axes = stage_axes(job, stage)
    rows, inner = [axis for axis in axes if axis.is_row], axes[-1]
    if len(rows) != 1 or math.prod(job.shape) == 0:
        return False
    if inner.is_row:
        return inner.size <= _LONG_ROW or math.prod(job.rows) >= _FEW_ROWS
    is_short = is_short_column(rows[0], inner, Variants(job, stage).bytes_moved)
    return is_short and all(inner.strides[operand] for operand in stage.writes)


def _in_slabs(job: Job, needed: int) -> Planned | None:
    """Plans the job in slabs, which are slices of an axis that nothing is summed along."""
    written = [job.placements[operand] for operand in (*job.outputs, *job.case.totals)]
    for axis in job.order:
        size = job.shape[axis]
        if size < 2 or any(placement.shape[axis] != size for placement in written):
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
        placement.slot: thickness * placement.strides[axis]
        for placement in job.placements.values()
        if placement.role in ("tensor", "gather", "output") or placement.slot == START
    }
    slab = _bounded(_sliced(job, axis, 0, thickness))
    stages = [stage._replace(shape=_resize(stage.shape, axis, size)) for stage in slab.stages]
    looped = Planned([Repeat(slab.steps, turns, moves)], stages, slab.scratch)
    if not left:
        return looped
    last = _bounded(_sliced(job, axis, size - left, left))
    return Planned(looped.steps + last.steps, stages, max(slab.scratch, last.scratch))


def _resize(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _sliced(job: Job, axis: int, start: int, length: int) -> Job:
    def slice_of(placement: Placement) -> Placement:
        shape = _resize(placement.shape, axis, min(length, placement.shape[axis]))
        if placement.role == "total":
            strides = dense_strides(shape, job.order, dtypes.itemsize(placement.dtype))
            return replace(placement, shape=shape, strides=strides)
        strides = _resize(placement.strides, axis, placement.strides[axis] if length > 1 else 0)
        offset = placement.offset + start * placement.strides[axis]
        return replace(placement, shape=shape, strides=strides, offset=offset)

    placements = {operand: slice_of(placement) for operand, placement in job.placements.items()}
    slabs = job.slabs * job.shape[axis] // length
    return replace(job, shape=_resize(job.shape, axis, length), placements=placements, slabs=slabs)


def _output_by_output(job: Job) -> Planned | None:
    """Plans the largest summed output apart from the rest, so that each part can run in slabs."""
    summed = [output for output in job.outputs if job.summed_axes(output)]
    if not summed or len(job.outputs) < 2:
        return None
    largest = max(summed, key=lambda operand: job.placements[operand].size)
    first = _bounded(job.without(operand for operand in job.outputs if operand != largest))
    rest = _bounded(job.without([largest]))
    scratch = max(first.scratch, rest.scratch)
    return Planned(first.steps + rest.steps, first.stages + rest.stages, scratch)

"""A job as a sequence of launches, with a bound on the memory that its accumulators take."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from opgen.runtime import dtypes
from opgen.runtime.cpu import launch
from opgen.runtime.cpu.partials import Partials
from opgen.runtime.device import Program
from opgen.runtime.job import Job, Operand, Stage, dense_strides

_ACCUMULATOR_BYTES = 1 << 19
# Fewer rows than this, if they are long, give the threads too little to share.
_FEW_ROWS, _LONG_ROW = 16, 1 << 17


def plan(job: Job, slots: int) -> Program:
    """`slots` is the number of the call's arguments and outputs."""
    fused = job.fused()
    stages = [fused] if fused and _can_fuse(job, fused) else job.stages()
    accumulated = [key for stage in stages for key in stage.writes if job.combine(stage, key)]
    if (
        sum(Partials(job.operands[key], "sum", job.order).bytes for key in accumulated)
        > _ACCUMULATOR_BYTES
    ):
        smaller = _in_slabs(job, accumulated, slots) or _output_by_output(job, accumulated, slots)
        if smaller:
            return smaller
    operands = dict(job.operands)
    steps = [_step(job, stage, operands, slots + len(job.case.totals)) for stage in stages]
    if len(steps) == 1 and not accumulated:
        return Program(steps[0][0], stages)
    temporaries = [None] * len(job.case.totals)

    def execute(*given: Any) -> None:
        values: list[Any] = [*given, *temporaries]
        for run, partials in steps:
            for found in partials:
                values.append(found.start())
            run(*values)
            for found in reversed(partials):
                found.finish(values.pop(), values)

    return Program(execute, stages)


def _can_fuse(job: Job, stage: Stage) -> bool:
    """Rows must be single runs in memory that fill a few lanes. Others vectorise across rows."""
    *outer, inner = launch.stage_axes(job, stage, job.operands)
    is_too_long = inner.size > _LONG_ROW and math.prod(job.rows) < _FEW_ROWS
    return (
        inner.is_row
        and not any(axis.is_row for axis in outer)
        and 2 * inner.size > launch.lanes_of(job)
        and not is_too_long
    )


def _step(
    job: Job, stage: Stage, operands: dict[str, Operand], first_slot: int
) -> tuple[Callable[..., None], list[Partials]]:
    """A launch and its accumulators. Later stages find a total as its accumulator left it."""
    partials = {
        key: Partials(job.operands[key], combine, job.order)
        for key in stage.writes
        if (combine := job.combine(stage, key))
    }
    used = {key: operands[key] for key in (*stage.writes, *stage.reads)}
    for slot, (key, found) in enumerate(partials.items(), first_slot):
        used[key] = replace(found.operand, slot=slot)
        operands[key] = found.operand
    return launch.build(job, stage, used, partials), list(partials.values())


def _in_slabs(job: Job, accumulated: list[str], slots: int) -> Program | None:
    """Runs the job on one slice at a time of an axis that nothing is summed along."""
    written = [job.operands[key] for key in {*accumulated, *job.outputs, *job.case.totals}]
    is_positional = any(operand.role in ("index", "row") for operand in job.operands.values())
    for axis in job.order:
        size = job.shape[axis]
        if size < 2 or any(operand.shape[axis] != size for operand in written):
            continue
        if axis in job.row_axes and is_positional:
            continue
        needed = sum(Partials(job.operands[key], "sum", job.order).bytes for key in accumulated)
        thickness = max(1, min(size // 2, size * _ACCUMULATOR_BYTES // needed))
        return _slabs(job, axis, thickness, slots)
    return None


def _slabs(job: Job, axis: int, thickness: int, slots: int) -> Program:
    size = job.shape[axis]
    programs = {
        length: plan(_sliced(job, axis, length), slots)
        for length in {thickness, size % thickness} - {0}
    }
    shapes = {
        operand.slot: operand.shape
        for operand in job.operands.values()
        if operand.role in ("tensor", "row", "output") and operand.shape[axis] == size
    }

    def execute(*given: Any) -> None:
        values = list(given)
        aligned = {slot: given[slot].reshape(shape) for slot, shape in shapes.items()}
        for start in range(0, size, thickness):
            slab = (*[slice(None)] * axis, slice(start, start + thickness))
            for slot, array in aligned.items():
                values[slot] = array[slab]
            programs[min(thickness, size - start)].execute(*values)

    stages = [
        replace(stage, shape=_resize(stage.shape, axis, size))
        for stage in programs[thickness].stages
    ]
    return Program(execute, stages)


def _resize(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def _sliced(job: Job, axis: int, length: int) -> Job:
    def slice_of(operand: Operand) -> Operand:
        shape = _resize(operand.shape, axis, min(length, operand.shape[axis]))
        if operand.role == "total":
            strides = dense_strides(shape, job.order, dtypes.itemsize(operand.dtype))
        else:
            strides = _resize(operand.strides, axis, operand.strides[axis] if length > 1 else 0)
        return replace(operand, shape=shape, strides=strides)

    operands = {key: slice_of(operand) for key, operand in job.operands.items()}
    return replace(job, shape=_resize(job.shape, axis, length), operands=operands)


def _output_by_output(job: Job, accumulated: list[str], slots: int) -> Program | None:
    """Large outputs that are summed along different axes take a pass each, and then slabs."""
    summed = [key for key in accumulated if key in job.outputs]
    if not summed or len(job.outputs) < 2:
        return None
    largest = max(summed, key=lambda key: job.operands[key].size)
    first = plan(job.without(key for key in job.outputs if key != largest), slots)
    rest = plan(job.without([largest]), slots)

    def execute(*values: Any) -> None:
        first.execute(*values)
        rest.execute(*values)

    return Program(execute, [*first.stages, *rest.stages])

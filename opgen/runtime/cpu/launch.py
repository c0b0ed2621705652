"""One stage of a job as a native launch: its kernel's variant, and the table that walks it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opgen.runtime import dtypes, spec
from opgen.runtime.cpu import blocks, frame, native, tables, threads
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.partials import Partials
from opgen.runtime.job import Axis, Job, Operand, Stage

# A launch that moves this many bytes would leave none of its output in a cache anyway.
_BEYOND_CACHES = 32 << 20
# Stores that bypass the caches slow down a kernel that costs more than this, or that has a second
# stream of stores.
_CHEAP = 12
# The rows that are summed in registers before their accumulators in memory are updated.
_ROWS_AT_A_TIME = 8


def lanes_of(job: Job) -> int:
    """A few registers of the widest type that is computed with, so that their latencies overlap."""
    types = [operand.type for operand in job.operands.values() if operand.type not in dtypes.WEAK]
    widest = max((dtypes.itemsize(dtypes.REAL_PART.get(name, name)) for name in types), default=8)
    # Several accumulators take up the registers that wider packs would need.
    is_crowded = len(job.case.totals) + len(job.outputs) > 3
    registers = 2 if is_crowded or host().vector_bytes > 32 else 4
    return min(registers * host().vector_bytes // widest, 64)


def stage_axes(job: Job, stage: Stage, operands: Mapping[str, Operand]) -> list[Axis]:
    strides = {key: operands[key].strides for key in (*stage.writes, *stage.reads)}
    strides |= {key: strides.pop(key) for key in (spec.INDEX,) if key in strides}
    axes = job.axes(stage.shape, strides, job.row_axes if stage.holds else ())
    return axes or [Axis(1, dict.fromkeys(strides, 0))]


def build(
    job: Job, stage: Stage, operands: Mapping[str, Operand], partials: Mapping[str, Partials]
) -> Callable[..., None]:
    """`operands` are the stage's, with accumulators in place of what `partials` gathers."""
    if math.prod(stage.shape) == 0:
        return lambda *values: None
    lanes = lanes_of(job)
    moved = [key for key, operand in operands.items() if operand.size == math.prod(stage.shape)]
    bytes_per_element = sum(dtypes.itemsize(operands[key].dtype) for key in moved)
    cut = blocks.cut(
        stage_axes(job, stage, operands),
        lanes,
        job.case.cost + bytes_per_element,
        {key: found.bytes for key, found in partials.items()},
        [key for key, operand in operands.items() if operand.role != "index"],
    )
    inner = cut.axes[-1]
    modes = {key: operand.mode(inner.strides[key]) for key, operand in operands.items()}
    if inner.size == 1 and not stage.holds:
        # One element is a short contiguous array, and needs no kernel of its own.
        modes = {key: "unit" if mode == "broadcast" else mode for key, mode in modes.items()}
    accesses = replace(job, operands={**job.operands, **operands}).accesses(stage, modes)
    is_large = math.prod(stage.shape) * bytes_per_element >= _BEYOND_CACHES and cut.tiles[-1] >= 256
    # Several rows at a time are as many streams per array, which only pure sums can afford.
    is_affordable = not is_large or partials.keys() == {*stage.writes}
    goes_down = is_affordable and not stage.holds and cut.sums_columns(partials)
    if goes_down:
        cut = cut.with_rows(_ROWS_AT_A_TIME)
    variant = frame.Variant(
        accesses,
        lanes,
        bool(stage.holds),
        is_large and not goes_down,
        is_large and job.case.cost <= _CHEAP and not partials and len(stage.writes) == 1,
        goes_down,
    )
    for key, found in partials.items():
        found.copies = cut.tasks if cut.axes[cut.task_axis].strides[key] == 0 else 1
    if cut.tasks > 1:
        threads.prepare()
    size = np.array(job.row_length, np.int64)
    used = {key: operands[key] for key in job.case.operands if key in operands}
    table = _table(job, variant, cut, used, partials, size)
    return native.launcher(np.array(table, np.int64), keeps=size)


def _table(
    job: Job,
    variant: frame.Variant,
    cut: blocks.Blocks,
    operands: Mapping[str, Operand],
    partials: Mapping[str, Partials],
    size: Any,
) -> list[int]:
    table = [0] * tables.LAUNCH_HEADER
    table[tables.KERNEL] = native.kernel_function(job.source, job.case.kernel, variant)
    table[tables.RUN_TASK] = native.engine_function("run_task")
    table[tables.POOL], table[tables.NONE] = threads.POOL.ctypes.data, id(None)
    table[tables.OPERANDS], table[tables.AXES] = len(operands), len(cut.axes)
    table[tables.TASKS], table[tables.TASK_AXIS], table[tables.PIECE] = (
        cut.tasks,
        cut.task_axis,
        cut.piece,
    )
    for axis, tile in zip(cut.axes, cut.tiles, strict=True):
        table += axis.size, tile
    template = [0] * frame.HEADER
    for key, operand in operands.items():
        found = partials.get(key)
        task_stride = found.bytes if found and found.copies > 1 else 0
        table += operand.slot, task_stride, *(axis.strides[key] for axis in cut.axes)
        words = [0] * frame.WORDS
        words[frame.ADDRESS] = size.ctypes.data if key == spec.SIZE else 0
        words[frame.ROW_STRIDE], words[frame.STRIDE] = (axis.strides[key] for axis in cut.axes[-2:])
        words[frame.STEP] = found.plane_bytes if found else operand.step
        words[frame.EXTENT] = job.row_length
        template += words
    return table + template

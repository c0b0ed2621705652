"""Handles outputs that overlap inputs. The result is as if the inputs were copied first."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from opgen.language import dtypes
from opgen.language.meta import Shape
from opgen.language.operands import Operand
from opgen.runtime.call.arrays import Arrays, Run
from opgen.runtime.call.backend import Guard
from opgen.runtime.call.package import BaseOp
from opgen.runtime.schedule.job import Job, Stage


class Guarded(Guard):
    """A plan that writes to the caller's arrays. It checks their addresses, which its key lacks."""

    def __init__(
        self,
        device: Arrays,
        op: BaseOp,
        job: Job,
        stages: Sequence[Stage],
        outs: Sequence[Any],
        run: Run,
        run_on_copies: Callable[..., Sequence[Any]],
    ) -> None:
        self.device, self.op, self.run, self.run_on_copies = device, op, run, run_on_copies
        positions = {output: job.placements[output].slot - len(op.args) for output in job.outputs}
        written = {output: place for output, place in positions.items() if outs[place] is not None}
        self.positions = list(written.values())
        self.hazards = [
            (placement.slot, position, _may_share(job, stages, operand, target))
            for operand, placement in job.placements.items()
            if operand.role == "input" and placement.role != "number"
            for target, position in written.items()
        ]

    def __call__(self, args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
        clashes = self.clashes(args, outs)
        return self.run_on_copies(clashes, args, outs) if clashes else self.run(args, outs)

    def decide(self, args: tuple[Any, ...], outs: Any) -> Run:
        return self if self.clashes(args, outs) else self.run

    def clashes(self, args: tuple[Any, ...], outs: Any) -> list[int]:
        """Returns the slots of the inputs to copy, or raises if the outputs cannot be written."""
        device = self.device
        device.check_targets(self.op, [outs[position] for position in self.positions])
        return [
            slot
            for slot, position, is_safe in self.hazards
            if not (is_safe and args[slot] is outs[position])
            and device.may_overlap(args[slot], outs[position])
            and not (is_safe and device.same_start(args[slot], outs[position]))
        ]


def _may_share(job: Job, stages: Sequence[Stage], source: Operand, target: Operand) -> bool:
    """Returns whether `target` may be `source`'s own array: every read precedes the write."""
    read, written = job.placements[source], job.placements[target]
    if source.is_gathered or (read.shape, read.strides) != (written.shape, written.strides):
        return False
    if dtypes.itemsize(read.dtype) != dtypes.itemsize(written.dtype):
        return False
    when = next((k for k, stage in enumerate(stages) if target in stage.writes), None)
    if when is None or any(source in stage.reads for stage in stages[when + 1 :]):
        return when is None
    stage = stages[when]
    # A fused kernel computes a row's results after it has written the row's elements.
    reads_later = any(step.per_row and source in step.reads for step in job.case.passes)
    return written.shape == stage.shape and not (stage.is_fused and reads_later)


def overlaps_itself(shape: Shape, strides: Shape, itemsize: int) -> bool:
    """Returns whether two elements may share memory. Interleaved axes count as sharing."""
    if math.prod(shape) == 0:
        return False
    reach = itemsize
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False

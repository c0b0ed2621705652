"""One stage of a job as steps: a launch of the right variant of its kernel, and what serves it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from opgen.language import dtypes
from opgen.language.operands import INDEX, Operand
from opgen.runtime.cpu.plan import blocks
from opgen.runtime.cpu.plan.blocks import Blocks
from opgen.runtime.cpu.plan.scratch import Partials, Scratch, accumulator_bytes, repeated
from opgen.runtime.cpu.plan.steps import CpuLaunch, Step
from opgen.runtime.cpu.plan.variants import Variants
from opgen.runtime.schedule.job import Axis, Job, Placement, Stage, dense_strides

# Short rows are joined until they are this long, if that leaves this many.
_JOINED_LENGTH, _JOINED_ROWS = 256, 16


def stage_axes(job: Job, stage: Stage) -> list[Axis]:
    strides = {
        operand: job.placements[operand].strides for operand in (*stage.writes, *stage.reads)
    }
    strides |= {operand: strides.pop(operand) for operand in (INDEX,) if operand in strides}
    axes = job.axes(stage.shape, strides, job.row_axes if stage.is_fused else ())
    return axes or [Axis(1, dict.fromkeys(strides, 0))]


class StagePlan:
    def __init__(self, job: Job, stage: Stage, scratch: Scratch) -> None:
        self.job, self.stage, self.scratch = job, stage, scratch
        self.variants = Variants(job, stage)
        self.placements, self.sums = self.variants.placements, self.variants.sums

    def steps(self) -> list[Step]:
        if 0 in self.stage.shape:
            return self._sums_of_nothing()
        axes = stage_axes(self.job, self.stage)
        if times := self._joinable(axes):
            return self._joined(axes[0], axes[1], times)
        cut = self._cut(axes, {operand: self.placements[operand].size for operand in self.sums})
        partials = {
            operand: self._partials(operand, cut.axes, cut.copies(operand))
            for operand in self.sums
            if not cut.completes(operand)
        }
        return _around([self._launch(cut, self.placements, partials)], partials)

    def _sums_of_nothing(self) -> list[Step]:
        partials = {
            operand: self._partials(
                operand, self.job.axes(target.shape, {operand: target.strides}, ()), 1
            )
            for operand in self.sums
            if (target := self.placements[operand]).size
        }
        return _around([], partials)

    def _partials(self, operand: Operand, axes: list[Axis], copies: int) -> Partials:
        kept = [(axis.size, axis.strides[operand]) for axis in axes if axis.strides[operand]]
        return Partials(self.scratch, self.placements[operand], self.sums[operand], kept, copies)

    def _cut(self, axes: list[Axis], sizes: Mapping[Operand, int]) -> Blocks:
        """`sizes` has the elements of each accumulator."""
        memory = [
            operand for operand, placement in self.placements.items() if placement.role != "index"
        ]
        lanes, only_sums = self.variants.lanes, self.sums.keys() == {*self.stage.writes}
        cut = blocks.arrange(axes, lanes, self.sums, memory, self.variants.bytes_moved, only_sums)
        if not cut.goes_down and self.variants.is_strided(cut.axes[-1]):
            # Each lane has an address of its own, and more of those would not fit the registers.
            cut = replace(cut, lanes=min(cut.lanes, 8))
        accumulators = {
            operand: size * accumulator_bytes(self.placements[operand], self.sums[operand])
            for operand, size in sizes.items()
        }
        return cut.shared(self.variants.work_per_element, accumulators)

    def _joinable(self, axes: list[Axis]) -> int:
        """How many short rows to treat as one, if all that parts them is a row that each meets."""
        if len(axes) != 2 or self.stage.is_fused or self.job.is_positional:
            return 0
        (rows, inner), lanes = axes, self.variants.lanes
        for operand, stride in inner.strides.items():
            if rows.strides[operand] and (
                operand in self.sums or rows.strides[operand] != inner.size * stride
            ):
                return 0
        filling = lanes // math.gcd(lanes, inner.size)
        times = -(-_JOINED_LENGTH // inner.size)
        # Whole packs are best, unless they take many more rows.
        times = -(-times // filling) * filling if filling <= 2 * times else times
        return times if times > 1 and rows.size >= _JOINED_ROWS * times else 0

    def _joined(self, rows: Axis, inner: Axis, times: int) -> list[Step]:
        """What is broadcast down the rows is repeated in scratch memory, to the joined length."""
        length, (count, left) = times * inner.size, divmod(rows.size, times)
        placements, strides = dict(self.placements), dict(inner.strides)
        steps: list[Step] = []
        columns = [
            operand for operand in placements if strides[operand] and not rows.strides[operand]
        ]
        for operand in (operand for operand in columns if operand not in self.sums):
            placements[operand] = self.scratch.place(placements[operand], length)
            steps.append(
                repeated(
                    self.placements[operand],
                    placements[operand],
                    inner.size,
                    strides[operand],
                    times,
                )
            )
            strides[operand] = dtypes.itemsize(placements[operand].dtype)
        down = Axis(count, {operand: times * stride for operand, stride in rows.strides.items()})
        sizes = {operand: length if strides[operand] else 1 for operand in self.sums}
        cut = self._cut([down, Axis(length, strides)], sizes)
        partials = {
            operand: self._partials(
                operand, [inner], cut.copies(operand) * (times if operand in columns else 1)
            )
            for operand in self.sums
        }
        main = self._launch(cut, placements, partials)
        steps.append(main)
        if left:
            ends = {
                operand: replace(placement, offset=placement.offset + count * down.strides[operand])
                for operand, placement in main.placements.items()
            }
            last = blocks.whole([main.blocks.axes[-1]._replace(size=left * inner.size)], cut.lanes)
            variant = main.variant._replace(tail="partial")
            steps.append(replace(main, variant=variant, blocks=last, placements=ends))
        return _around(steps, partials)

    def _launch(
        self,
        cut: Blocks,
        placements: Mapping[Operand, Placement],
        partials: Mapping[Operand, Partials],
    ) -> CpuLaunch:
        task_strides = {}
        for operand, found in partials.items():
            placements = {**placements, operand: found.placement}
            cut = _densely(cut, operand, dtypes.itemsize(found.placement.dtype))
            task_strides[operand] = (
                found.placement.step // cut.tasks if cut.copies(operand) > 1 else 0
            )
        job, variant = self.job, self.variants.choose(cut, placements, partials)
        return CpuLaunch(
            job.source, job.case.kernel, variant, cut, placements, task_strides, job.row_length
        )


def _around(steps: list[Step], partials: Mapping[Operand, Partials]) -> list[Step]:
    found = partials.values()
    return [*map(Partials.start, found), *steps, *map(Partials.finish, found)]


def _densely(cut: Blocks, operand: Operand, itemsize: int) -> Blocks:
    """The blocks, with one operand's elements side by side in the order of their axes."""
    shape = tuple(axis.size if axis.strides[operand] else 1 for axis in cut.axes)
    strides = dense_strides(shape, range(len(shape)), itemsize)
    pairs = zip(cut.axes, strides, strict=True)
    return replace(
        cut, axes=[a._replace(strides={**a.strides, operand: step}) for a, step in pairs]
    )

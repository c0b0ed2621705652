"""Plans one stage of a job: its kernel's launch, and the steps that prepare and finish it."""

from collections.abc import Mapping
from dataclasses import replace

from opgen.language import dtypes
from opgen.language.operands import POSITION, Operand
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan import blocks
from opgen.runtime.cpu.plan.blocks import Blocks
from opgen.runtime.cpu.plan.scratch import Partials, Scratch, accumulator_bytes, repeated
from opgen.runtime.cpu.plan.steps import CpuLaunch, Step
from opgen.runtime.cpu.plan.variants import Variants
from opgen.runtime.schedule.job import Axis, Job, Placement, Stage, dense_strides

# Short lines are joined until they reach this length, provided that this many joined lines remain.
_JOINED_LENGTH, _JOINED_LINES = 256, 16


def stage_axes(job: Job, stage: Stage) -> list[Axis]:
    used = (*stage.writes, *stage.reads)
    strides = {operand: job.placements[operand].strides for operand in used}
    # The first operand that spans the space sets the order of the axes, so positions come last.
    strides |= {k: strides.pop(k) for k in list(strides) if job.placements[k].role == "index"}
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
        partials = {}
        for operand in self.sums:
            if (target := self.placements[operand]).size:
                axes = self.job.axes(target.shape, {operand: target.strides}, ())
                partials[operand] = self._partials(operand, axes, 1)
        return _around([], partials)

    def _partials(self, operand: Operand, axes: list[Axis], copies: int) -> Partials:
        kept = [(axis.size, axis.strides[operand]) for axis in axes if axis.strides[operand]]
        return Partials(self.scratch, self.placements[operand], self.sums[operand], kept, copies)

    def _cut(self, axes: list[Axis], sizes: Mapping[Operand, int]) -> Blocks:
        """Returns the stage's blocks and tasks. `sizes` gives each accumulator's element count."""
        memory = [operand for operand, placed in self.placements.items() if placed.role != "index"]
        lanes, only_sums = self.variants.lanes, self.sums.keys() == {*self.stage.writes}
        operands = self.sums, memory, self.variants.bytes_moved, only_sums
        cut = blocks.arrange(axes, lanes, *operands)
        if (suited := self.variants.lanes_for(cut)) != lanes:
            cut = blocks.arrange(axes, suited, *operands)
        if not cut.goes_down and self.variants.is_strided(cut.axes[-1]):
            # Each lane has an address of its own, and more of those would not fit the registers.
            cut = replace(cut, lanes=min(cut.lanes, 8))
        if cut.axes[-1].strides.get(POSITION, 1) != 1:
            # Each lane has a counter of its own, whose four words take 64 bits each.
            cut = replace(cut, lanes=min(cut.lanes, host().vector_bytes // 4))
        accumulators = {
            operand: size * accumulator_bytes(self.placements[operand], self.sums[operand])
            for operand, size in sizes.items()
        }
        return cut.shared(self.variants.work_per_element, accumulators)

    def _joinable(self, axes: list[Axis]) -> int:
        """Returns how many short lines to join into one, or 0 if they cannot be joined.

        Each operand must either continue from one line to the next, or be the same on every line,
        as a bias is.
        """
        if len(axes) != 2 or self.stage.is_fused or self.job.is_positional:
            return 0
        (lines, inner), lanes = axes, self.variants.lanes
        for operand, stride in inner.strides.items():
            continues = operand not in self.sums and lines.strides[operand] == inner.size * stride
            if lines.strides[operand] and not continues:
                return 0
        # This divides by their greatest common divisor, as the number of lanes is a power of two.
        filling = lanes // min(lanes, inner.size & -inner.size)
        times = -(-_JOINED_LENGTH // inner.size)
        # A joined line should be a whole number of packs, unless that takes many more lines.
        times = -(-times // filling) * filling if filling <= 2 * times else times
        return times if times > 1 and lines.size >= _JOINED_LINES * times else 0

    def _joined(self, lines: Axis, inner: Axis, times: int) -> list[Step]:
        """Plans joined lines. An operand that every line shares is repeated in scratch memory."""
        length, (count, left) = times * inner.size, divmod(lines.size, times)
        placements, strides = dict(self.placements), dict(inner.strides)
        steps: list[Step] = []
        columns = [each for each in placements if strides[each] and not lines.strides[each]]
        for operand in (operand for operand in columns if operand not in self.sums):
            source = placements[operand]
            placements[operand] = target = self.scratch.place(source, length)
            steps.append(repeated(source, target, inner.size, strides[operand], times))
            strides[operand] = dtypes.itemsize(target.dtype)
        down = Axis(count, {operand: times * stride for operand, stride in lines.strides.items()})
        sizes = {operand: length if strides[operand] else 1 for operand in self.sums}
        cut = self._cut([down, Axis(length, strides)], sizes)
        partials = {}
        for operand in self.sums:
            copies = cut.copies(operand) * (times if operand in columns else 1)
            partials[operand] = self._partials(operand, [inner], copies)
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
            is_copied = cut.copies(operand) > 1
            task_strides[operand] = found.placement.step // cut.tasks if is_copied else 0
        job, variant = self.job, self.variants.choose(cut, placements, partials)
        return CpuLaunch(
            job.source, job.case.kernel, variant, cut, placements, task_strides, job.row_length
        )


def _around(steps: list[Step], partials: Mapping[Operand, Partials]) -> list[Step]:
    found = partials.values()
    return [*map(Partials.start, found), *steps, *map(Partials.finish, found)]


def _densely(cut: Blocks, operand: Operand, itemsize: int) -> Blocks:
    """Returns the blocks with dense strides for one operand, in the order of the blocks' axes."""
    shape = tuple(axis.size if axis.strides[operand] else 1 for axis in cut.axes)
    strides = dense_strides(shape, range(len(shape)), itemsize)
    pairs = zip(cut.axes, strides, strict=True)
    axes = [axis._replace(strides={**axis.strides, operand: step}) for axis, step in pairs]
    return replace(cut, axes=axes)

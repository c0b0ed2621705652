"""One stage of a job as steps: a launch of the right variant of its kernel, and what serves it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from opgen.runtime import dtypes, spec
from opgen.runtime.cpu.plan import blocks
from opgen.runtime.cpu.plan.blocks import Blocks
from opgen.runtime.cpu.plan.scratch import Partials, Scratch, accumulator_bytes, repeated
from opgen.runtime.cpu.plan.steps import Launch, Step
from opgen.runtime.cpu.plan.variants import Variants
from opgen.runtime.job import Axis, Job, Operand, Stage, dense_strides

# Short rows are joined until they are this long, if that leaves this many.
_JOINED_LENGTH, _JOINED_ROWS = 256, 16


def stage_axes(job: Job, stage: Stage) -> list[Axis]:
    strides = {key: job.operands[key].strides for key in (*stage.writes, *stage.reads)}
    strides |= {key: strides.pop(key) for key in (spec.INDEX,) if key in strides}
    axes = job.axes(stage.shape, strides, job.row_axes if stage.holds else ())
    return axes or [Axis(1, dict.fromkeys(strides, 0))]


class StagePlan:
    def __init__(self, job: Job, stage: Stage, scratch: Scratch) -> None:
        self.job, self.stage, self.scratch = job, stage, scratch
        self.variants = Variants(job, stage)
        self.operands, self.sums = self.variants.operands, self.variants.sums

    def steps(self) -> list[Step]:
        if 0 in self.stage.shape:
            return self._sums_of_nothing()
        axes = stage_axes(self.job, self.stage)
        if times := self._joinable(axes):
            return self._joined(axes[0], axes[1], times)
        cut = self._cut(axes, {key: self.operands[key].size for key in self.sums})
        partials = {
            key: self._partials(key, cut.axes, cut.copies(key))
            for key in self.sums
            if not cut.completes(key)
        }
        return _around([self._launch(cut, self.operands, partials)], partials)

    def _sums_of_nothing(self) -> list[Step]:
        partials = {
            key: self._partials(key, self.job.axes(target.shape, {key: target.strides}, ()), 1)
            for key in self.sums
            if (target := self.operands[key]).size
        }
        return _around([], partials)

    def _partials(self, key: str, axes: list[Axis], copies: int) -> Partials:
        kept = [(axis.size, axis.strides[key]) for axis in axes if axis.strides[key]]
        return Partials(self.scratch, self.operands[key], self.sums[key], kept, copies)

    def _cut(self, axes: list[Axis], sizes: Mapping[str, int]) -> Blocks:
        """`sizes` has the elements of each accumulator."""
        memory = [key for key, operand in self.operands.items() if operand.role != "index"]
        lanes, only_sums = self.variants.lanes, self.sums.keys() == {*self.stage.writes}
        cut = blocks.arrange(axes, lanes, self.sums, memory, self.variants.bytes_moved, only_sums)
        if not cut.goes_down and self.variants.is_strided(cut.axes[-1]):
            # Each lane has an address of its own, and more of those would not fit the registers.
            cut = replace(cut, lanes=min(cut.lanes, 8))
        accumulators = {
            key: size * accumulator_bytes(self.operands[key], self.sums[key])
            for key, size in sizes.items()
        }
        return cut.shared(self.variants.work_per_element, accumulators)

    def _joinable(self, axes: list[Axis]) -> int:
        """How many short rows to treat as one, if all that parts them is a row that each meets."""
        if len(axes) != 2 or self.stage.holds or self.job.is_positional:
            return 0
        (rows, inner), lanes = axes, self.variants.lanes
        for key, stride in inner.strides.items():
            if rows.strides[key] and (key in self.sums or rows.strides[key] != inner.size * stride):
                return 0
        filling = lanes // math.gcd(lanes, inner.size)
        times = -(-_JOINED_LENGTH // inner.size)
        # Whole packs are best, unless they take many more rows.
        times = -(-times // filling) * filling if filling <= 2 * times else times
        return times if times > 1 and rows.size >= _JOINED_ROWS * times else 0

    def _joined(self, rows: Axis, inner: Axis, times: int) -> list[Step]:
        """What is broadcast down the rows is repeated in scratch memory, to the joined length."""
        length, (count, left) = times * inner.size, divmod(rows.size, times)
        operands, strides = dict(self.operands), dict(inner.strides)
        steps: list[Step] = []
        columns = [key for key in operands if strides[key] and not rows.strides[key]]
        for key in (key for key in columns if key not in self.sums):
            operands[key] = self.scratch.place(operands[key], length)
            steps.append(
                repeated(self.operands[key], operands[key], inner.size, strides[key], times)
            )
            strides[key] = dtypes.itemsize(operands[key].dtype)
        down = Axis(count, {key: times * stride for key, stride in rows.strides.items()})
        sizes = {key: length if strides[key] else 1 for key in self.sums}
        cut = self._cut([down, Axis(length, strides)], sizes)
        partials = {
            key: self._partials(key, [inner], cut.copies(key) * (times if key in columns else 1))
            for key in self.sums
        }
        main = self._launch(cut, operands, partials)
        steps.append(main)
        if left:
            ends = {
                key: replace(operand, offset=operand.offset + count * down.strides[key])
                for key, operand in main.operands.items()
            }
            last = blocks.whole([main.blocks.axes[-1]._replace(size=left * inner.size)], cut.lanes)
            variant = main.variant._replace(tail="partial")
            steps.append(replace(main, variant=variant, blocks=last, operands=ends))
        return _around(steps, partials)

    def _launch(
        self, cut: Blocks, operands: Mapping[str, Operand], partials: Mapping[str, Partials]
    ) -> Launch:
        task_strides = {}
        for key, found in partials.items():
            operands = {**operands, key: found.operand}
            cut = _densely(cut, key, dtypes.itemsize(found.operand.dtype))
            task_strides[key] = found.operand.step // cut.tasks if cut.copies(key) > 1 else 0
        job, variant = self.job, self.variants.choose(cut, operands, partials)
        return Launch(
            job.source, job.case.kernel, variant, cut, operands, task_strides, job.row_length
        )


def _around(steps: list[Step], partials: Mapping[str, Partials]) -> list[Step]:
    found = partials.values()
    return [*map(Partials.start, found), *steps, *map(Partials.finish, found)]


def _densely(cut: Blocks, key: str, itemsize: int) -> Blocks:
    """The blocks, with one operand's elements side by side in the order of their axes."""
    shape = tuple(axis.size if axis.strides[key] else 1 for axis in cut.axes)
    strides = dense_strides(shape, range(len(shape)), itemsize)
    pairs = zip(cut.axes, strides, strict=True)
    return replace(cut, axes=[a._replace(strides={**a.strides, key: step}) for a, step in pairs])

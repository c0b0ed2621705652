"""One stage of a job as steps: a launch of the right variant of its kernel, and what serves it."""

import math
from collections.abc import Mapping
from dataclasses import replace

from opgen.runtime import dtypes, spec
from opgen.runtime.cpu import blocks
from opgen.runtime.cpu.blocks import Blocks
from opgen.runtime.cpu.frame import Tail, Variant
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.scratch import Partials, Scratch, accumulator_bytes, repeated
from opgen.runtime.cpu.steps import Launch, Step
from opgen.runtime.jit.variant import Mode
from opgen.runtime.job import Axis, Job, Operand, Stage, dense_strides

# A launch that moves this many bytes would leave none of its output in a cache anyway.
_BEYOND_CACHES = 32 << 20
# Stores that bypass the caches slow down a kernel that costs more than this, or that has a second
# stream of stores.
_CHEAP = 12
# Short rows are joined until they are this long, if that leaves this many.
_JOINED_LENGTH, _JOINED_ROWS = 256, 16
# With fewer elements, the one kernel that serves any length is about as quick as any.
_SMALL = 4096
# The elements that a fused kernel may keep on its stack, of each value that a later pass needs.
_RECALLED = 1 << 16


def stage_axes(job: Job, stage: Stage) -> list[Axis]:
    strides = {key: job.operands[key].strides for key in (*stage.writes, *stage.reads)}
    strides |= {key: strides.pop(key) for key in (spec.INDEX,) if key in strides}
    axes = job.axes(stage.shape, strides, job.row_axes if stage.holds else ())
    return axes or [Axis(1, dict.fromkeys(strides, 0))]


def _lanes_of(job: Job) -> int:
    """A few registers of the widest type that is computed with, so that their latencies overlap."""
    types = [operand.type for operand in job.operands.values() if operand.type not in dtypes.WEAK]
    widest = max((dtypes.itemsize(name) for name in types), default=8)
    # Several accumulators take up the registers that wider packs would need.
    is_compensated = widest >= 8 and "sum" in job.case.totals.values()
    is_crowded = len(job.case.totals) + len(job.outputs) > 3 or is_compensated
    registers = 2 if is_crowded or host().vector_bytes > 32 else 4
    return min(max(registers * host().vector_bytes // widest, 4), 64)


class StagePlan:
    def __init__(self, job: Job, stage: Stage, scratch: Scratch) -> None:
        self.job, self.stage, self.scratch = job, stage, scratch
        used = {*stage.reads, *stage.writes}
        self.operands = {key: job.operands[key] for key in job.case.operands if key in used}
        self.sums = {key: how for key in stage.writes if (how := job.combine(stage, key))}
        self.size = math.prod(stage.shape)
        moved = (operand for operand in self.operands.values() if operand.size == self.size)
        self.bytes_per_element = sum(dtypes.itemsize(operand.dtype) for operand in moved)
        self.is_large = self.size * self.bytes_per_element >= _BEYOND_CACHES

    def steps(self) -> list[Step]:
        if self.size == 0:
            return self._sums_of_nothing()
        axes, lanes = stage_axes(self.job, self.stage), _lanes_of(self.job)
        if times := self._joinable(axes, lanes):
            return self._joined(axes[0], axes[1], times, lanes)
        cut = self._cut(axes, lanes, {key: self.operands[key].size for key in self.sums})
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

    def _cut(self, axes: list[Axis], lanes: int, sizes: Mapping[str, int]) -> Blocks:
        memory = [key for key, operand in self.operands.items() if operand.role != "index"]
        is_pure = self.sums.keys() == {*self.stage.writes}
        cut = blocks.arrange(axes, lanes, self.sums, memory, self.is_large and not is_pure)
        accumulators = {
            key: size * accumulator_bytes(self.operands[key], self.sums[key])
            for key, size in sizes.items()
        }
        return cut.shared(self.job.case.cost + self.bytes_per_element, accumulators)

    def _joinable(self, axes: list[Axis], lanes: int) -> int:
        """How many short rows to treat as one, if all that parts them is a row that each meets."""
        is_positional = any(operand.role in ("index", "row") for operand in self.operands.values())
        if len(axes) != 2 or self.stage.holds or is_positional:
            return 0
        rows, inner = axes
        if any(
            rows.strides[key] not in (0, inner.size * step) for key, step in inner.strides.items()
        ):
            return 0
        if any(rows.strides[key] for key in self.sums):
            return 0
        filling = lanes // math.gcd(lanes, inner.size)
        times = -(-_JOINED_LENGTH // inner.size)
        # Whole packs are best, unless they take many more rows.
        times = -(-times // filling) * filling if filling <= 2 * times else times
        return times if times > 1 and rows.size >= _JOINED_ROWS * times else 0

    def _joined(self, rows: Axis, inner: Axis, times: int, lanes: int) -> list[Step]:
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
        cut = self._cut([down, Axis(length, strides)], lanes, sizes)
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
        job, variant = self.job, self._variant(cut, operands, partials)
        return Launch(
            job.source, job.case.kernel, variant, cut, operands, task_strides, job.row_length
        )

    def _variant(
        self, cut: Blocks, operands: Mapping[str, Operand], partials: Mapping[str, Partials]
    ) -> Variant:
        job, stage = self.job, self.stage
        modes = {key: self._mode(cut, key, operand) for key, operand in operands.items()}
        running = [key for key in self.sums if cut.stands_still(key)]
        is_streaming = self.is_large and cut.tiles[-1] >= 256 and not cut.goes_down
        has_one_output = len(stage.writes) == 1 and not self.sums
        row = cut.axes[-2].size * cut.lanes if cut.goes_down else cut.axes[-1].size
        return Variant(
            replace(job, operands={**job.operands, **operands}).accesses(stage, modes),
            cut.lanes,
            is_fused=bool(stage.holds),
            goes_down=cut.goes_down,
            tail=self._tail(cut, partials),
            running=tuple(map(job.case.operands.index, running)),
            complete=tuple(job.case.operands.index(key) for key in running if key not in partials),
            depth=1 << min(cut.tiles[-2], 8).bit_length() - 1 if "across" in modes.values() else 1,
            recalls=bool(stage.holds) and row <= _RECALLED,
            prefetches=is_streaming,
            streams=is_streaming and has_one_output and job.case.cost <= _CHEAP,
        )

    def _tail(self, cut: Blocks, partials: Mapping[str, Partials]) -> Tail:
        length = cut.axes[-1].size
        if length < cut.lanes or self.size < _SMALL:
            return "partial"
        # Some elements are computed twice. By then an input that is also the output has changed.
        is_contended = partials and cut.task_axis == len(cut.axes) - 1 and cut.tasks > 1
        may_overlap = not (self.job.has_given_outputs or is_contended)
        # Only a sum pays for overlapping, so any other kernel serves all lengths.
        if length % cut.lanes == 0 and (self.sums or self.stage.holds):
            return "full"
        return "overlapping" if may_overlap or length % cut.lanes == 0 else "partial"

    def _mode(self, cut: Blocks, key: str, operand: Operand) -> Mode:
        rows, inner = cut.axes[-2:]
        mode, size = operand.mode(inner.strides[key]), dtypes.itemsize(operand.dtype)
        if key == spec.SIZE:
            return "immediate"
        if (
            mode == "broadcast"
            and inner.size == 1
            and not self.stage.holds
            and key not in self.sums
        ):
            # One element is a short contiguous array, and needs no kernel of its own.
            return "unit"
        is_across = cut.goes_down and rows.strides[key] == size <= 8 and key not in self.sums
        return "across" if mode == "strided" and is_across else mode


def _around(steps: list[Step], partials: Mapping[str, Partials]) -> list[Step]:
    found = partials.values()
    return [*map(Partials.start, found), *steps, *map(Partials.finish, found)]


def _densely(cut: Blocks, key: str, itemsize: int) -> Blocks:
    """The blocks, with one operand's elements side by side in the order of their axes."""
    shape = tuple(axis.size if axis.strides[key] else 1 for axis in cut.axes)
    strides = dense_strides(shape, range(len(shape)), itemsize)
    pairs = zip(cut.axes, strides, strict=True)
    return replace(cut, axes=[a._replace(strides={**a.strides, key: step}) for a, step in pairs])

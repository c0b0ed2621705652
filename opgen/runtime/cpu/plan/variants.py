"""Which variant of a kernel suits a stage. Each takes a few tenths of a second to compile."""

import math
from collections.abc import Collection, Mapping

from opgen.runtime import dtypes, spec
from opgen.runtime.cpu.frame import Tail, Variant
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan.blocks import BEYOND_CACHES, Blocks
from opgen.runtime.jit.variant import Mode
from opgen.runtime.job import Axis, Job, Operand, Stage

# Stores that bypass the caches slow down a kernel that costs more than this, or that has a second
# stream of stores.
_CHEAP = 12
# With fewer elements, the one kernel that serves any length is about as quick as any.
_SMALL = 4096
# The stack that a fused kernel may take for each value that a later pass needs.
_RECALLED_BYTES = 128 << 10
# The instructions that it takes to widen a term and add it.
_ACCUMULATING = 3
_MOST_DEPTH = 8


class Variants:
    def __init__(self, job: Job, stage: Stage) -> None:
        self.job, self.stage = job, stage
        used = {*stage.reads, *stage.writes}
        # In the kernel's order.
        self.operands = {key: job.operands[key] for key in job.case.operands if key in used}
        self.sums = {key: how for key in stage.writes if (how := job.combine(stage, key))}
        self.size = math.prod(stage.shape)
        moved = (operand for operand in self.operands.values() if operand.size == self.size)
        self._bytes_per_element = sum(dtypes.itemsize(operand.dtype) for operand in moved)
        self.bytes_moved = job.slabs * self.size * self._bytes_per_element
        types = (o.type for o in job.operands.values() if o.type not in dtypes.WEAK)
        self._widest = max(map(dtypes.itemsize, types), default=8)

    @property
    def lanes(self) -> int:
        """A few registers of the widest type, so that their latencies overlap."""
        job = self.job
        # Several accumulators take up the registers that wider packs would need.
        is_compensated = self._widest >= 8 and "sum" in job.case.totals.values()
        is_crowded = len(job.case.totals) + len(job.outputs) > 3 or is_compensated
        registers = 2 if is_crowded or host().vector_bytes > 32 else 4
        return min(max(registers * host().vector_bytes // self._widest, 4), 64)

    @property
    def work_per_element(self) -> int:
        accumulators = len(self.sums) + len(self.stage.holds)
        return self.job.case.cost + self._bytes_per_element + _ACCUMULATING * accumulators

    def is_strided(self, axis: Axis) -> bool:
        return any(o.mode(axis.strides[key]) == "strided" for key, o in self.operands.items())

    def choose(
        self, cut: Blocks, operands: Mapping[str, Operand], partial: Collection[str]
    ) -> Variant:
        """Of `operands`, those in `partial` are accumulators in scratch memory."""
        job, stage, number = self.job, self.stage, self.job.case.operands.index
        modes = {key: self._mode(cut, key, operand) for key, operand in operands.items()}
        running = [key for key in self.sums if cut.stands_still(key)]
        depth = min(cut.tiles[-2], _MOST_DEPTH) if "across" in modes.values() else 1
        passed = cut.tiles[-2] * cut.lanes if cut.goes_down else cut.tiles[-1]
        is_large = self.bytes_moved >= BEYOND_CACHES
        is_streaming = is_large and cut.tiles[-1] >= 256 and not cut.goes_down
        has_one_output = len(stage.writes) == 1 and not self.sums
        return Variant(
            job.having(operands).accesses(stage, modes),
            cut.lanes,
            is_fused=bool(stage.holds),
            goes_down=cut.goes_down,
            tail=self._tail(cut, partial),
            running=tuple(map(number, running)),
            complete=tuple(number(key) for key in running if key not in partial),
            depth=1 << depth.bit_length() - 1,
            recalls=bool(stage.holds) and passed * self._widest <= _RECALLED_BYTES,
            prefetches=is_streaming
            or (is_large and cut.goes_down and all(map(cut.is_compact, operands))),
            streams=is_streaming and has_one_output and job.case.cost <= _CHEAP,
        )

    def _tail(self, cut: Blocks, partial: Collection[str]) -> Tail:
        length = cut.axes[-1].size
        if length < cut.lanes or self.size < _SMALL:
            return "partial"
        if length % cut.lanes == 0:
            # Only a sum pays for overlapping, so any other kernel serves all lengths.
            return "full" if self.sums or self.stage.holds else "overlapping"
        # Some elements are computed twice. By then an input that is also the output has changed,
        # and an accumulator may be in another thread's hands.
        is_contended = partial and cut.task_axis == len(cut.axes) - 1 and cut.tasks > 1
        return "partial" if self.job.has_given_outputs or is_contended else "overlapping"

    def _mode(self, cut: Blocks, key: str, operand: Operand) -> Mode:
        rows, inner = cut.axes[-2:]
        mode, size = operand.mode(inner.strides[key]), dtypes.itemsize(operand.dtype)
        if key == spec.SIZE:
            return "immediate"
        if key in self.sums:
            return mode
        if mode == "broadcast" and self.size == 1:
            # One element is a short contiguous array, and needs no kernel of its own.
            return "unit"
        is_across = mode == "strided" and cut.goes_down and rows.strides[key] == size <= 8
        return "across" if is_across else mode

"""Chooses the variant of a kernel for a stage. Each takes a few tenths of a second to compile."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

from opgen.language import dtypes
from opgen.language.operands import POSITION, SIZE, Operand
from opgen.runtime.cpu.frame import CpuVariant, Tail
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.plan.blocks import BEYOND_CACHES, LONG_LINE, Blocks, crowds_the_cache
from opgen.runtime.lower.access import Access, Mode
from opgen.runtime.schedule.job import Axis, Job, Placement, Stage

# Stores that bypass the caches slow down a kernel that costs more than the first of these. One that
# is row-wise or has several outputs still gains, up to the second for each byte that it moves.
_CHEAP, _CHEAP_PER_BYTE = 12, 5
# Below this many elements, the variant that serves any length is about as fast as any other.
_SMALL = 4096
# A fused kernel may take this many bytes of stack for each value that a later pass needs.
_RECALLED_BYTES = 128 << 10
# Widening a term and adding it takes this many instructions.
_ACCUMULATING = 3
_MOST_DEPTH = 8


class Variants:
    def __init__(self, job: Job, stage: Stage) -> None:
        self.job, self.stage = job, stage
        used = {*stage.reads, *stage.writes}
        # The placements are in the order of the kernel's operands.
        self.placements = {
            operand: job.placements[operand] for operand in job.case.operands if operand in used
        }
        self.sums = {operand: how for operand in stage.writes if (how := job.combine(operand))}
        # A fused kernel keeps all of its totals in registers.
        self.held = job.case.totals if stage.is_fused else ()
        self.size = math.prod(stage.shape)
        moved = (v for k, v in self.placements.items() if v.size == self.size and k != POSITION)
        self._bytes_per_element = sum(dtypes.itemsize(placement.dtype) for placement in moved)
        self.bytes_moved = job.slabs * self.size * self._bytes_per_element
        types = [each.type for each in job.placements.values() if each.type not in dtypes.WEAK]
        if job.case.draws and math.prod(job.shape) > 1:
            types = list(map(_type_in_lanes, job.placements.values()))
        self._widest = max(map(dtypes.itemsize, types), default=8)

    @cached_property
    def lanes(self) -> int:
        """Returns a pack's lanes. They fill a few registers, so that their latencies overlap."""
        registers = 2 if self._is_crowded or host().vector_bytes > 32 else 4
        if self.job.case.draws and not self.job.case.totals:
            # Philox's rounds are one long chain, in vectors that have a quarter of the lanes.
            registers = 4
        return self._lanes_of(registers)

    def lanes_for(self, cut: Blocks) -> int:
        """Returns the lanes that suit a cut, which may gain from wider packs than usual."""
        if self._is_crowded or self.is_strided(cut.axes[-1]):
            return self.lanes
        if cut.goes_down:
            gains = self.stage.is_fused or crowds_the_cache(cut.axes[-2], self.bytes_moved)
        else:
            # Beside 64-bit positions, narrower values would fill too few registers to overlap.
            read = [k.dtype for k in self.placements.values() if k.role == "tensor"]
            is_narrow = all(dtypes.itemsize(dtype) < 8 for dtype in read)
            gains = bool(self.held) and self._widest == 8 and is_narrow
        return self._lanes_of(4) if gains else self.lanes

    def _lanes_of(self, registers: int) -> int:
        return min(max(registers * host().vector_bytes // self._widest, 4), 64)

    @cached_property
    def _is_crowded(self) -> bool:
        """Returns whether accumulators take up the registers that wider packs would need."""
        case, placements = self.job.case, self.job.placements.values()
        has_sum = any(total.combine == "sum" for total in case.totals)
        is_compensated = has_sum and self._widest >= 8
        # A bare sum of 16-bit floats widens them twice, which overfills 16 registers.
        has_halves = any(placement.dtype in dtypes.HALVES for placement in placements)
        spills = has_sum and has_halves and case.cost <= _CHEAP and host().vector_bytes < 64
        return len(case.totals) + len(self.job.outputs) > 3 or is_compensated or spills

    @property
    def work_per_element(self) -> int:
        accumulators = len(self.sums) + len(self.held)
        return self.job.case.cost + self._bytes_per_element + _ACCUMULATING * accumulators

    def _waits_for_memory(self, stores: int) -> bool:
        """Returns whether a kernel with this many large outputs should store past the caches."""
        gains_more = self.held or stores > 1
        most = _CHEAP_PER_BYTE * self._bytes_per_element if gains_more else _CHEAP
        return stores > 0 and self.job.case.cost <= most

    def is_strided(self, axis: Axis) -> bool:
        modes = (placed.mode(axis.strides[operand]) for operand, placed in self.placements.items())
        return "strided" in modes

    def choose(
        self, cut: Blocks, placements: Mapping[Operand, Placement], partial: Collection[Operand]
    ) -> CpuVariant:
        """Returns the variant. The operands in `partial` are accumulators in scratch memory."""
        job, stage, number = self.job, self.stage, self.job.case.operands.index
        modes = {each: self._mode(cut, each, placement) for each, placement in placements.items()}
        running = [operand for operand in self.sums if cut.stands_still(operand)]
        depth = int(min(cut.tiles[-2], _MOST_DEPTH)) if "across" in modes.values() else 1
        passed = cut.tiles[-2] * cut.lanes if cut.goes_down else cut.tiles[-1]
        is_large = self.bytes_moved >= BEYOND_CACHES
        stores = sum(k not in self.sums and placements[k].size == self.size for k in stage.writes)
        is_streaming = is_large and cut.tiles[-1] >= LONG_LINE and not cut.goes_down
        streams = is_streaming and self._waits_for_memory(stores)
        # The hardware alone keeps up with a loop that only reads along its lines. Complex numbers
        # take more work than `cost` counts, and prefetches then hold up stores past the caches.
        is_complex = any(dtypes.kind(placement.dtype) == "c" for placement in placements.values())
        needs_help = stores > 0 and not (streams and is_complex)
        if cut.goes_down:
            needs_help = all(map(cut.is_compact, placements))
        return CpuVariant(
            tuple(self._access(each, cut, placements, modes) for each in job.case.operands),
            cut.lanes,
            is_fused=stage.is_fused,
            goes_down=cut.goes_down,
            tail=self._tail(cut, partial),
            running=tuple(map(number, running)),
            complete=tuple(number(operand) for operand in running if operand not in partial),
            depth=1 << depth.bit_length() - 1,
            recalls=stage.is_fused and passed * self._widest <= _RECALLED_BYTES,
            prefetches=is_large and needs_help,
            streams=streams,
            may_reverse=not (is_large or cut.goes_down or self.sums or job.case.totals),
        )

    def _access(
        self,
        operand: Operand,
        cut: Blocks,
        used: Mapping[Operand, Placement],
        modes: Mapping[Operand, Mode],
    ) -> Access:
        if (placement := used.get(operand) or self.job.placements.get(operand)) is None:
            return Access("none", "bool", "bool")
        is_written = operand in self.stage.writes + self.held
        return Access(
            modes.get(operand, "none"),
            placement.dtype,
            placement.type,
            swapped=placement.swapped and operand in used,
            combine=self.job.combine(operand) if is_written else None,
            is_held=operand in self.held,
            is_gathered=operand.is_gathered,
            is_written=is_written,
            is_consecutive=operand == POSITION and cut.axes[-1].strides.get(operand) == 1,
        )

    def _tail(self, cut: Blocks, partial: Collection[Operand]) -> Tail:
        length = cut.axes[-1].size
        if length < cut.lanes or self.size < _SMALL:
            return "partial"
        if length % cut.lanes == 0:
            # Overlapping slows only a sum, so other kernels use one variant for all lengths.
            return "full" if self.sums or self.held else "overlapping"
        # An overlapping pack computes some elements twice. That is wrong if an output is also an
        # input, which has changed by then, or if another thread is updating the same accumulator.
        is_contended = partial and cut.task_axis == len(cut.axes) - 1 and cut.tasks > 1
        return "partial" if self.job.has_given_outputs or is_contended else "overlapping"

    def _mode(self, cut: Blocks, operand: Operand, placement: Placement) -> Mode:
        lines, inner = cut.axes[-2:]
        mode, size = placement.mode(inner.strides[operand]), dtypes.itemsize(placement.dtype)
        if operand == SIZE or operand.role == "precision":
            return "immediate"
        if operand in self.sums:
            return mode
        if mode == "broadcast" and self.size == 1:
            # One element is a short contiguous array, and needs no kernel of its own.
            return "unit"
        is_across = mode == "strided" and cut.goes_down and lines.strides[operand] == size <= 8
        return "across" if is_across else mode


def _type_in_lanes(placement: Placement) -> str:
    """Returns the type that an operand's pack holds. A seed is one number, and a mask is narrow."""
    if placement.type in dtypes.WEAK or (placement.size == 1 and placement.type == "int64"):
        return "bool"
    return dtypes.computed_as(placement.dtype) if placement.role == "output" else placement.type

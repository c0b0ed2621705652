"""A job as a sequence of launches, and the temporary memory between them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from opgen.runtime import dtypes
from opgen.runtime.cuda.grid import FULL_GRID, Grid
from opgen.runtime.cuda.launch import Launch
from opgen.runtime.cuda.plan import plan
from opgen.runtime.jit.source import read_source
from opgen.runtime.jit.variant import accumulator_of
from opgen.runtime.job import Job, Operand, Stage, dense_strides
from opgen.runtime.spec import Case, Pass


class Schedule:
    """`slots` is the number of the call's values, and `phases` their addresses modulo 16."""

    def __init__(self, slots: int, phases: Mapping[int, int]) -> None:
        self.slots, self.phases = slots, phases
        self.launches: list[Launch] = []
        self.stages: list[Stage] = []
        # The bytes of each temporary. Their slots follow the call's own.
        self.temporaries: list[int] = []

    def add_job(self, job: Job) -> None:
        fused = job.fused()
        if fused and self._add_fused(job, fused):
            return
        job = self._with_totals_in_memory(job)
        for stage in job.stages():
            self._add_by_summed_axes(job, stage)

    def add_copy(self, source: Operand, target: Operand) -> None:
        job, stage = _assignment(source, target, combine=None)
        self._add(job, stage, None)

    def _temporary(self, operand: Operand, copies: int = 1) -> Operand:
        self.temporaries.append(copies * operand.size * dtypes.itemsize(operand.dtype))
        return replace(operand, slot=self.slots + len(self.temporaries) - 1)

    def _with_totals_in_memory(self, job: Job) -> Job:
        totals = {key: self._temporary(job.operands[key]) for key in job.case.totals}
        return job.having(totals)

    def _add_fused(self, job: Job, stage: Stage) -> bool:
        """Sums across rows, such as a weight's gradient, follow in launches of their own."""
        later = tuple(key for key in stage.writes if job.summed_axes(stage, key))
        stage = replace(stage, writes=tuple(key for key in stage.writes if key not in later))
        if any(_is_starved(part.grid) for part in plan(job, stage, job.row_axes, self.phases)):
            return False
        if later:
            job = self._with_totals_in_memory(job)
            stage = replace(stage, writes=stage.writes + stage.holds)
        self.stages.append(stage)
        self._add_whole(job, stage, job.row_axes)
        for rest in job.stages():
            if writes := tuple(key for key in rest.writes if key in later):
                self._add_by_summed_axes(job, replace(rest, writes=writes))
        return True

    def _add_by_summed_axes(self, job: Job, stage: Stage) -> None:
        """A launch per set of summed axes. The last also writes what is not summed at all."""
        groups: dict[tuple[int, ...] | None, list[str]] = defaultdict(list)
        for key in stage.writes:
            groups[job.summed_axes(stage, key) if job.combine(stage, key) else None].append(key)
        if len(groups) > 1 and None in groups:
            plain = groups.pop(None)
            groups[list(groups)[-1]] += plain
        for axes, keys in groups.items():
            self._add(job, replace(stage, writes=tuple(keys)), axes)

    def _add(self, job: Job, stage: Stage, summed: tuple[int, ...] | None) -> None:
        self.stages.append(stage)
        plans = plan(job, stage, summed, self.phases)
        if plans and (chunks := plans[0].grid.chunks) > 1:
            self._add_in_chunks(job, stage, summed, chunks)
        else:
            self.launches += (part.launch() for part in plans)

    def _add_whole(self, job: Job, stage: Stage, summed: tuple[int, ...]) -> None:
        """Each sum stays within one block."""
        self.launches += (part.launch() for part in plan(job, stage, summed, self.phases))

    def _add_in_chunks(
        self, job: Job, stage: Stage, summed: tuple[int, ...] | None, chunks: int
    ) -> None:
        """Several blocks share each sum. A second launch combines their parts, with no atomics."""
        combines = {key: combine for key in stage.writes if (combine := job.combine(stage, key))}
        partials = {key: self._partials(job, key, how, chunks) for key, how in combines.items()}
        first = job.having(partials)
        self.launches += (part.launch(chunks) for part in plan(first, stage, summed, self.phases))
        for key, part in partials.items():
            target, size = job.operands[key], part.size * dtypes.itemsize(part.dtype)
            stacked = replace(part, shape=(chunks, *part.shape), strides=(size, *part.strides))
            below = replace(target, shape=(1, *target.shape), strides=(0, *target.strides))
            self._add_whole(*_assignment(stacked, below, combines[key]), summed=(0,))

    def _partials(self, job: Job, key: str, combine: str, chunks: int) -> Operand:
        target = job.operands[key]
        dtype = accumulator_of(combine, target.type, is_cuda=True)[0]
        strides = dense_strides(target.shape, job.order, dtypes.itemsize(dtype))
        return self._temporary(replace(target, dtype=dtype, type=dtype, strides=strides), chunks)


def _is_starved(grid: Grid) -> bool:
    """Whether rows are so few and so long that a block for each would leave most of a GPU idle."""
    return grid.chunks > 8 and grid.blocks < FULL_GRID // 8


def _assignment(source: Operand, target: Operand, combine: str | None) -> tuple[Job, Stage]:
    step = Pass("assign", ("source",), ("target",))
    case = Case("kernel", (step,), cost=0, totals={"target": combine} if combine else {})
    text = read_source(Path(__file__).with_name("assign.py"))
    order = tuple(range(len(source.shape)))
    job = Job(text, case, source.shape, (), order, {"source": source, "target": target})
    return job, Stage(source.shape, step.reads, step.writes)

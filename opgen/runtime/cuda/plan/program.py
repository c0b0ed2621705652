"""Plans a job as a sequence of launches, with the temporary memory that passes between them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from opgen.language import dtypes
from opgen.language.meta import Shape
from opgen.language.operands import Operand
from opgen.runtime import spec
from opgen.runtime.call.source import Snapshot
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.graph import Store, Stores, node, reads_of, replaced, totals_of
from opgen.runtime.cuda.plan.layout import LONG_ENOUGH, Layout
from opgen.runtime.cuda.plan.precision import approximated, with_coarse_sums
from opgen.runtime.cuda.plan.simplify import picked_from_registers, simplified
from opgen.runtime.cuda.plan.stages import StageLaunches, down_columns
from opgen.runtime.cuda.plan.trace import read, totalled, trace, with_passes
from opgen.runtime.schedule.job import Job, Placement, Stage, positions
from opgen.runtime.schedule.scheduler import schedule

# Up to this many elements, a second touch of a row's memory is a noticeable part of its traffic.
_SHORT_ROW = 512
# A tile pays once a line along the innermost axis is this long, and shared memory holds this many.
_LEAST_TILED, _MOST_TILES = 32, 4
_COPY = Snapshot("opgen.runtime.cuda.plan.copy", Path(__file__).with_name("copy.py"))


@dataclass
class CudaPlanner:
    """Turns the scheduler's stages into launches."""

    # The call has `slots` values, and `phases` maps a slot to its array's address modulo 16.
    slots: int
    phases: Mapping[int, int]
    # This is true if the launches will join other calls', so that one kernel must serve any size.
    is_general: bool = False
    launches: list[CudaLaunch] = field(default_factory=list)
    # These record what each launch reads and writes.
    stages: list[Stage] = field(default_factory=list)
    # These are the temporaries' sizes in bytes. Their slots follow the call's own.
    temporaries: list[int] = field(default_factory=list)
    # This has the graph of each output and each total.
    stores: dict[Operand, Store] = field(default_factory=dict)

    @classmethod
    def of(cls, job: Job, slots: int, phases: Mapping[int, int], is_general: bool = False) -> Self:
        job, stores = with_passes(*_prepared(job))
        planner = cls(slots, phases, is_general, stores={store.operand: store for store in stores})
        schedule(job, planner)
        return planner

    def place(self, total: Placement) -> Placement:
        return replace(total, slot=self._temporary(total.dtype, total.size)[1].slot)

    def _temporary(self, dtype: str, count: int) -> tuple[Operand, Placement]:
        slot = self.slots + len(self.temporaries)
        operand = Operand("total", f"temporary_{len(self.temporaries)}")
        self.temporaries.append(count * dtypes.itemsize(dtype))
        return operand, Placement("total", slot, dtype, dtype, (), ())

    def add(self, job: Job, stage: Stage) -> bool:
        """Plans a stage, or returns False if it sums along too many sets of axes.

        A launch sums along one set of axes. A fused launch may also sum its columns, if they fit.
        """
        totals = (operand for operand in stage.reads if operand.combine)
        stored = {self.stores[total].value: read(total, job.placements[total]) for total in totals}
        stores = replaced(tuple(self.stores[operand] for operand in stage.writes), stored)
        summed = [() if s.operand.combine else job.summed_axes(s.operand) for s in stores]
        pairs = list(zip(stores, summed, strict=True))
        if not stage.is_fused:
            own = (_summed(job, s) if axes else s._replace(place="element") for s, axes in pairs)
            walked, *others = {*summed} - {()} or [None]
            return not others and self._plan(job, stage, tuple(own), walked)
        long = [axis for axis, size in enumerate(job.shape) if size != 1]
        along = tuple(axis for axis in long if axis in job.row_axes)
        across = tuple(axis for axis in long if axis not in job.row_axes)
        if any(axes and (axes not in (along, across) or s.place == "row") for s, axes in pairs):
            return False
        own = (_summed(job, s, is_column=axes != along) if axes else s for s, axes in pairs)
        return self._plan(job, stage, tuple(sorted(own, key=lambda s: s.place == "column")), along)

    def _plan(self, job: Job, stage: Stage, stores: Stores, walked: Collection[int] | None) -> bool:
        """Adds the launches for totals along the `walked` axes, or for no totals if that is None.

        It returns False, and adds nothing, if the stores have totals of columns that do not fit.
        """
        stores = _coarsened(job, stores)
        layout = self._layout(job, stage.shape, stores, walked)
        rows = StageLaunches(Path(job.source.path).stem, job.row_length, self._temporary)
        if all(store.place != "column" for store in stores):
            rows.add(layout, stores, self.is_general)
        elif not rows.add_with_columns(layout, stores):
            return False
        for own in (launch.kernel.stores for launch in rows.launches):
            writes, is_fused = tuple(s.operand for s in own), stage.is_fused and totals_of(own)
            self.stages.append(Stage(stage.shape, reads_of(own), writes, bool(is_fused)))
        self.launches += rows.launches
        return True

    def _layout(
        self, job: Job, shape: Shape, stores: Stores, walked: Collection[int] | None
    ) -> Layout:
        # The first operand that spans the space sets the order of the axes, so outputs come first.
        reads = sorted(
            reads_of(stores), key=lambda operand: job.placements[operand].role == "index"
        )
        operands = (*(store.operand for store in stores), *reads)
        placements = {operand: job.placements[operand] for operand in operands}
        strides = {operand: placement.strides for operand, placement in placements.items()}
        axes = job.axes(shape, strides, walked or ())
        plain = Layout(placements, tuple(axes), self.phases)
        layout = plain.walking([len(axes) - 1]) if walked is None else plain
        length = axes[-1].size if axes else 0
        if length >= _LEAST_TILED:
            layout = layout.with_tiles(reads, _MOST_TILES)
        if walked is None and not layout.tiled and length < LONG_ENOUGH * layout.most_lanes:
            # Short lines make one row together, in which each pack works out its own position.
            layout = plain.walking(range(len(axes)))
        return layout.with_packs(self.is_general and walked is None and len(axes) == 1)


def copy_job(source: Placement, target: Placement) -> Job:
    """Returns the job that copies `source` to `target`, or fills `target` with a number."""
    read, written = Operand.input("source"), Operand.output("target")
    case = spec.Case("kernel", (spec.Pass("copy", (read,), (written,)),), cost=0)
    order = tuple(range(len(target.shape)))
    return Job(_COPY, case, target.shape, (), order, {read: source, written: target})


def _prepared(job: Job) -> tuple[Job, Stores]:
    """Returns the job, with any operands that rewriting adds, and the graph of its outputs."""
    along_row = frozenset(
        operand
        for operand, placement in job.placements.items()
        if not operand.is_gathered and any(placement.shape[axis] != 1 for axis in job.row_axes)
    )
    stores = simplified(trace(job), along_row, job.row_length > 0)
    if job.is_positional and totals_of(stores) and 1 < job.row_length <= _SHORT_ROW:
        row = tuple(size if axis in job.row_axes else 1 for axis, size in enumerate(job.shape))
        job = job.having(positions(row))
        stores = picked_from_registers(stores, along_row)
    rounded = tuple(
        (store.operand, dtype)
        for store in stores
        if (dtype := job.placements[store.operand].dtype) in dtypes.HALVES
        and not job.summed_axes(store.operand)
    )
    return job, _coarsened(job, approximated(stores, rounded))


def _coarsened(job: Job, stores: Stores) -> Stores:
    """Makes the sums behind 16-bit outputs cheaper, if the largest inputs have 16 bits too."""
    tensors = (placement for placement in job.placements.values() if placement.role == "tensor")
    floats = [tensor for tensor in tensors if dtypes.kind(tensor.dtype) in "fc"]
    most = max((tensor.size for tensor in floats), default=0)
    if not floats or any(t.dtype not in dtypes.HALVES for t in floats if t.size == most):
        return stores
    halves = (s.operand for s in stores if job.placements[s.operand].dtype in dtypes.HALVES)
    return with_coarse_sums(stores, frozenset(halves))


def _summed(job: Job, store: Store, is_column: bool = False) -> Store:
    result = totalled("sum", job.placements[store.operand].type, store.value)
    if not is_column:
        return Store(store.operand, result, "row")
    column = node(result.op, (down_columns(result.inputs[0]),), result.type)
    return Store(store.operand, column, "column")

"""A job as a sequence of launches, and the temporary memory between them."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from opgen.runtime import dtypes, spec
from opgen.runtime.cuda.graph import Store, Stores, node, reads_of, replaced, totals_of
from opgen.runtime.cuda.launch import Launch
from opgen.runtime.cuda.plan.layout import LONG_ENOUGH, Layout
from opgen.runtime.cuda.plan.precision import approximated, with_coarse_sums
from opgen.runtime.cuda.plan.rows import Rows, down_columns, results_of
from opgen.runtime.cuda.plan.simplify import picked_from_registers, simplified
from opgen.runtime.cuda.plan.trace import read, totalled, trace
from opgen.runtime.jit.source import read_source
from opgen.runtime.job import Job, Operand, Stage, dense_strides
from opgen.runtime.meta import Shape

# Up to this many elements, a second touch of a row's memory is a noticeable part of its traffic.
_SHORT_ROW = 512
# A tile pays once a line along the innermost axis is this long, and shared memory holds this many.
_LEAST_TILED, _MOST_TILES = 32, 4


@dataclass
class Schedule:
    # The number of the call's values, and by slot their addresses modulo 16.
    slots: int
    phases: Mapping[int, int]
    # Whether the launches will join those of other calls, so that one kernel must serve any size.
    is_general: bool = False
    launches: list[Launch] = field(default_factory=list)
    # What each launch reads and writes.
    stages: list[Stage] = field(default_factory=list)
    # The bytes of each temporary. Their slots follow the call's own.
    temporaries: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, job: Job, slots: int, phases: Mapping[int, int], is_general: bool = False) -> Self:
        schedule = cls(slots, phases, is_general)
        schedule._add(job)
        return schedule

    def _add(self, job: Job) -> None:
        job, stores = _prepared(job)
        if totals_of(stores):
            job, stores = self._add_rows(job, stores)
        # A launch serves one set of summed axes. The last also writes what is not summed at all.
        for place in ("element", "row"):
            groups: dict[tuple[int, ...], list[Store]] = defaultdict(list)
            for store in (store for store in stores if store.place == place):
                groups[_summed_axes(job, store)].append(store)
            if len(groups) > 1 and () in groups:
                plain = groups.pop(())
                groups[list(groups)[-1]] += plain
            for axes, group in groups.items():
                own = tuple(
                    _summed(job, s) if _summed_axes(job, s) else s._replace(place="element")
                    for s in group
                )
                self._plan(job, _shape_of(job, place), own, axes or None)

    def _add_rows(self, job: Job, stores: Stores) -> tuple[Job, Stores]:
        """Plans the launches that have the rows' totals, and returns what is left to store.

        An output that is summed over other axes is left, unless it is a sum down the columns and
        they fit beside a row. It then reads the totals from memory.
        """
        long = [axis for axis, size in enumerate(job.shape) if size != 1]
        along = tuple(axis for axis in long if axis in job.row_axes)
        across = tuple(axis for axis in long if axis not in job.row_axes)
        own, columns, later = [], [], []
        for store in stores:
            axes = _summed_axes(job, store)
            if not axes or (axes == along and store.place == "element"):
                own.append(_summed(job, store) if axes else store)
            else:
                later.append(store)
                if axes == across and store.place == "element":
                    columns.append(_summed(job, store, is_column=True))
        if (
            later
            and len(columns) == len(later)
            and self._plan(job, job.shape, (*own, *columns), along)
        ):
            return job, ()
        if any(store.place == "element" for store in later):
            # That launch reads every element again, so it may as well be the one that writes them.
            later += (store for store in own if store.place == "element")
            own = [store for store in own if store.place != "element"]
        saved = {}
        for result in results_of(tuple(later), totals_of(stores)):
            key, operand = self._temporary(result.type, math.prod(job.rows))
            strides = dense_strides(job.rows, job.order, dtypes.itemsize(result.type))
            job = job.having({key: replace(operand, shape=job.rows, strides=strides)})
            own.append(Store(key, result, "row"))
            saved[result] = read(key, operand)
        left = replaced(tuple(later), saved)
        if totals_of(tuple(own)):
            self._plan(job, job.shape, tuple(own), along)
            return job, left
        return job, (*own, *left)

    def _temporary(self, dtype: str, count: int) -> tuple[str, Operand]:
        self.temporaries.append(count * dtypes.itemsize(dtype))
        number = len(self.temporaries) - 1
        return f"temporary({number})", Operand("total", self.slots + number, dtype, dtype, (), ())

    def _plan(self, job: Job, shape: Shape, stores: Stores, walked: Collection[int] | None) -> bool:
        """Adds the launches for totals along the `walked` axes, or for no totals if that is None.

        It returns False, and adds nothing, if the stores have totals of columns that do not fit.
        """
        stores = _coarsened(job, stores)
        layout = self._layout(job, shape, stores, walked)
        rows = Rows(job.source.path.stem, job.row_length, self._temporary)
        if all(store.place != "column" for store in stores):
            rows.add(layout, stores, self.is_general)
        elif not rows.add_with_columns(layout, stores):
            return False
        for launch in rows.launches:
            own = launch.kernel.stores
            holds = ("totals",) * bool(totals_of(own) and job.case.totals)
            self.stages.append(
                Stage(shape, reads_of(own), tuple(store.key for store in own), holds)
            )
        self.launches += rows.launches
        return True

    def _layout(
        self, job: Job, shape: Shape, stores: Stores, walked: Collection[int] | None
    ) -> Layout:
        # The first operand that spans the space sets the order of the axes, so outputs come first.
        reads = sorted(reads_of(stores), key=lambda key: key == spec.INDEX)
        operands = {key: job.operands[key] for key in (*(store.key for store in stores), *reads)}
        axes = job.axes(
            shape, {key: operand.strides for key, operand in operands.items()}, walked or ()
        )
        layout = Layout(operands, tuple(axes), self.phases)
        lines = layout.walking([len(axes) - 1]) if walked is None else layout
        length = axes[-1].size if axes else 0
        if length >= _LEAST_TILED:
            lines = lines.with_tiles(reads, _MOST_TILES)
        if walked is None and not lines.tiled and length < LONG_ENOUGH * lines.most_lanes:
            # Short lines make one row together, in which each pack works out its own position.
            lines = layout.walking(range(len(axes)))
        return lines.with_packs(self.is_general and walked is None and len(axes) == 1)


def copy_job(source: Operand, target: Operand) -> Job:
    """`source` may be a number, which fills `target`."""
    case = spec.Case("kernel", (spec.Pass("copy", ("source",), ("target",)),), cost=0)
    text, order = read_source(Path(__file__).with_name("copy.py")), range(len(target.shape))
    return Job(text, case, target.shape, (), tuple(order), {"source": source, "target": target})


def _prepared(job: Job) -> tuple[Job, Stores]:
    """The graph of a job's outputs, and the job with any operands that its rewriting needs."""
    along_row = frozenset(
        key
        for key, operand in job.operands.items()
        if operand.role != "row" and any(operand.shape[axis] != 1 for axis in job.row_axes)
    )
    stores, more = simplified(trace(job), along_row, job.row_length > 0), {}
    if job.is_positional and totals_of(stores) and 1 < job.row_length <= _SHORT_ROW:
        rank = len(job.shape)
        row = tuple(size if axis in job.row_axes else 1 for axis, size in enumerate(job.shape))
        more[spec.INDEX] = Operand(
            "index", -1, "int64", "int", row, dense_strides(row, range(rank), 1)
        )
        more[spec.SIZE] = Operand("number", -1, "int64", "int", (1,) * rank, (0,) * rank)
        stores = picked_from_registers(stores, along_row)
    rounded = tuple(
        (store.key, dtype)
        for store in stores
        if (dtype := job.operands[store.key].dtype) in dtypes.HALVES
        and not _summed_axes(job, store)
    )
    return job.having(more), _coarsened(job, approximated(stores, rounded))


def _coarsened(job: Job, stores: Stores) -> Stores:
    """Makes the sums behind 16-bit outputs cheaper, if the largest inputs have 16 bits too."""
    tensors = [o for o in job.operands.values() if o.role == "tensor"]
    floats = [operand for operand in tensors if dtypes.kind(operand.dtype) in "fc"]
    most = max((operand.size for operand in floats), default=0)
    if not floats or any(o.dtype not in dtypes.HALVES for o in floats if o.size == most):
        return stores
    keys = (store.key for store in stores if job.operands[store.key].dtype in dtypes.HALVES)
    return with_coarse_sums(stores, frozenset(keys))


def _shape_of(job: Job, place: str) -> Shape:
    return job.shape if place == "element" else job.rows


def _summed_axes(job: Job, store: Store) -> tuple[int, ...]:
    """The axes along which the values of a store fall on one element of its output."""
    sizes = zip(job.operands[store.key].shape, _shape_of(job, store.place), strict=True)
    return tuple(axis for axis, (own, whole) in enumerate(sizes) if own != whole)


def _summed(job: Job, store: Store, is_column: bool = False) -> Store:
    result = totalled("sum", job.operands[store.key].type, store.value)
    if not is_column:
        return Store(store.key, result, "row")
    return Store(
        store.key, node(result.op, (down_columns(result.inputs[0]),), result.type), "column"
    )

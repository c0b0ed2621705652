"""Plans the launches that compute a graph over one layout."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from opgen.language import dtypes
from opgen.language.operands import Operand
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.frame import KEPT, PACK_BYTES, UNCROWDED, WALKED
from opgen.runtime.cuda.graph import Expr, Field, Result, Store, Stores, node, sweeps_of, totals_of
from opgen.runtime.cuda.plan import grids
from opgen.runtime.cuda.plan.grids import Grid
from opgen.runtime.cuda.plan.launches import launch_of
from opgen.runtime.cuda.plan.layout import LONG_ENOUGH, Layout
from opgen.runtime.cuda.plan.online import online
from opgen.runtime.cuda.plan.precision import with_short_sums
from opgen.runtime.cuda.plan.trace import read
from opgen.runtime.schedule.job import Axis, Placement

# Spills are checked on this architecture alone, so that plans are the same on every GPU.
_REFERENCE_ARCH = "sm_90"


@dataclass
class StageLaunches:
    name: str
    row_length: int
    # This makes a temporary array, from its dtype and its number of elements.
    temporary: Callable[[str, int], tuple[Operand, Placement]]
    launches: list[CudaLaunch] = field(default_factory=list)

    def add(self, layout: Layout, stores: Stores, is_general: bool = False) -> None:
        """Adds the launches for `stores`, whose totals run along the layout's rows."""
        if not layout.count(KEPT):
            return
        if not totals_of(stores):
            if layout.count(WALKED) or any(store.place == "row" for store in stores):
                self._launch(stores, layout, grids.pointwise(layout, stores, is_general))
            return
        if self._add_as_columns(layout, stores):
            return
        grid = grids.holding(layout, stores)
        if grid and self._try(with_short_sums(stores, has_loop=False), layout, grid):
            return
        stores = online(stores, layout.along(WALKED))
        if grids.should_cut(layout, stores):
            self._add_in_chunks(layout, stores)
        else:
            self._add_looping(replace(layout, tiled=()), stores)

    def _build(
        self, stores: Stores, layout: Layout, grid: Grid, parts: Mapping[Operand, int]
    ) -> CudaLaunch:
        return launch_of(self.name, stores, layout, grid, self.row_length, parts)

    def _launch(self, stores: Stores, layout: Layout, grid: Grid) -> None:
        self.launches.append(self._build(stores, layout, grid, {}))

    def _try(self, stores: Stores, layout: Layout, grid: Grid) -> bool:
        """Adds the launch unless its kernel runs out of registers."""
        if _spills(launch := self._build(stores, layout, grid, {})):
            return False
        self.launches.append(launch)
        return True

    def _add_looping(self, layout: Layout, stores: Stores) -> None:
        *preferred, last = grids.looping(layout, stores)
        if not any(self._try(stores, layout, grid) for grid in preferred):
            self._launch(stores, layout, last)

    def _add_in_chunks(self, layout: Layout, stores: Stores) -> None:
        """Adds two launches per sweep: one stores a state for each chunk, and one merges them."""
        while totals_of(stores):
            sweep = sweeps_of(stores, True)[0]
            written = {store.operand for store in sweep.stores}
            rest = tuple(store for store in stores if store.operand not in written)
            per_row = (store for store in rest if store.place == "row")
            ready = tuple(store for store in per_row if {*totals_of((store,))} <= {*sweep.totals})
            rest = tuple(store for store in rest if store.operand not in {s.operand for s in ready})
            saved = {}
            for result in results_of(rest, sweep.totals):
                operand, placement = self.temporary(result.type, layout.count(KEPT))
                layout = layout.having(operand, placement, KEPT)
                saved[result] = read(operand, placement)
                ready += (Store(operand, result, "row"),)
            grid = grids.chunked(layout, sweep.stores + ready)
            self.launches += self._merged(layout, grid, sweep.stores, ready, KEPT)
            stores = graph.replaced(rest, saved)
        if stores:
            self.add(layout, stores)

    def _merged(
        self, layout: Layout, grid: Grid, direct: Stores, finals: Stores, space: str
    ) -> list[CudaLaunch]:
        """Returns a launch whose blocks store partial totals, and a launch that merges those.

        The first also writes `direct`. The second writes `finals`, which have an element for each
        position in `space`. No atomic instruction is used, so the order of additions is fixed.
        """
        copies = grid.chunks if space == KEPT else grid.row_blocks
        if copies == 1:
            return [self._build(direct + finals, layout, grid, {})]
        # Each copy starts on a sector of its own.
        size = -(-layout.count(space) // (2 * PACK_BYTES)) * 2 * PACK_BYTES
        parts, merging = {}, {}
        for total in graph.first_met([store.value for store in finals], set(totals_of(finals))):
            fields = []
            for number, type in enumerate(total.op.accumulator.types):
                operand, placement = self.temporary(type, copies * size)
                layout = layout.having(operand, placement, space)
                parts[operand] = size * dtypes.itemsize(type)
                value = node(Field(number), (total,), type)
                direct += (Store(operand, value, "row" if space == KEPT else "column"),)
                fields.append(read(operand, placement))
            merge = total.op._replace(is_column=False, merges=True)
            merging[total] = node(merge, tuple(fields), total.type)
        first = self._build(direct, layout, grid, parts)
        strides = {operand: parts.get(operand, 0) for operand in layout.placements}
        over = Axis(copies, strides, is_row=True)
        kept = (axis._replace(is_row=False) for axis in layout.spaces[space])
        stacked = Layout(layout.placements, (over, *kept), layout.phases)
        finals = tuple(store._replace(place="row") for store in graph.replaced(finals, merging))
        return [first, self._build(finals, stacked, grids.merging(stacked), {})]

    def add_with_columns(self, layout: Layout, stores: Stores) -> bool:
        """Totals the columns in the launch that walks the rows, if there is room for that."""
        if layout.inner != WALKED or len(layout.spaces[WALKED]) != 1 or layout.tiled:
            return False
        if not layout.count(KEPT) or not layout.count(WALKED):
            return False
        stores = with_short_sums(stores, has_loop=False)
        finals = tuple(store for store in stores if store.place == "column")
        direct = tuple(store for store in stores if store.place != "column")
        for grid in grids.summing_columns(layout, stores):
            launches = self._merged(layout, grid, direct, finals, WALKED)
            if not _spills(launches[0]):
                self.launches += launches
                return True
        return False

    def _add_as_columns(self, layout: Layout, stores: Stores) -> bool:
        """Plans totals down the outer axes as the column totals of a kernel that walks the lines.

        That gives vectors to lines of odd length, and loads a value that a line shares only once.
        """
        if layout.inner != KEPT or len(layout.spaces[KEPT]) != 1 or len(sweeps_of(stores)) != 1:
            return False
        turned = layout.walking([len(layout.axes) - 1]).with_packs()
        shared = (turned.along(KEPT) - turned.along(WALKED)) & {*graph.reads_of(stores)}
        if turned.packs(WALKED) < LONG_ENOUGH or not (turned.lead or shared):
            return False
        places = (s._replace(place="column") if s.place == "row" else s for s in stores)
        columns = graph.rewritten(tuple(places), lambda _, new: down_columns(new))
        return self.add_with_columns(turned, columns)


def down_columns(current: Expr) -> Expr:
    """Turns a total along a row into a total down a column, and returns other nodes unchanged."""
    if not current.is_total:
        return current
    return node(current.op._replace(is_column=True), current.args, current.type)


def results_of(stores: Stores, totals: Iterable[Expr]) -> list[Expr]:
    """Returns the results of `totals` that `stores` use other than through another such result."""
    known, nodes = set(totals), graph.nodes_of(stores)
    results = {n for n in nodes if isinstance(n.op, Result) and n.inputs[0] in known}
    return graph.first_met([store.value for store in stores], results)


def _spills(launch: CudaLaunch) -> bool:
    variant = launch.kernel.variant
    is_at_risk = variant.team.threads > UNCROWDED or variant.repeats
    return is_at_risk and launch.kernel.spills(_REFERENCE_ARCH)

"""Emits a kernel's body: the sweeps over a row, and the stores of what they give."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

from opgen.language.operands import Operand
from opgen.runtime.cuda import graph
from opgen.runtime.cuda.emit.columns import Columns, ShiftingColumns
from opgen.runtime.cuda.emit.groups import Running
from opgen.runtime.cuda.emit.keeping import kept_after
from opgen.runtime.cuda.emit.memory import barrier
from opgen.runtime.cuda.emit.operands import Operands
from opgen.runtime.cuda.emit.tiles import Tile
from opgen.runtime.cuda.emit.values import Scope, compute, in_lane
from opgen.runtime.cuda.emit.walk import Piece, Row, Stretch, Walk, when
from opgen.runtime.cuda.frame import KEPT, UNCROWDED, WALKED, WARP, CudaVariant, Use
from opgen.runtime.cuda.graph import Expr, Read, Stores, Sweep, ordered, totals_of, varying
from opgen.runtime.lower.accumulators import State, Variable
from opgen.runtime.lower.value import Value

# A block may have this many loads in flight, beside those that it keeps. Each takes four registers.
_LOADS_PER_BLOCK = 4096
# These are the registers of a block, the most for one thread, and a thread's reserve for computing.
_REGISTERS_PER_BLOCK, _MOST_REGISTERS, _SPARE_REGISTERS = 65536, 255, 24


class Body:
    def __init__(
        self, stores: Stores, variant: CudaVariant, words: Mapping[Any, Value], block: Value
    ) -> None:
        self.stores, self.variant, self.team = stores, variant, variant.team
        self.emitter = block.emitter
        self.walk = Walk(variant, words, block)
        self.operands = Operands(self.walk)
        self.uses = {use.operand: use for use in variant.uses}
        self.sweeps = graph.sweeps_of(stores, is_late=self.team.loops)
        self.walked = varying(stores, [use.operand for use in variant.uses if WALKED in use.spaces])
        self.tiled = [use for use in variant.uses if use.access.mode == "across"]
        self.tiles: dict[Operand, Tile] = {}
        # These values are the same all along the row.
        self.row_values: Scope = {}
        # This maps a piece's number and a node to the registers or variable that a sweep kept.
        self.kept: dict[tuple[int, Expr], Any] = {}
        self.running: dict[Expr, list[Variable]] = {}

    def emit(self) -> None:
        walk, variant = self.walk, self.variant
        down = [total for total in totals_of(self.stores) if total.op.is_column]
        if not down and not self.tiled and (self.team.group <= WARP or not totals_of(self.stores)):
            walk.leave_if_idle()
        self.columns = (ShiftingColumns if down and variant.lead else Columns)(walk, down)
        with walk.rows() as row:
            phase = self.operands.phase(self.uses[variant.lead], row) if variant.lead else None
            stretch, known = walk.stretch(row.is_inside, phase), set[Expr]()
            for sweep, keeps in zip(self.sweeps, self._keeps(), strict=True):
                self._sweep(sweep, row, stretch, known, keeps)
                known = keeps
            with when(row.is_inside & (walk.member == 0)):
                self._store_totals("row", row, None, ChainMap({}, self.row_values))
            self.columns.end_row()
        for piece, states in self.columns.combine() if down else ():
            with when(walk.place == 0), when(piece.exists):
                self._store_totals("column", None, piece, dict(states))

    def _keeps(self) -> list[set[Expr]]:
        """Returns the nodes to keep after each sweep. Shared operands are reread from the cache."""
        if self.team.loops:
            return [set() for _ in self.sweeps]
        own = [use.operand for use in self.variant.uses if self._is_own(use)]
        registers = min(_REGISTERS_PER_BLOCK // self.team.threads, _MOST_REGISTERS)
        room = 4 * (registers - _SPARE_REGISTERS) / (self.team.packs * self.variant.lanes)
        return kept_after(self.sweeps, varying(self.stores, own), room)

    def _evaluate(
        self, roots: Sequence[Expr], scope: Scope, row: Row | None, piece: Piece | None
    ) -> None:
        """Computes `roots` once for the row, or for a piece of the columns' totals."""
        nodes = ordered(roots, scope)
        for node in (node for node in nodes if isinstance(node.op, Read)):
            use, operands = self.uses[node.op.operand], self.operands
            if use.access.mode == "immediate":
                scope[node] = [operands.immediate(use)]
            else:
                scope[node] = operands.values(use, operands.fetch(use, row, piece))
        compute(self.emitter, nodes, scope)

    def _store_totals(self, place: str, row: Row | None, piece: Piece | None, scope: Scope) -> None:
        stores = [store for store in self.stores if store.place == place]
        self._evaluate([store.value for store in stores], scope, row, piece)
        for store in stores:
            use = self.uses[store.operand]
            address = self.operands.address(use, row, piece)
            self.operands.store(use, address, piece, scope[store.value])

    def _sweep(
        self, sweep: Sweep, row: Row, stretch: Stretch, known: set[Expr], keeps: set[Expr]
    ) -> None:
        walk, along = self.walk, [total for total in sweep.totals if not total.op.is_column]
        nodes = ordered(sweep.roots, known | set(self.row_values))
        per_row = [node for node in nodes if node not in self.walked]
        self._evaluate(per_row, self.row_values, row, None)
        nodes = [node for node in nodes if node in self.walked]
        # A pack along the row falls on one total, so its lanes share a state.
        lanes = range(self.variant.lanes_along(KEPT))
        self.running = {
            total: [Variable(total.op.accumulator.start(self.emitter)) for _ in lanes]
            for total in along
        }
        pieces = stretch.edges
        if self.team.loops:
            with walk.loop(walk.first(stretch), stretch.stop, walk.reach) as base:
                self._visit(sweep, nodes, row, walk.packs(base, stretch.stop), known, keeps)
        else:
            pieces = walk.packs(walk.first(stretch), stretch.stop) + pieces
        self._visit(sweep, nodes, row, pieces, known, keeps)
        running = [Running(t.op.accumulator, v) for t in along for v in self.running[t]]
        is_for_all = sweep is not self.sweeps[-1]
        walk.group().combine(running, is_for_all, self.variant.repeats, len(self.sweeps))
        self.row_values.update({total: [v.get() for v in self.running[total]] for total in along})

    def _visit(
        self,
        sweep: Sweep,
        nodes: Sequence[Expr],
        row: Row,
        pieces: Sequence[Piece],
        known: Collection[Expr],
        keeps: Collection[Expr],
    ) -> None:
        """Handles pieces in batches. All of a batch's loads are issued before any is used."""
        reads = [node for node in nodes if isinstance(node.op, Read)]
        outputs = [self.uses[store.operand] for store in sweep.stores]
        early = [node for node in reads if self._is_early(self.uses[node.op.operand])]
        passing = sum(node not in keeps for node in early)
        size = _LOADS_PER_BLOCK // (self.team.threads * passing) if passing else len(pieces)
        size = max(len(pieces) if size >= self.team.packs else size, 1)
        for start in range(0, len(pieces), size):
            batch = list(enumerate(pieces))[start : start + size]
            fetched = [
                {node: self._fetch(node, row, piece) for node in early} for _, piece in batch
            ]
            self._fill_tiles()
            for (number, piece), held in zip(batch, fetched, strict=True):
                self.kept |= {(number, node): held[node] for node in early if node in keeps}
                held |= {node: self.kept[number, node] for node in sorted(known, key=repr)}
                addresses = [self.operands.address(use, row, piece) for use in outputs]
                with when(piece.exists):
                    held |= {n: self._fetch(n, row, piece) for n in reads if n not in held}
                    scope = self._scope(held)
                    compute(self.emitter, nodes, scope)
                    for node in (node for node in nodes if node in keeps and node not in held):
                        self.kept[number, node] = Variable(scope[node])
                    for total in sweep.totals:
                        self._accumulate(total, piece, scope)
                    for store, use, address in zip(sweep.stores, outputs, addresses, strict=True):
                        self.operands.store(use, address, piece, scope[store.value])

    def _is_own(self, use: Use) -> bool:
        """Returns whether each row reads elements of global memory that no other row reads."""
        is_shared = KEPT not in use.spaces and self.variant.kept_rank
        is_direct = use.access.mode not in ("index", "gather", "across")
        return WALKED in use.spaces and not is_shared and is_direct

    def _is_early(self, use: Use) -> bool:
        """Returns whether an operand is loaded ahead of its use, with the rest of its batch.

        An operand that the cache holds is loaded where it is used, unless registers are plentiful.
        """
        has_room = self.team.threads * self.team.packs <= 4 * UNCROWDED
        return self._is_own(use) or (use.is_aligned and has_room)

    def _fetch(self, node: Expr, row: Row, piece: Piece) -> list[Value]:
        operand = node.op.operand
        if operand in self.tiles:
            return self.tiles[operand].fetch(piece)
        return self.operands.fetch(self.uses[operand], row, piece)

    def _fill_tiles(self) -> None:
        if self.tiled and not self.tiles:
            self.tiles = {use.operand: Tile(self.operands, use) for use in self.tiled}
            barrier(self.emitter)

    def _scope(self, held: Mapping[Expr, Any]) -> Scope:
        """Returns a piece's first scope: its elements, what sweeps kept, and the row's values."""
        own = {
            node: self.operands.values(self.uses[node.op.operand], registers)
            if isinstance(node.op, Read)
            else registers.get()
            for node, registers in held.items()
        }
        return ChainMap(own, self.row_values)

    def _accumulate(self, total: Expr, piece: Piece, scope: Scope) -> None:
        accumulator = total.op.accumulator
        terms = [[in_lane(scope, n, lane) for n in total.inputs] for lane in range(piece.lanes)]

        def added(state: State, terms: Sequence[State]) -> State:
            if total.op.merges:
                return reduce(accumulator.merge, terms, state)
            return accumulator.add_pack(state, terms)

        if total.op.is_column:
            for lane, term in enumerate(terms):
                state = self.columns.get(total, piece, lane)
                self.columns.set(total, piece, lane, added(state, [term]))
            return
        variables = self.running[total]
        for lane, variable in enumerate(variables):
            variable.set(added(variable.get(), terms[lane :: len(variables)]))

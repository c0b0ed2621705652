"""Emits a kernel's body: the sweeps over a row, and the stores of what they give."""

from collections import ChainMap
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

from opgen.language.operands import Operand
from opgen.runtime.cuda.emit.columns import Columns, ShiftingColumns
from opgen.runtime.cuda.emit.groups import Running
from opgen.runtime.cuda.emit.keeping import kept_after
from opgen.runtime.cuda.emit.memory import barrier
from opgen.runtime.cuda.emit.operands import Operands
from opgen.runtime.cuda.emit.tiles import Tile
from opgen.runtime.cuda.emit.values import Scope, compute, in_lane
from opgen.runtime.cuda.emit.walk import Row, Slot, Stretch, Walk, when
from opgen.runtime.cuda.frame import KEPT, UNCROWDED, WALKED, WARP, CudaVariant, Use
from opgen.runtime.cuda.graph import (
    Expr,
    Read,
    Stores,
    Sweep,
    ordered,
    sweeps_of,
    totals_of,
    varying,
)
from opgen.runtime.lower.accumulators import State, Variable
from opgen.runtime.lower.value import Value

# The loads that a block may have in flight beside those that it keeps. Each holds four registers.
_LOADS_PER_BLOCK = 4096
# The registers of a block and the most of a thread, and those that a thread needs to compute in.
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
        self.sweeps = sweeps_of(stores, is_late=self.team.loops)
        self.walked = varying(stores, [use.operand for use in variant.uses if WALKED in use.spaces])
        self.tiled = [use for use in variant.uses if use.access.mode == "across"]
        self.tiles: dict[Operand, Tile] = {}
        # The values that are the same all along the row.
        self.row: Scope = {}
        # By a slot's number and a node, what an earlier sweep left: registers, or a variable.
        self.kept: dict[tuple[int, Expr], Any] = {}
        self.running: dict[Expr, list[Variable]] = {}

    def emit(self) -> None:
        walk, variant = self.walk, self.variant
        down = [total for total in totals_of(self.stores) if total.op.is_column]
        if not down and not self.tiled and (self.team.group <= WARP or not totals_of(self.stores)):
            walk.leave_if_idle()
        self.columns = (ShiftingColumns if down and variant.lead else Columns)(walk, down)
        with walk.lines() as line:
            phase = self.operands.phase(self.uses[variant.lead], line) if variant.lead else None
            stretch, known = walk.stretch(line.is_inside, phase), set[Expr]()
            for sweep, keeps in zip(self.sweeps, self._keeps(), strict=True):
                self._sweep(sweep, line, stretch, known, keeps)
                known = keeps
            with when(line.is_inside & (walk.member == 0)):
                self._store_totals("row", line, None, ChainMap({}, self.row))
            self.columns.end_row()
        for slot, states in self.columns.combine() if down else ():
            with when(walk.place == 0), when(slot.exists):
                self._store_totals("column", None, slot, dict(states))

    def _keeps(self) -> list[set[Expr]]:
        """An operand that all rows share is read again, since it is in the cache."""
        if self.team.loops:
            return [set() for _ in self.sweeps]
        own = [use.operand for use in self.variant.uses if self._is_own(use)]
        registers = (
            min(_REGISTERS_PER_BLOCK // self.team.threads, _MOST_REGISTERS) - _SPARE_REGISTERS
        )
        room = 4 * registers / (self.team.packs * self.variant.lanes)
        return kept_after(self.sweeps, varying(self.stores, own), room)

    def _evaluate(
        self, roots: Sequence[Expr], scope: Scope, line: Row | None, slot: Slot | None
    ) -> None:
        """Computes `roots` once for the row, or for a slot of the columns' totals."""
        nodes = ordered(roots, scope)
        for node in (node for node in nodes if isinstance(node.op, Read)):
            use, operands = self.uses[node.op.operand], self.operands
            if use.access.mode == "immediate":
                scope[node] = [operands.immediate(use)]
            else:
                scope[node] = operands.values(use, operands.fetch(use, line, slot))
        compute(self.emitter, nodes, scope)

    def _store_totals(self, place: str, line: Row | None, slot: Slot | None, scope: Scope) -> None:
        stores = [store for store in self.stores if store.place == place]
        self._evaluate([store.value for store in stores], scope, line, slot)
        for store in stores:
            use = self.uses[store.operand]
            address = self.operands.address(use, line, slot)
            self.operands.store(use, address, slot, scope[store.value])

    def _sweep(
        self, sweep: Sweep, line: Row, stretch: Stretch, known: set[Expr], keeps: set[Expr]
    ) -> None:
        walk, along = self.walk, [total for total in sweep.totals if not total.op.is_column]
        nodes = ordered(sweep.roots, known | set(self.row))
        self._evaluate([node for node in nodes if node not in self.walked], self.row, line, None)
        nodes = [node for node in nodes if node in self.walked]
        # A pack along the row falls on one total, so its lanes share a state.
        lanes = range(self.variant.lanes_along(KEPT))
        self.running = {
            total: [Variable(total.op.accumulator.start(self.emitter)) for _ in lanes]
            for total in along
        }
        slots = stretch.edges
        if self.team.loops:
            with walk.loop(walk.first(stretch), stretch.stop, walk.reach) as base:
                self._visit(sweep, nodes, line, walk.packs(base, stretch.stop), known, keeps)
        else:
            slots = walk.packs(walk.first(stretch), stretch.stop) + slots
        self._visit(sweep, nodes, line, slots, known, keeps)
        running = [Running(t.op.accumulator, v) for t in along for v in self.running[t]]
        is_for_all = sweep is not self.sweeps[-1]
        walk.group().combine(running, is_for_all, self.variant.repeats, len(self.sweeps))
        self.row.update({total: [v.get() for v in self.running[total]] for total in along})

    def _visit(
        self,
        sweep: Sweep,
        nodes: Sequence[Expr],
        line: Row,
        slots: Sequence[Slot],
        known: Collection[Expr],
        keeps: Collection[Expr],
    ) -> None:
        """Handles slots a batch at a time. All of a batch's loads are issued before any is used."""
        reads = [node for node in nodes if isinstance(node.op, Read)]
        early = [node for node in reads if self._is_early(self.uses[node.op.operand])]
        passing = sum(node not in keeps for node in early)
        size = _LOADS_PER_BLOCK // (self.team.threads * passing) if passing else len(slots)
        size = max(len(slots) if size >= self.team.packs else size, 1)
        for start in range(0, len(slots), size):
            batch = list(enumerate(slots))[start : start + size]
            fetched = [{node: self._fetch(node, line, slot) for node in early} for _, slot in batch]
            self._fill_tiles()
            for (number, slot), held in zip(batch, fetched, strict=True):
                self.kept |= {(number, node): held[node] for node in early if node in keeps}
                held |= {node: self.kept[number, node] for node in sorted(known, key=repr)}
                addresses = [
                    self.operands.address(self.uses[s.operand], line, slot) for s in sweep.stores
                ]
                with when(slot.exists):
                    held |= {n: self._fetch(n, line, slot) for n in reads if n not in held}
                    scope = self._scope(held)
                    compute(self.emitter, nodes, scope)
                    for node in (node for node in nodes if node in keeps and node not in held):
                        self.kept[number, node] = Variable(scope[node])
                    for total in sweep.totals:
                        self._accumulate(total, slot, scope)
                    for store, address in zip(sweep.stores, addresses, strict=True):
                        use = self.uses[store.operand]
                        self.operands.store(use, address, slot, scope[store.value])

    def _is_own(self, use: Use) -> bool:
        """Whether no other row reads these elements of global memory."""
        is_shared = KEPT not in use.spaces and self.variant.kept_rank
        return (
            WALKED in use.spaces
            and not is_shared
            and use.access.mode not in ("index", "gather", "across")
        )

    def _is_early(self, use: Use) -> bool:
        """What the cache holds is loaded where it is used, unless that costs few registers."""
        has_room = self.team.threads * self.team.packs <= 4 * UNCROWDED
        return self._is_own(use) or (use.is_aligned and has_room)

    def _fetch(self, node: Expr, line: Row, slot: Slot) -> list[Value]:
        operand = node.op.operand
        return (
            self.tiles[operand].fetch(slot)
            if operand in self.tiles
            else self.operands.fetch(self.uses[operand], line, slot)
        )

    def _fill_tiles(self) -> None:
        if self.tiled and not self.tiles:
            self.tiles = {use.operand: Tile(self.operands, use) for use in self.tiled}
            barrier(self.emitter)

    def _scope(self, held: Mapping[Expr, Any]) -> Scope:
        """What a slot starts from: its elements, what earlier sweeps kept, and the row's values."""
        own = {
            node: self.operands.values(self.uses[node.op.operand], registers)
            if isinstance(node.op, Read)
            else registers.get()
            for node, registers in held.items()
        }
        return ChainMap(own, self.row)

    def _accumulate(self, total: Expr, slot: Slot, scope: Scope) -> None:
        accumulator = total.op.accumulator
        terms = [[in_lane(scope, n, lane) for n in total.inputs] for lane in range(slot.lanes)]

        def added(state: State, terms: Sequence[State]) -> State:
            if total.op.merges:
                return reduce(accumulator.merge, terms, state)
            return accumulator.add_pack(state, terms)

        if total.op.is_column:
            for lane, term in enumerate(terms):
                self.columns.set(
                    total, slot, lane, added(self.columns.get(total, slot, lane), [term])
                )
            return
        variables = self.running[total]
        for lane, variable in enumerate(variables):
            variable.set(added(variable.get(), terms[lane :: len(variables)]))

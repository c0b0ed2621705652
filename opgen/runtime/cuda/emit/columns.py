"""Keeps the totals of a block's columns while the block takes one set of rows after another."""

from collections.abc import Sequence

from opgen.runtime.cuda.emit.groups import Running
from opgen.runtime.cuda.emit.memory import Shared, barrier, from_state_words, to_words
from opgen.runtime.cuda.emit.walk import Slot, Walk
from opgen.runtime.cuda.graph import Expr
from opgen.runtime.lower.accumulators import State, Variable
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.value import Value


class Columns:
    """A thread meets the same columns in every row, so it keeps their totals in registers."""

    def __init__(self, walk: Walk, totals: Sequence[Expr]) -> None:
        self.walk, self.totals = walk, totals
        self.slots = self._own_slots()
        self.variables = {
            (total, slot.offset + lane): Variable(total.op.accumulator.start(walk.emitter))
            for total in totals
            for slot in self.slots
            for lane in range(slot.lanes)
        }

    def _own_slots(self) -> list[Slot]:
        """Returns the slots whose totals this thread holds at the end."""
        stretch = self.walk.stretch(self.walk.emitter.constant(True, "bool"))
        return self.walk.packs(self.walk.first(stretch), stretch.stop)

    def get(self, total: Expr, slot: Slot, lane: int) -> State:
        return self.variables[total, slot.offset + lane].get()

    def set(self, total: Expr, slot: Slot, lane: int, state: State) -> None:
        self.variables[total, slot.offset + lane].set(state)

    def end_row(self) -> None:
        """Ends one turn of the loop over rows."""

    def combine(self) -> list[tuple[Slot, dict[Expr, list[State]]]]:
        """Returns each slot's states over all the block's rows. Only the first group has them."""
        running = [Running(total.op.accumulator, v) for (total, _), v in self.variables.items()]
        self.walk.group(is_across_rows=True).combine(running, is_for_all=False, repeats=False)

        def states(total: Expr, slot: Slot) -> list[State]:
            return [self.variables[total, slot.offset + lane].get() for lane in range(slot.lanes)]

        return [(slot, {t: states(t, slot) for t in self.totals}) for slot in self.slots]


class ShiftingColumns(Columns):
    """Rows of odd length start their packs at different columns, so totals go in shared memory."""

    def __init__(self, walk: Walk, totals: Sequence[Expr]) -> None:
        super().__init__(walk, totals)
        self.starts = {total: total.op.accumulator.start(walk.emitter) for total in totals}
        self.planes = {
            total: [Shared(walk.emitter, 32, walk.team.rows * walk.reach) for _ in to_words(start)]
            for total, start in self.starts.items()
        }
        for slot in self.slots:
            for total, start in self.starts.items():
                self.set(total, slot, 0, start)
        barrier(walk.emitter)

    def _own_slots(self) -> list[Slot]:
        return self.walk.elements(self.walk.member, self.walk.emitter.constant(True, "bool"))

    def _cell(self, slot: Slot, lane: int) -> tuple[Value, int]:
        """Returns the index and the constant offset of a column's cell in shared memory.

        Columns that are a pack apart get adjacent cells, so a warp's cells are in all the banks.
        """
        walk, lanes = self.walk, self.walk.variant.lanes
        packs, rest = divmod(slot.offset, lanes)
        column = convert(slot.base - walk.start, "int32") + (rest + lane)
        cell = (column & lanes - 1) * (walk.reach // lanes) + (column >> lanes.bit_length() - 1)
        return cell + walk.place * walk.reach, packs

    def get(self, total: Expr, slot: Slot, lane: int) -> State:
        cell = self._cell(slot, lane)
        return from_state_words([p.get(*cell) for p in self.planes[total]], self.starts[total])

    def set(self, total: Expr, slot: Slot, lane: int, state: State) -> None:
        cell, offset = self._cell(slot, lane)
        for plane, word in zip(self.planes[total], to_words(state), strict=True):
            plane.set(cell, word, offset)

    def end_row(self) -> None:
        barrier(self.walk.emitter)

    def combine(self) -> list[tuple[Slot, dict[Expr, list[State]]]]:
        for slot in self.slots:
            for total in self.totals:
                self.variables[total, slot.offset].set(self.get(total, slot, 0))
        return super().combine()

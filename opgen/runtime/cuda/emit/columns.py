"""Keeps the totals of a block's columns while the block takes one set of rows after another."""

from collections.abc import Sequence

from opgen.runtime.cuda.emit.groups import Running
from opgen.runtime.cuda.emit.memory import Shared, barrier, from_state_words, to_words
from opgen.runtime.cuda.emit.walk import Piece, Walk
from opgen.runtime.cuda.graph import Expr
from opgen.runtime.lower.accumulators import State, Variable
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.value import Value


class Columns:
    """A thread meets the same columns in every row, so it keeps their totals in registers."""

    def __init__(self, walk: Walk, totals: Sequence[Expr]) -> None:
        self.walk, self.totals = walk, totals
        self.pieces = self._own_pieces()
        self.variables = {
            (total, piece.offset + lane): Variable(total.op.accumulator.start(walk.emitter))
            for total in totals
            for piece in self.pieces
            for lane in range(piece.lanes)
        }

    def _own_pieces(self) -> list[Piece]:
        """Returns the pieces whose totals this thread holds at the end."""
        stretch = self.walk.stretch(self.walk.emitter.constant(True, "bool"))
        return self.walk.packs(self.walk.first(stretch), stretch.stop)

    def get(self, total: Expr, piece: Piece, lane: int) -> State:
        return self.variables[total, piece.offset + lane].get()

    def set(self, total: Expr, piece: Piece, lane: int, state: State) -> None:
        self.variables[total, piece.offset + lane].set(state)

    def end_row(self) -> None:
        """Ends one turn of the loop over rows."""

    def combine(self) -> list[tuple[Piece, dict[Expr, list[State]]]]:
        """Returns each piece's states over all the block's rows. Only the first group has them."""
        running = [Running(total.op.accumulator, v) for (total, _), v in self.variables.items()]
        self.walk.group(is_across_rows=True).combine(running, is_for_all=False, repeats=False)

        def states(total: Expr, piece: Piece) -> list[State]:
            return [self.variables[total, piece.offset + lane].get() for lane in range(piece.lanes)]

        return [(piece, {t: states(t, piece) for t in self.totals}) for piece in self.pieces]


class ShiftingColumns(Columns):
    """Rows of odd length start their packs at different columns, so totals go in shared memory."""

    def __init__(self, walk: Walk, totals: Sequence[Expr]) -> None:
        super().__init__(walk, totals)
        self.starts = {total: total.op.accumulator.start(walk.emitter) for total in totals}
        self.planes = {
            total: [Shared(walk.emitter, 32, walk.team.rows * walk.reach) for _ in to_words(start)]
            for total, start in self.starts.items()
        }
        for piece in self.pieces:
            for total, start in self.starts.items():
                self.set(total, piece, 0, start)
        barrier(walk.emitter)

    def _own_pieces(self) -> list[Piece]:
        return self.walk.elements(self.walk.member, self.walk.emitter.constant(True, "bool"))

    def _cell(self, piece: Piece, lane: int) -> tuple[Value, int]:
        """Returns the index and the constant offset of a column's cell in shared memory.

        Columns that are a pack apart get adjacent cells, so a warp's cells are in all the banks.
        """
        walk, lanes = self.walk, self.walk.variant.lanes
        packs, rest = divmod(piece.offset, lanes)
        column = convert(piece.base - walk.start, "int32") + (rest + lane)
        cell = (column & lanes - 1) * (walk.reach // lanes) + (column >> lanes.bit_length() - 1)
        return cell + walk.place * walk.reach, packs

    def get(self, total: Expr, piece: Piece, lane: int) -> State:
        cell = self._cell(piece, lane)
        return from_state_words([p.get(*cell) for p in self.planes[total]], self.starts[total])

    def set(self, total: Expr, piece: Piece, lane: int, state: State) -> None:
        cell, offset = self._cell(piece, lane)
        for plane, word in zip(self.planes[total], to_words(state), strict=True):
            plane.set(cell, word, offset)

    def end_row(self) -> None:
        barrier(self.walk.emitter)

    def combine(self) -> list[tuple[Piece, dict[Expr, list[State]]]]:
        for piece in self.pieces:
            for total in self.totals:
                self.variables[total, piece.offset].set(self.get(total, piece, 0))
        return super().combine()

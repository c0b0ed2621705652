"""Reads a transposed operand through shared memory.

The operand's adjacent elements lie in adjacent rows. Neighbouring threads therefore take
neighbouring rows to fill the tile, and neighbouring packs of one row to empty it.
"""

from opgen.language import dtypes
from opgen.runtime.cuda.emit.memory import Shared
from opgen.runtime.cuda.emit.operands import Operands
from opgen.runtime.cuda.emit.walk import Piece
from opgen.runtime.cuda.frame import Use
from opgen.runtime.lower.casts import convert, word_type
from opgen.runtime.lower.elements import words_per_element
from opgen.runtime.lower.value import Value


class Tile:
    """The constructor emits the code that fills the tile. A barrier must come before `fetch`."""

    def __init__(self, operands: Operands, use: Use) -> None:
        self.walk = walk = operands.walk
        rows, dtype = walk.team.rows, use.access.dtype
        # The padding puts the elements that a warp reads together in different banks.
        self.pitch = rows + 1
        width = 8 * dtypes.itemsize(word_type(dtype))
        self.planes = [
            Shared(walk.emitter, width, walk.reach * self.pitch)
            for _ in range(words_per_element(dtype))
        ]
        place, member = walk.thread & rows - 1, walk.thread >> rows.bit_length() - 1
        row = walk.row(place)
        pieces = walk.elements(member, row.is_inside)
        fetched = [operands.fetch(use, row, piece) for piece in pieces]
        cell = member * self.pitch + place
        for piece, words in zip(pieces, fetched, strict=True):
            for plane, word in zip(self.planes, words, strict=True):
                plane.set(cell, word, piece.offset * self.pitch)

    def fetch(self, piece: Piece) -> list[Value]:
        cell = convert(piece.base - self.walk.start, "int32") * self.pitch + self.walk.place
        offsets = range(piece.offset, piece.offset + piece.lanes)
        return [plane.get(cell, offset * self.pitch) for offset in offsets for plane in self.planes]

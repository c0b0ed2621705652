"""Finds an operand's elements at a piece of a row, and loads or stores them."""

from collections.abc import Sequence

from opgen.language import dtypes
from opgen.runtime.cuda.emit import memory
from opgen.runtime.cuda.emit.memory import LoadGuard, Run
from opgen.runtime.cuda.emit.walk import Piece, Row, Walk
from opgen.runtime.cuda.frame import KEPT, WALKED, Use
from opgen.runtime.lower.casts import cast, convert, word_type
from opgen.runtime.lower.elements import Gatherable, from_words, words_per_element
from opgen.runtime.lower.value import Value, parts, reinterpret


class Operands:
    def __init__(self, walk: Walk) -> None:
        self.walk, self.variant, self.words = walk, walk.variant, walk.words

    def _stride(self, use: Use, space: str, axis: int) -> Value:
        if self.variant.has_unit_stride(use, space, axis):
            return self.walk.emitter.constant(dtypes.itemsize(use.access.dtype), "int64")
        return self.words[use.operand, space, axis]

    def _offset(self, use: Use, space: str, flat: Value) -> Value:
        walk, offset = self.walk, self.walk.index(0)
        for axis, coordinate in enumerate(walk.coordinates(space, flat)):
            offset += coordinate * walk.index(self._stride(use, space, axis))
        return convert(offset, "int64")

    def address(self, use: Use, row: Row | None, piece: Piece | None) -> Value:
        """Returns the address of the piece's first element, or for `m.index()` its position."""
        walk, rank = self.walk, self.variant.walked_rank
        address = self.words.get((use.operand, "address"), walk.emitter.constant(0, "int64"))
        if use.is_partial:
            part = walk.chunk if piece is None else walk.row_block
            address += convert(part, "int64") * self.words[use.operand, "part"]
        if row and KEPT in use.spaces:
            address += self._offset(use, KEPT, row.number)
        if piece and WALKED in use.spaces:
            if rank > 1:
                return address + self._offset(use, WALKED, piece.base + piece.offset)
            address += self._offset(use, WALKED, piece.base)
            address += self._stride(use, WALKED, 0) * piece.offset
        return address

    def phase(self, use: Use, row: Row) -> Value:
        """Returns the low bits of the address of the block's first element, in elements."""
        address = self.address(use, row, Piece(self.walk.start, 0, 1, self.walk.length))
        return self.walk.index(address) >> dtypes.itemsize(use.access.dtype).bit_length() - 1

    def is_laned(self, use: Use) -> bool:
        """Returns whether the elements of a pack may differ."""
        return self.variant.inner in use.spaces and use.access.mode != "broadcast"

    def _runs(self, use: Use, address: Value, lanes: int) -> list[Run]:
        """Returns the accesses that cover a piece."""
        if lanes == 1 or not self.is_laned(use):
            return [Run(address, 0, 1)]
        if use.is_aligned:
            return [Run(address, 0, lanes)]
        if use.access.mode == "unit":
            return [Run(address, k * dtypes.itemsize(use.access.dtype), 1) for k in range(lanes)]
        inner = self.variant.inner
        stride = self._stride(use, inner, self.variant.rank(inner) - 1)
        return [Run(address + stride * lane, 0, 1) for lane in range(lanes)]

    def _lanes(self, piece: Piece | None) -> int:
        return piece.lanes if piece else self.variant.lanes_along(KEPT)

    def fetch(self, use: Use, row: Row | None, piece: Piece | None) -> list[Value]:
        """Starts the loads of a piece, or of a row's own value. `values` takes the result."""
        runs = self._runs(use, self.address(use, row, piece), self._lanes(piece))
        guard = LoadGuard(piece.room, piece.offset, self.variant.repeats) if piece else None
        dtype = use.access.dtype
        if use.access.mode == "index" and use.is_aligned:
            # Known low bits let LLVM see that the draws of neighbouring lanes share a counter.
            (first, _, lanes), width = runs[0], min(runs[0].length, 4)
            return [first + (k & -width) & -width | k % width for k in range(lanes)]
        if use.access.mode in ("index", "gather"):
            return [run.address for run in runs]
        if dtype in dtypes.REAL_PART and not use.is_aligned:
            dtype, runs = dtypes.REAL_PART[dtype], _by_parts(runs, dtype)
        return memory.read(runs, dtype, guard)

    def values(self, use: Use, fetched: Sequence[Value]) -> list[Value]:
        access = use.access
        if access.mode == "index":
            return [position.like(position.llvm, access.type) for position in fetched]
        if access.mode == "gather":
            extras = self.words[use.operand, "step"], self.words[use.operand, "extent"]
            return [Gatherable(access, start, *extras) for start in fetched]
        words, count = memory.unpacked(fetched, access.dtype), words_per_element(access.dtype)
        return [_element(words[k : k + count], use) for k in range(0, len(words), count)]

    def immediate(self, use: Use) -> Value:
        """Returns a number that the launch passes by value."""
        dtype, given = use.access.dtype, [self.words[use.operand, half] for half in ("low", "high")]
        words = [convert(word, word_type(dtype)) for word in given[: words_per_element(dtype)]]
        value = _element(words, use)
        if use.access.type == "float":
            # The host has rounded it, so a float32 kernel needs no float64 instruction.
            value.narrowed = lambda: reinterpret(convert(given[1], "uint32"), "float32")
        return value

    def store(self, use: Use, address: Value, piece: Piece | None, pack: list[Value]) -> None:
        runs, dtype = self._runs(use, address, self._lanes(piece)), use.access.dtype
        values = pack * (len(runs) * runs[0].length // len(pack))
        if dtype in dtypes.REAL_PART and not use.is_aligned:
            values = [part for value in values for part in parts(cast(value, dtype))]
            dtype, runs = dtypes.REAL_PART[dtype], _by_parts(runs, dtype)
        for number, run in enumerate(runs):
            memory.write(run, dtype, values[number * run.length : (number + 1) * run.length])


def _by_parts(runs: Sequence[Run], dtype: str) -> list[Run]:
    """Splits complex accesses in two, since such an array is aligned only to a real part's size."""
    part = dtypes.itemsize(dtype) // 2
    return [run._replace(offset=run.offset + k * part) for run in runs for k in range(2)]


def _element(words: list[Value], use: Use) -> Value:
    value = from_words(words, use.access)
    if use.access.dtype in dtypes.NARROW and use.access.type == "float32":
        value.half = use.access.dtype
    return value

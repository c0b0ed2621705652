"""Computes the addresses of a kernel's packs within the block that the kernel is called on."""

import itertools
from collections.abc import Sequence

from llvmlite import ir

from opgen.language import dtypes
from opgen.runtime.cpu import frame
from opgen.runtime.cpu.emit.memory import Cells, first_lanes, full_or_partial, iota
from opgen.runtime.cpu.emit.tiles import mover
from opgen.runtime.lower.elements import to_pointer
from opgen.runtime.lower.value import I1, I8, I32, I64, Emitter, Value, from_parts, least, parts

# A position holds a line, an element of that line, and the number of elements left in the line.
Position = Sequence[ir.Value]
# A loop prefetches this far ahead. A row-wise kernel looks further, to reach into the next row.
_PREFETCH_BYTES, _ROW_PREFETCH_BYTES = 2048, 4096
# These are LLVM's codes for the cache that a prefetch fills. A stream is fetched to L2, because a
# fetch from memory to L1 holds one of the few buffers that the loads themselves need.
_FIRST_LEVEL, _SECOND_LEVEL = I32(3), I32(2)
# A loop has stores to about this many bytes in flight.
_STORED_BYTES = 768


class Block:
    def __init__(self, emitter: Emitter, variant: frame.CpuVariant, address: ir.Value) -> None:
        self.emitter, self.builder, self.variant = emitter, emitter.builder, variant
        self.accesses, self.lanes = variant.accesses, I64(emitter.lanes)
        self.overlaps = variant.tail == "overlapping"
        base = to_pointer(emitter, address, I64)

        def read(start: int, count: int) -> list[ir.Value]:
            offsets = map(I64, range(start, start + count))
            return [self.builder.load(self.builder.gep(base, [offset])) for offset in offsets]

        self.lines, self.length = read(frame.LINES, frame.HEADER)
        used = [number for number, access in enumerate(self.accesses) if access.mode != "none"]
        self.words = {
            number: read(frame.HEADER + place * frame.WORDS, frame.WORDS)
            for place, number in enumerate(used)
        }
        self.tiles = {n: self._tile(n) for n in used if self.accesses[n].mode == "across"}
        self.is_reversed = self._stores_hide_loads(used)

    def _stores_hide_loads(self, used: list[int]) -> ir.Value:
        """Emits a test that an output starts just after an input, by their places in a page.

        A CPU makes a load wait for any earlier store to the same place in a page, so each pack
        would wait for the last one's result. Arrays that are allocated in a row often lie so.
        """
        builder, found = self.builder, I1(0)
        if not self.variant.may_reverse:
            return found
        unit = [n for n in used if self.accesses[n].mode == "unit"]
        for out, source in itertools.product(unit, unit):
            is_pair = self.accesses[out].is_written and not self.accesses[source].is_written
            if is_pair and self._size(out) == self._size(source):
                gap = builder.sub(*(self.words[n][frame.ADDRESS] for n in (out, source)))
                gap = builder.and_(builder.sub(gap, I64(1)), I64(frame.PAGE_BYTES - 1))
                found = builder.or_(found, builder.icmp_unsigned("<", gap, I64(_STORED_BYTES)))
        return found

    def _size(self, number: int) -> int:
        return dtypes.itemsize(self.accesses[number].dtype)

    def _tile(self, number: int) -> ir.Value:
        pack = self.emitter.widen(ir.IntType(8 * self._size(number)))
        return self.builder.ptrtoint(self.builder.alloca(pack, self.lines), I64)

    def turns(self) -> tuple[ir.Value, ir.Value]:
        """Returns how many turns the outer loop and the inner loop make."""
        rounded_up = self.builder.add(self.length, I64(self.emitter.lanes - 1))
        packs = self.builder.udiv(rounded_up, self.lanes)
        return (packs, self.lines) if self.variant.goes_down else (self.lines, packs)

    def position(self, outer: ir.Value, inner: ir.Value) -> Position:
        builder = self.builder
        line, pack = (inner, outer) if self.variant.goes_down else (outer, inner)
        first = builder.select(self.is_reversed, builder.sub(self.turns()[1], I64(1)), I64(0))
        step = builder.select(self.is_reversed, I64(-self.emitter.lanes), self.lanes)
        element = builder.add(builder.mul(first, self.lanes), builder.mul(pack, step))
        left = self.lanes if self.variant.tail == "full" else builder.sub(self.length, element)
        if self.overlaps:
            element = least(builder, element, builder.sub(self.length, self.lanes))
        return line, element, left

    def _count(self, at: Position) -> ir.Value:
        """Returns how many lanes of a pack are in memory. It may be more than the pack has."""
        return self.lanes if self.overlaps else at[2]

    def _first(self, count: ir.Value) -> ir.Value:
        return first_lanes(self.builder, least(self.builder, count, self.lanes), self.emitter)

    def is_inside(self, at: Position) -> ir.Value:
        return self._first(self._count(at))

    def pad(self, term: Value, identity: Value, at: Position) -> Value:
        """Returns `term` with `identity` in the lanes that pass the line's end or that overlap."""

        def pad(part: Value, filler: Value) -> Value:
            def partial() -> ir.Value:
                if not self.overlaps:
                    return self.builder.select(self._first(at[2]), part.llvm, filler.llvm)
                is_repeated = self._first(self.builder.sub(self.lanes, at[2]))
                return self.builder.select(is_repeated, filler.llvm, part.llvm)

            return part.like(full_or_partial(self.emitter, at[2], lambda: part.llvm, partial))

        return from_parts(list(map(pad, parts(term), parts(identity))))

    def word(self, number: int, field: int) -> ir.Value:
        """Returns one of an operand's words in the frame, copied to every lane."""
        return self.emitter.splat(self.words[number][field])

    def _stride(self, number: int) -> ir.Value:
        known = {"unit": I64(self._size(number)), "broadcast": I64(0)}
        return known.get(self.accesses[number].mode, self.words[number][frame.STRIDE])

    def _address(self, number: int, at: Position) -> ir.Value:
        words, builder = self.words[number], self.builder
        line = builder.add(words[frame.ADDRESS], builder.mul(at[0], words[frame.LINE_STRIDE]))
        return builder.add(line, builder.mul(at[1], self._stride(number)))

    def addresses(self, number: int, at: Position) -> ir.Value:
        steps = self.builder.mul(self.emitter.splat(self._stride(number)), iota(self.emitter.lanes))
        return self.builder.add(self.emitter.splat(self._address(number, at)), steps)

    def cells(self, number: int, at: Position, emitter: Emitter, plane: int = 0) -> Cells:
        """Returns a pack's cells. `emitter` has the kernel's lanes, or one for a line's total."""
        access, builder, size = self.accesses[number], self.builder, self._size(number)
        if access.mode == "across":
            address = builder.add(self.tiles[number], builder.mul(at[0], I64(size * emitter.lanes)))
            return Cells(emitter, access.dtype, "unit", address, I64(size), self.lanes)
        address = self._address(number, at)
        if plane:
            address = builder.add(address, self.words[number][frame.STEP])
        stride = self._stride(number)
        return Cells(emitter, access.dtype, access.mode, address, stride, self._count(at))

    def prefetch(self, number: int, at: Position) -> None:
        """Prefetches an operand, as the hardware falls behind a loop that stores or goes down."""
        builder, size = self.builder, self._size(number) * self.emitter.lanes
        if self.accesses[number].mode == "across":
            # Each line fetches its share of the next tile, as if that tile had no gaps.
            following = self._address(number, (I64(0), builder.add(at[1], self.lanes)))
            start = builder.add(following, builder.mul(at[0], I64(size)))
        elif self.variant.goes_down:
            start = self._address(number, (builder.add(at[0], self.lines), at[1]))
        else:
            ahead = _ROW_PREFETCH_BYTES if self.variant.is_fused else _PREFETCH_BYTES
            start = builder.add(self._address(number, at), I64(ahead))
        level = _FIRST_LEVEL if self.accesses[number].mode == "across" else _SECOND_LEVEL
        for offset in range(0, size, 64):
            pointer = to_pointer(self.emitter, builder.add(start, I64(offset)), I8)
            self.emitter.call("llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), level, I32(1))

    def transpose(self, number: int, at: Position, inward: bool) -> None:
        """Fills an operand's tile at the block's first line, or writes it out at the last line."""
        builder = self.builder
        due = I64(0) if inward else builder.sub(self.lines, I64(1))
        with builder.if_then(builder.icmp_unsigned("==", at[0], due), likely=False):
            move = mover(self.emitter, self._size(number), self.variant.depth, inward)
            top, stride = self._address(number, (I64(0), *at[1:])), self._stride(number)
            builder.call(move, [self.tiles[number], top, stride, self.lines, self._count(at)])

    def is_no_input(self, number: int) -> ir.Value:
        """Emits a test that an output's address differs from every other contiguous operand's."""
        condition, own = I1(1), self.words[number][frame.ADDRESS]
        for other, words in self.words.items():
            if other != number and self.accesses[other].mode == "unit":
                differs = self.builder.icmp_unsigned("!=", own, words[frame.ADDRESS])
                condition = self.builder.and_(condition, differs)
        return condition

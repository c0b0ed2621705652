"""Reaches a transposed operand a few rows at a time, with vector accesses and shuffles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from llvmlite import ir

from opgen.runtime import dtypes
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.memory import Cells, shuffle
from opgen.runtime.jit.loop import to_pointer
from opgen.runtime.jit.value import I64

# x86 shuffles are cheapest within this many bytes.
_CHUNK_BYTES = 16


@dataclass(frozen=True)
class Tile(Cells):
    """A pack whose lanes are far apart, and each next to the same lane of the following row.

    The loop must go down the rows in order. Packs wait in a ring on the stack, by row.
    """

    row: ir.Value
    rows: ir.Value
    most_depth: int

    @property
    def _size(self) -> int:
        return dtypes.itemsize(self.dtype)

    @property
    def _depth(self) -> int:
        return min(self.most_depth, _CHUNK_BYTES // self._size, self.emitter.lanes)

    @property
    def _group(self) -> int:
        """The lanes that are transposed together: a register of each row."""
        return min(self.emitter.lanes, host().vector_bytes // self._size)

    @cached_property
    def _ring(self) -> ir.Value:
        return self.emitter.slot(ir.ArrayType(self.vector, self._depth))

    def _elements(self, count: int) -> ir.Type:
        return ir.VectorType(ir.IntType(8 * self._size), count)

    def _in_ring(self, row: ir.Value, lane: ir.Value, pointee: ir.Type) -> ir.Value:
        builder = self.builder
        pack = builder.gep(self._ring, [I64(0), builder.and_(row, I64(self._depth - 1))])
        first = builder.bitcast(pack, ir.IntType(8 * self._size).as_pointer())
        return builder.bitcast(builder.gep(first, [lane]), pointee.as_pointer())

    def _in_memory(self, row: ir.Value, lane: ir.Value, pointee: ir.Type) -> ir.Value:
        builder = self.builder
        down = builder.mul(builder.sub(row, self.row), I64(self._size))
        offset = builder.add(down, builder.mul(lane, self.stride))
        return to_pointer(self.emitter, builder.add(self.address, offset), pointee)

    def _load(self) -> ir.Value:
        builder = self.builder
        phase = builder.and_(self.row, I64(self._depth - 1))
        with builder.if_then(builder.icmp_unsigned("==", phase, I64(0))):
            self._move(self.row, inward=True)
        return builder.load(self._in_ring(self.row, I64(0), self.vector))

    def _store(self, mixed: ir.Value, streams: ir.Value | None) -> None:
        builder = self.builder
        builder.store(mixed, self._in_ring(self.row, I64(0), self.vector))
        following = builder.add(self.row, I64(1))
        ends_tile = builder.icmp_unsigned(
            "==", builder.and_(following, I64(self._depth - 1)), I64(0)
        )
        with builder.if_then(
            builder.or_(ends_tile, builder.icmp_unsigned("==", following, self.rows))
        ):
            self._move(builder.and_(self.row, I64(-self._depth)), inward=False)

    def _least(self, first: ir.Value, second: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.icmp_signed("<", first, second), first, second)

    def _move(self, first: ir.Value, inward: bool) -> None:
        """Fills or empties the ring. The last rows overlap those before, to make a whole tile."""
        builder, lanes = self.builder, self._least(self.count, I64(self.emitter.lanes))
        start = self._least(first, builder.sub(self.rows, I64(self._depth)))
        is_deep = builder.icmp_signed(">=", start, I64(0))
        done = builder.select(is_deep, builder.and_(lanes, I64(-self._group)), I64(0))
        with self._counting(I64(0), builder.udiv(done, I64(self._group))) as group:
            self._move_group(start, builder.mul(group, I64(self._group)), inward)
        with builder.if_then(builder.icmp_signed("<", done, I64(self.emitter.lanes)), likely=False):
            end = self._least(builder.add(first, I64(self._depth)), self.rows)
            element = ir.IntType(8 * self._size)
            with self._counting(first, end) as row:
                with self._counting(done, lanes) as lane:
                    ends = self._in_memory(row, lane, element), self._in_ring(row, lane, element)
                    source, target = ends if inward else ends[::-1]
                    builder.store(builder.load(source, align=1), target, align=1)
                if inward:
                    with self._counting(lanes, I64(self.emitter.lanes)) as lane:
                        builder.store(element(0), self._in_ring(row, lane, element))

    @contextmanager
    def _counting(self, start: ir.Value, end: ir.Value) -> Iterator[ir.Value]:
        builder = self.builder
        with (
            builder.if_then(builder.icmp_signed("<", start, end)),
            self.emitter.repeat(builder.sub(end, start)) as index,
        ):
            yield builder.add(start, index)

    def _move_group(self, row: ir.Value, lane: ir.Value, inward: bool) -> None:
        builder, depth, group = self.builder, self._depth, self._group
        # Vector k has the chunks of lanes k, k + depth and so on.
        chunks = [
            [
                self._in_memory(row, builder.add(lane, I64(number)), self._elements(depth))
                for number in range(k, group, depth)
            ]
            for k in range(depth)
        ]
        packs = [
            self._in_ring(builder.add(row, I64(k)), lane, self._elements(group))
            for k in range(depth)
        ]
        if inward:
            vectors = [
                self._join([builder.load(chunk, align=1) for chunk in own]) for own in chunks
            ]
            for vector, pack in zip(self._transpose(vectors), packs, strict=True):
                builder.store(vector, pack, align=1)
            return
        vectors = self._transpose([builder.load(pack, align=1) for pack in packs])
        for vector, own in zip(vectors, chunks, strict=True):
            for start, chunk in zip(range(0, group, depth), own, strict=True):
                builder.store(shuffle(builder, range(start, start + depth), vector), chunk, align=1)

    def _join(self, vectors: list[ir.Value]) -> ir.Value:
        while len(vectors) > 1:
            both = range(2 * vectors[0].type.count)
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [shuffle(self.builder, both, *pair) for pair in pairs]
        return vectors[0]

    def _transpose(self, vectors: list[ir.Value]) -> list[ir.Value]:
        """Transposes each square of `depth` lanes, by interleaving halves until none is left."""
        depth, group, half = self._depth, self._group, self._depth // 2
        lower = [
            start + k + side
            for start in range(0, group, depth)
            for k in range(half)
            for side in (0, group)
        ]
        upper = [lane + half for lane in lower]
        for _ in range(half.bit_length()):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [
                shuffle(self.builder, order, *pair) for pair in pairs for order in (lower, upper)
            ]
        return vectors

"""Moves packs of words between SIMD registers and memory, at any stride and any alignment."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from llvmlite import ir

from opgen.runtime.cpu.host import host
from opgen.runtime.lower.access import Mode
from opgen.runtime.lower.casts import word_type
from opgen.runtime.lower.elements import to_pointer, words_per_element
from opgen.runtime.lower.value import I32, I64, Emitter, Value, element_type

# A store that bypasses the caches needs this alignment, which malloc provides.
_STREAM_ALIGNMENT = 16


def shuffle(builder: ir.IRBuilder, lanes: Sequence[int], *vectors: ir.Value) -> ir.Value:
    """Returns the listed lanes of one vector, or of two vectors laid end to end."""
    mask = ir.VectorType(I32, len(lanes))([I32(lane) for lane in lanes])
    return builder.shuffle_vector(vectors[0], vectors[-1], mask)


def iota(lanes: int, element: ir.Type = I64) -> ir.Value:
    return ir.VectorType(element, lanes)([element(lane) for lane in range(lanes)])


def first_lanes(builder: ir.IRBuilder, count: ir.Value, emitter: Emitter) -> ir.Value:
    """Returns a mask of the first `count` lanes."""
    limit = emitter.splat(builder.trunc(count, I32))
    return builder.icmp_signed("<", iota(emitter.lanes, I32), limit)


def store_past_caches(
    builder: ir.IRBuilder,
    value: ir.Value,
    pointer: ir.Value,
    is_aligned: ir.Value,
    alignment: int,
    otherwise: Callable[[], object] | None = None,
) -> None:
    """Stores a vector past the caches if `is_aligned` holds, or else as usual or by `otherwise`."""
    with builder.if_else(is_aligned, likely=True) as (aligned, unaligned):
        with aligned:
            stored = builder.store(value, pointer, align=alignment)
            stored.set_metadata("nontemporal", builder.module.add_metadata([I32(1)]))
        with unaligned:
            (otherwise or functools.partial(builder.store, value, pointer, align=1))()
            # Without this barrier, LLVM merges the two stores into an ordinary one.
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)


def full_or_partial(
    emitter: Emitter,
    count: ir.Value,
    full: Callable[[], ir.Value | None],
    partial: Callable[[], ir.Value | None],
) -> ir.Value | None:
    """Branches on whether a pack is full. The formula between two such branches is emitted once."""
    builder, results = emitter.builder, []
    is_full = builder.icmp_signed(">=", count, I64(emitter.lanes))
    with builder.if_else(is_full, likely=True) as branches:
        for branch, emit in zip(branches, (full, partial), strict=True):
            with branch:
                results.append((emit(), builder.block))
    if results[0][0] is None:
        return None
    merged = builder.phi(results[0][0].type)
    for result in results:
        merged.add_incoming(*result)
    return merged


@dataclass(frozen=True)
class Cells:
    """The elements of one pack in memory. Only the first `count` exist, and `count` is not 0."""

    emitter: Emitter
    dtype: str
    mode: Mode
    address: ir.Value
    stride: ir.Value
    count: ir.Value

    @property
    def builder(self) -> ir.IRBuilder:
        return self.emitter.builder

    @property
    def word(self) -> ir.Type:
        return element_type(word_type(self.dtype))

    @property
    def parts(self) -> int:
        return words_per_element(self.dtype)

    @property
    def vector(self) -> ir.Type:
        """Returns the pack's type in memory, where the parts of complex numbers alternate."""
        return ir.VectorType(self.word, self.emitter.lanes * self.parts)

    def read(self, is_constant: bool = False) -> list[Value]:
        """Loads the pack, with zeros past its end. `is_constant` lets LLVM hoist a broadcast."""
        if self.mode == "broadcast":
            scalars = [self.builder.load(self._cell(I64(0), k), align=1) for k in range(self.parts)]
            for scalar in scalars if is_constant else ():
                scalar.set_metadata("invariant.load", self.builder.module.add_metadata([]))
            words = list(map(self.emitter.splat, scalars))
        else:
            mixed = full_or_partial(self.emitter, self.count, self._read_full, self._read_partial)
            part_lanes = [range(k, self.vector.count, self.parts) for k in range(self.parts)]
            words = [shuffle(self.builder, lanes, mixed) for lanes in part_lanes]
        return [Value(self.emitter, word_type(self.dtype), word) for word in words]

    def write(self, words: list[Value], streams: ir.Value | None = None) -> None:
        """Stores the pack. The store bypasses the caches if the condition `streams` holds."""
        if self.mode == "broadcast":
            for k, word in enumerate(words):
                first = self.builder.extract_element(word.llvm, I32(0))
                self.builder.store(first, self._cell(I64(0), k), align=1)
            return
        lanes = self.emitter.lanes
        order = [lane + k * lanes for lane in range(lanes) for k in range(self.parts)]
        mixed = shuffle(self.builder, order, *(word.llvm for word in words))
        full_or_partial(
            self.emitter,
            self.count,
            lambda: self._write_full(mixed, streams),
            lambda: self._write_partial(mixed),
        )

    def _cell(self, lane: ir.Value, part: int) -> ir.Value:
        address = self.builder.add(self.address, self.builder.mul(lane, self.stride))
        return self.builder.gep(to_pointer(self.emitter, address, self.word), [I64(part)])

    def _cells(self) -> list[ir.Value]:
        lanes = range(self.emitter.lanes)
        return [self._cell(I64(lane), k) for lane in lanes for k in range(self.parts)]

    @property
    def _whole(self) -> ir.Value:
        return to_pointer(self.emitter, self.address, self.vector)

    def _read_full(self) -> ir.Value:
        if self.mode == "unit":
            return self.builder.load(self._whole, align=1)
        mixed = self.vector(ir.Undefined)
        for position, cell in enumerate(self._cells()):
            word = self.builder.load(cell, align=1)
            mixed = self.builder.insert_element(mixed, word, I32(position))
        return mixed

    def _write_full(self, mixed: ir.Value, streams: ir.Value | None) -> None:
        builder = self.builder
        if self.mode != "unit":
            for position, cell in enumerate(self._cells()):
                builder.store(builder.extract_element(mixed, I32(position)), cell, align=1)
        elif streams is not None and self.vector.count * self.word.width >= 8 * _STREAM_ALIGNMENT:
            self._stream(mixed, streams)
        else:
            builder.store(mixed, self._whole, align=1)

    def _stream(self, mixed: ir.Value, streams: ir.Value) -> None:
        """Stores past the caches: whole registers if the address allows, or else 16-byte pieces."""
        builder = self.builder

        def store(alignment: int, otherwise: Callable[[], object] | None = None) -> None:
            offset = builder.and_(self.address, I64(alignment - 1))
            is_aligned = builder.and_(streams, builder.icmp_unsigned("==", offset, I64(0)))
            store_past_caches(builder, mixed, self._whole, is_aligned, alignment, otherwise)

        whole = min(host().vector_bytes, self.vector.count * self.word.width // 8)
        store(whole, (lambda: store(_STREAM_ALIGNMENT)) if whole > _STREAM_ALIGNMENT else None)

    def _masked(self, action: str) -> tuple[str, ir.Value]:
        wide = replace(self.emitter, lanes=self.vector.count)
        mask = first_lanes(self.builder, self.builder.mul(self.count, I64(self.parts)), wide)
        return f"llvm.masked.{action}.v{self.vector.count}i{self.word.width}.p0", mask

    def _read_partial(self) -> ir.Value:
        if self.mode != "unit":
            buffer = self.emitter.slot(self.vector)
            self.builder.store(self.vector(None), buffer)
            self._copy(buffer, inward=True)
            return self.builder.load(buffer)
        # On a CPU with no masked load, LLVM would expand one to a branch per lane.
        if host().has("avx2" if self.word.width >= 32 else "avx512bw"):
            name, mask = self._masked("load")
            zeros = self.vector(None)
            return self.emitter.call(name, self.vector, self._whole, I32(1), mask, zeros)
        builder, mixed = self.builder, ir.VectorType(self.word, self.parts)(None)
        for lanes in self._halves[::-1]:
            is_there, pointer = self._piece(lanes)
            both, before = range(2 * mixed.type.count), builder.block
            without = shuffle(builder, both, mixed, mixed.type(None))
            with builder.if_then(is_there):
                joined = shuffle(builder, both, builder.load(pointer, align=1), mixed)
                inside = builder.block
            mixed = builder.phi(joined.type)
            mixed.add_incoming(without, before)
            mixed.add_incoming(joined, inside)
        return mixed

    def _write_partial(self, mixed: ir.Value) -> None:
        builder = self.builder
        if self.mode == "unit" and host().has("avx512bw"):
            # AVX2 has masked stores too, but they take AMD's cores longer than the pieces do.
            name, mask = self._masked("store")
            self.emitter.call(name, ir.VoidType(), mixed, self._whole, I32(1), mask)
            return
        buffer = self.emitter.slot(self.vector)
        builder.store(mixed, buffer)
        if self.mode != "unit":
            self._copy(buffer, inward=False)
            return
        stacked = replace(self, address=builder.ptrtoint(buffer, I64))
        for lanes in self._halves:
            # A piece that the pack lacks is stored back into the buffer, which avoids a branch.
            (is_there, source), (_, target) = stacked._piece(lanes), self._piece(lanes)
            piece = builder.load(source, align=1)
            builder.store(piece, builder.select(is_there, target, source), align=1)

    @property
    def _halves(self) -> list[int]:
        """Returns the sizes of the pieces that a partial pack may consist of, in memory order."""
        return [self.emitter.lanes >> k for k in range(1, self.emitter.lanes.bit_length())]

    def _piece(self, lanes: int) -> tuple[ir.Value, ir.Value]:
        """Returns whether the pack has a piece of `lanes` elements, and a pointer to that piece."""
        builder = self.builder
        is_there = builder.icmp_unsigned("!=", builder.and_(self.count, I64(lanes)), I64(0))
        first = self._cell(builder.and_(self.count, I64(-2 * lanes)), 0)
        piece = ir.VectorType(self.word, lanes * self.parts)
        return is_there, builder.bitcast(first, piece.as_pointer())

    def _copy(self, buffer: ir.Value, inward: bool) -> None:
        words = self.builder.bitcast(buffer, self.word.as_pointer())
        with self.emitter.repeat(self.count) as lane:
            for k in range(self.parts):
                position = self.builder.add(self.builder.mul(lane, I64(self.parts)), I64(k))
                ends = self._cell(lane, k), self.builder.gep(words, [position])
                source, target = ends if inward else ends[::-1]
                self.builder.store(self.builder.load(source, align=1), target, align=1)

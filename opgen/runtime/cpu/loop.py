"""The instructions behind a CPU kernel's intrinsics. A position is (row, element, lanes left)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir

from opgen.runtime import dtypes
from opgen.runtime.cpu import frame
from opgen.runtime.cpu.frame import Variant
from opgen.runtime.cpu.host import host
from opgen.runtime.cpu.memory import Cells, first_lanes, full_or_partial, iota, least, shuffle
from opgen.runtime.cpu.recall import Recall
from opgen.runtime.cpu.tiles import mover
from opgen.runtime.jit.accumulators import Accumulator, State, Variable
from opgen.runtime.jit.casts import decode, encode
from opgen.runtime.jit.loop import Loop, Pack, Position, Row, from_words
from opgen.runtime.jit.value import (
    I1,
    I64,
    Emitter,
    Target,
    Value,
    as_value,
    from_parts,
    intrinsic,
    parts,
)
from opgen.runtime.jit.variant import Access

_VARYING = ("unit", "strided", "across", "index")


class CpuLoop(Loop):
    variant: Variant

    @staticmethod
    def form(variant: Variant) -> tuple[Target, int, int]:
        return Target(has_half=host().has_half), variant.lanes, 1

    @staticmethod
    def sizes(variant: Variant) -> tuple[int, int]:
        return 1, 3

    def begin(self, words: Sequence[ir.Value]) -> None:
        base = self.pointer(words[0], I64)

        def read(start: int, count: int) -> list[ir.Value]:
            return [
                self.builder.load(self.builder.gep(base, [I64(start + k)])) for k in range(count)
            ]

        self.overlaps = self.variant.tail == "overlapping"
        self.header = read(0, frame.HEADER)
        used = [number for number, access in enumerate(self.accesses) if access.mode != "none"]
        self.words = {
            number: read(frame.HEADER + place * frame.WORDS, frame.WORDS)
            for place, number in enumerate(used)
        }
        # What accumulates while the inner loop runs does so in registers, a lane apiece.
        self.running = {
            number: Variable(self.accumulator(access).start(self.emitter))
            for number, access in enumerate(self.accesses)
            if access.is_held or number in self.variant.running
        }
        self.held = {
            number: Variable([self.zero(access)])
            for number, access in enumerate(self.accesses)
            if access.is_held
        }
        self.recall = Recall(self.builder, self.packs())
        self.tiles = {
            number: self._tile(access)
            for number, access in enumerate(self.accesses)
            if access.mode == "across"
        }
        # A tile that one pass has filled serves the passes that follow.
        self.unfilled = {number for number in self.tiles if not self.accesses[number].is_written}

    def _tile(self, access: Access) -> ir.Value:
        pack = ir.VectorType(ir.IntType(8 * dtypes.itemsize(access.dtype)), self.emitter.lanes)
        return self.builder.ptrtoint(self.builder.alloca(pack, self.header[frame.ROWS]), I64)

    def _counts(self) -> tuple[ir.Value, ir.Value]:
        """The turns of the outer loop and of the inner one."""
        rounded_up = self.builder.add(self.header[frame.LENGTH], I64(self.emitter.lanes - 1))
        rows, packs = (
            self.header[frame.ROWS],
            self.builder.udiv(rounded_up, I64(self.emitter.lanes)),
        )
        return (packs, rows) if self.variant.goes_down else (rows, packs)

    def rows(self) -> ir.Value:
        return self._counts()[0]

    def packs(self) -> ir.Value:
        return self._counts()[1]

    def row_results(self) -> ir.Value:
        return I64(1) if self.variant.is_fused else self.packs()

    def position(self, *counters: ir.Value) -> Position:
        row, pack = counters[::-1] if self.variant.goes_down else counters
        self.recall.turn = counters[-1]
        builder, lanes, length = self.builder, I64(self.emitter.lanes), self.header[frame.LENGTH]
        element = builder.mul(pack, lanes)
        left = lanes if self.variant.tail == "full" else builder.sub(length, element)
        if self.overlaps:
            element = least(builder, element, builder.sub(length, lanes))
        return row, element, left

    def load(self, number: int, at: Position) -> Pack:
        access = self.accesses[number]
        if access.is_held:
            return self.held[number].get()
        if access.mode == "none" or access.combine:
            return [self.zero(access)]
        if access.mode == "immediate":
            return [
                Value(
                    self.emitter, access.type, self.emitter.splat(self.words[number][frame.ADDRESS])
                )
            ]
        if access.mode == "index":
            return [Value(self.emitter, access.type, self._addresses(number, at))]
        if access.mode == "row":
            step, extent = (
                self.emitter.splat(self.words[number][k]) for k in (frame.STEP, frame.EXTENT)
            )
            # Lanes past the end of the block have no row to read.
            length = self.builder.select(self._live(self._count(at)), extent, extent.type(None))
            fields = (self._addresses(number, at), step, length)
            return [Row(access, *(Value(self.emitter, "int64", field) for field in fields))]
        if number in self.unfilled:
            self.unfilled.remove(number)
            self._transpose(number, at, inward=True)
        cells = self._cells(number, at)
        if self.variant.prefetches and access.mode == "unit":
            cells.prefetch()
        return [from_words(cells.read(is_constant=True), access)]

    def evaluate(
        self,
        formula: Callable[..., Sequence[Any]],
        values: Sequence[Value],
        numbers: Sequence[int | None],
    ) -> Sequence[Any]:
        loaded = [number for number in numbers if number is not None]
        if not self.variant.recalls or loaded != numbers:
            return formula(*values)
        modes = [self.accesses[number].mode for number in loaded]
        inputs = [
            self.recall.known(value, number, mode in _VARYING, is_costly=mode == "strided")
            for value, number, mode in zip(values, loaded, modes, strict=True)
        ]
        return self.recall.run(formula, inputs)

    def store(self, number: int, at: Position, pack: Pack) -> None:
        access, (value,) = self.accesses[number], pack
        if access.combine is None:
            self._write(number, at, value)
            return
        accumulator = self.accumulator(access)
        term, identity = accumulator.term(value), accumulator.identity(self.emitter)
        if number not in self.running:
            planes = self._planes(number, at, accumulator, self.emitter)
            term = self._pad(term, identity, at) if self.overlaps else term
            _write_state(planes, accumulator.add(_read_state(planes), term))
            return
        is_harmless = self.overlaps and access.combine in ("max", "min")
        if not (self.variant.goes_down or is_harmless):
            term = self._pad(term, identity, at)
        self.running[number].set(accumulator.add(self.running[number].get(), term))

    def finish(self, number: int, *counters: ir.Value) -> None:
        if number not in self.running:
            return
        access = self.accesses[number]
        accumulator = self.accumulator(access)
        state = self.running[number].get()
        state = state if self.variant.goes_down else _across_lanes(accumulator, state)
        self.running[number].set(accumulator.start(self.emitter))
        emitter, at = state[0].emitter, self.position(counters[0], I64(0))
        if access.is_held:
            total = as_value(emitter, accumulator.result(state), access.type)
            self.held[number].set(
                [_pick(total, [k % emitter.lanes for k in range(self.emitter.lanes)])]
            )
        elif number in self.variant.complete:
            self._write(number, at, accumulator.result(state))
        else:
            if self.overlaps and self.variant.goes_down:
                state = [self._pad(value, accumulator.identity(emitter), at) for value in state]
            planes = self._planes(number, at, accumulator, emitter)
            _write_state(planes, accumulator.merge(_read_state(planes), state))

    def _write(self, number: int, at: Position, value: Value) -> None:
        access = self.accesses[number]
        words = encode(value, access.dtype)
        if access.swapped:
            words = [intrinsic("bswap", word) for word in words]
        cells = replace(self._cells(number, at), emitter=value.emitter)
        cells.write(words, self._streams(number) if self.variant.streams else None)
        if access.mode == "across":
            self._transpose(number, at, inward=False)

    def _streams(self, number: int) -> ir.Value:
        """Whether an output bypasses the caches: not if it is an input, whose lines are in them."""
        condition, own = I1(1), self.words[number][frame.ADDRESS]
        for other, words in self.words.items():
            if other != number and self.accesses[other].mode == "unit":
                differs = self.builder.icmp_unsigned("!=", own, words[frame.ADDRESS])
                condition = self.builder.and_(condition, differs)
        return condition

    def _stride(self, number: int) -> ir.Value:
        access = self.accesses[number]
        if access.mode in ("unit", "broadcast"):
            return I64(dtypes.itemsize(access.dtype) if access.mode == "unit" else 0)
        return self.words[number][frame.STRIDE]

    def _address(self, number: int, at: Position) -> ir.Value:
        words, builder = self.words[number], self.builder
        row = builder.add(words[frame.ADDRESS], builder.mul(at[0], words[frame.ROW_STRIDE]))
        return builder.add(row, builder.mul(at[1], self._stride(number)))

    def _addresses(self, number: int, at: Position) -> ir.Value:
        steps = self.builder.mul(self.emitter.splat(self._stride(number)), iota(self.emitter.lanes))
        return self.builder.add(self.emitter.splat(self._address(number, at)), steps)

    def _count(self, at: Position) -> ir.Value:
        """The lanes of a pack that are in the block, or any greater number if all are."""
        return I64(self.emitter.lanes) if self.overlaps else at[2]

    def _cells(self, number: int, at: Position) -> Cells:
        access, stride = self.accesses[number], self._stride(number)
        if access.mode != "across":
            address = self._address(number, at)
            return Cells(self.emitter, access.dtype, access.mode, address, stride, self._count(at))
        size, lanes = dtypes.itemsize(access.dtype), self.emitter.lanes
        address = self.builder.add(self.tiles[number], self.builder.mul(at[0], I64(size * lanes)))
        return Cells(self.emitter, access.dtype, "unit", address, I64(size), I64(lanes))

    def _transpose(self, number: int, at: Position, inward: bool) -> None:
        """Fills an operand's tile at the block's first row, or empties it at the last."""
        builder, rows = self.builder, self.header[frame.ROWS]
        size = dtypes.itemsize(self.accesses[number].dtype)
        is_due = builder.icmp_unsigned("==", at[0], I64(0) if inward else builder.sub(rows, I64(1)))
        with builder.if_then(is_due, likely=False):
            top = self._address(number, (I64(0), *at[1:]))
            function = mover(self.emitter, size, self.variant.depth, inward)
            builder.call(
                function, [self.tiles[number], top, self._stride(number), rows, self._count(at)]
            )

    def _planes(
        self, number: int, at: Position, accumulator: Accumulator, emitter: Emitter
    ) -> list[Cells]:
        first = replace(self._cells(number, at), emitter=emitter)
        second = self.builder.add(first.address, self.words[number][frame.STEP])
        return [first, replace(first, address=second)][: accumulator.planes]

    def _live(self, count: ir.Value) -> ir.Value:
        count = least(self.builder, count, I64(self.emitter.lanes))
        return first_lanes(self.builder, count, self.emitter)

    def _pad(self, term: Value, identity: Value, at: Position) -> Value:
        """`term`, with `identity` in the lanes past the row's end, or in those that overlap."""

        def pad(part: Value, filler: Value) -> Value:
            def partial() -> ir.Value:
                if not self.overlaps:
                    return self.builder.select(self._live(at[2]), part.llvm, filler.llvm)
                repeated = self._live(self.builder.sub(I64(self.emitter.lanes), at[2]))
                return self.builder.select(repeated, filler.llvm, part.llvm)

            return part.like(full_or_partial(self.emitter, at[2], lambda: part.llvm, partial))

        return from_parts(list(map(pad, parts(term), parts(identity))))


def _read_state(planes: list[Cells]) -> State:
    return [decode(cells.read(), cells.dtype) for cells in planes]


def _write_state(planes: list[Cells], state: State) -> None:
    for cells, value in zip(planes, state, strict=True):
        cells.write(encode(value, cells.dtype))


def _pick(value: Value, lanes: list[int]) -> Value:
    emitter = replace(value.emitter, lanes=len(lanes))
    return from_parts(
        [
            Value(emitter, part.type, shuffle(part.builder, lanes, part.llvm))
            for part in parts(value)
        ]
    )


def _across_lanes(accumulator: Accumulator, state: State) -> State:
    """Folds each vector's upper half into its lower half, until one lane is left."""
    while (half := state[0].emitter.lanes // 2) >= 1:
        lower = [_pick(value, list(range(half))) for value in state]
        upper = [_pick(value, list(range(half, 2 * half))) for value in state]
        state = accumulator.merge(lower, upper)
    return state

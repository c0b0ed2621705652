"""Emits the instructions for a CPU kernel's intrinsics, such as `load`, `store` and `finish`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from llvmlite import ir

from opgen.language import dtypes
from opgen.runtime.cpu import frame
from opgen.runtime.cpu.emit.block import Block, Position
from opgen.runtime.cpu.emit.memory import shuffle
from opgen.runtime.cpu.emit.recall import Recall
from opgen.runtime.cpu.frame import CpuVariant
from opgen.runtime.lower.access import Access, accumulator_of
from opgen.runtime.lower.accumulators import Accumulator, State, Variable
from opgen.runtime.lower.casts import decode, encode, from_bfloat16_unordered
from opgen.runtime.lower.elements import Gatherable, from_words
from opgen.runtime.lower.value import I64, Emitter, Value, as_value, from_parts, intrinsic, parts

_VARYING = ("unit", "strided", "across", "index")


class Loop:
    """Holds the state of a kernel while it is emitted. Operands are identified by number."""

    def __init__(self, emitter: Emitter, variant: CpuVariant, address: ir.Value) -> None:
        self.emitter, self.builder, self.variant = emitter, emitter.builder, variant
        self.accesses, self.block = variant.accesses, Block(emitter, variant, address)
        # These operands accumulate in registers while the inner loop runs, each lane separately.
        self.running = {
            number: Variable(_accumulator(access).start(self.emitter))
            for number, access in enumerate(self.accesses)
            if access.is_held or number in self.variant.running
        }
        self.held = {
            number: Variable([self.zero(access)])
            for number, access in enumerate(self.accesses)
            if access.is_held
        }
        self.recall = Recall(self.builder, self.packs())
        # This is false if the current pass only loads its terms, and leaves the multipliers idle.
        self.has_computed = True
        # A tile that one pass has filled serves the passes that follow.
        self.unfilled = {n for n in self.block.tiles if not self.accesses[n].is_written}

    def lines(self) -> ir.Value:
        return self.block.turns()[0]

    def packs(self) -> ir.Value:
        return self.block.turns()[1]

    def row_results(self) -> ir.Value:
        return I64(1) if self.variant.is_fused else self.packs()

    def position(self, outer: ir.Value, inner: ir.Value) -> Position:
        self.recall.turn = inner
        return self.block.position(outer, inner)

    def zero(self, access: Access) -> Value:
        if access.is_gathered:
            return Gatherable(access, *[self.emitter.constant(0, "int64")] * 3)
        zero = self.emitter.constant(0, dtypes.WEAK.get(access.type, access.type))
        return zero.like(zero.llvm, access.type)

    def load(self, number: int, at: Position) -> Value:
        access, block = self.accesses[number], self.block
        if access.is_held:
            return self.held[number].get()[0]
        if access.mode == "none" or access.combine:
            return self.zero(access)
        if access.mode == "immediate":
            return Value(self.emitter, access.type, block.word(number, frame.ADDRESS))
        if access.mode == "index":
            return Value(self.emitter, access.type, block.addresses(number, at))
        if access.mode == "gather":
            extent = block.word(number, frame.EXTENT)
            # Lanes past the end of the block have no row to read.
            length = self.builder.select(block.is_inside(at), extent, extent.type(None))
            fields = (block.addresses(number, at), block.word(number, frame.STEP), length)
            return Gatherable(access, *(Value(self.emitter, "int64", field) for field in fields))
        if number in self.unfilled:
            self.unfilled.remove(number)
            block.transpose(number, at, inward=True)
        if self.variant.prefetches and access.mode in ("unit", "across"):
            block.prefetch(number, at)
        return from_words(block.cells(number, at, self.emitter).read(is_constant=True), access)

    def evaluate(
        self,
        formula: Callable[..., Sequence[Any]],
        values: Sequence[Value],
        numbers: Sequence[int | None],
    ) -> Sequence[Any]:
        """Runs a formula. `numbers` gives the operand that each value was loaded from, or None."""
        loaded = [number for number in numbers if number is not None]
        for value, number in zip(values, numbers, strict=True):
            if number is not None:
                value.is_uniform = self.accesses[number].mode in ("broadcast", "immediate")
                value.is_consecutive = self.accesses[number].is_consecutive
        if self.variant.recalls and loaded == numbers:
            modes = [self.accesses[number].mode for number in loaded]
            inputs = [
                self.recall.known(value, number, mode in _VARYING, is_costly=mode == "strided")
                for value, number, mode in zip(values, loaded, modes, strict=True)
            ]
            results: Sequence[Any] = self.recall.run(formula, inputs)
        else:
            results = formula(*values)
        self.has_computed = not {*map(id, results)} <= {*map(id, values)}
        return results

    def store(self, number: int, at: Position, value: Value) -> None:
        access = self.accesses[number]
        if access.combine is None:
            self._write(number, at, value)
            return
        accumulator = _accumulator(access)
        term = accumulator.term(value)
        if number not in self.running:
            self._add_in_memory(number, at, [term])
            return
        # Padding is not needed when the loop goes down, because lanes are then never combined.
        # Overlapping lanes also do no harm to a maximum or a minimum.
        is_harmless = self.block.overlaps and access.combine in ("max", "min")
        is_folded = not (self.variant.goes_down or is_harmless)
        word = value.word if value.half == "bfloat16" else None
        if is_folded and word is not None and access.combine == "sum":
            padded = self.block.pad(word, word.constant(0), at)
            term = accumulator.term(from_bfloat16_unordered(padded))
        elif is_folded:
            term = self.block.pad(term, accumulator.identity(self.emitter), at)
        add = accumulator.add if self.has_computed else accumulator.add_by_multiplier
        self.running[number].set(add(self.running[number].get(), term))

    def finish(self, number: int, line: ir.Value) -> None:
        if number not in self.running:
            return
        access, at = self.accesses[number], self.block.position(line, I64(0))
        accumulator = _accumulator(access)
        state = self.running[number].get()
        state = state if self.variant.goes_down else _across_lanes(accumulator, state)
        self.running[number].set(accumulator.start(self.emitter))
        if access.is_held:
            total = as_value(state[0].emitter, accumulator.result(state), access.type)
            lanes = [k % total.emitter.lanes for k in range(self.emitter.lanes)]
            self.held[number].set([_pick(total, lanes)])
        elif number in self.variant.complete:
            self._write(number, at, accumulator.result(state))
        else:
            self._add_in_memory(number, at, state)

    def _add_in_memory(self, number: int, at: Position, values: State) -> None:
        """Adds `values` to an accumulator in memory. They are one term, or all planes of a sum."""
        accumulator, emitter = _accumulator(self.accesses[number]), values[0].emitter
        if self.block.overlaps and emitter == self.emitter:
            values = [self.block.pad(value, accumulator.identity(emitter), at) for value in values]
        planes = [self.block.cells(number, at, emitter, k) for k in range(accumulator.planes)]
        before = [decode(cells.read(), cells.dtype) for cells in planes]
        is_term = len(values) == 1
        after = accumulator.add(before, *values) if is_term else accumulator.merge(before, values)
        for cells, value in zip(planes, after, strict=True):
            cells.write(encode(value, cells.dtype))

    def _write(self, number: int, at: Position, value: Value) -> None:
        access, block = self.accesses[number], self.block
        words = encode(value, access.dtype)
        if access.swapped:
            words = [intrinsic("bswap", word) for word in words]
        # An output that is also an input is in the caches already, so it is stored as usual.
        streams = block.is_no_input(number) if self.variant.streams else None
        block.cells(number, at, value.emitter).write(words, streams)
        if access.mode == "across":
            block.transpose(number, at, inward=False)


def _accumulator(access: Access) -> Accumulator:
    assert access.combine is not None
    return Accumulator(access.combine, *accumulator_of(access.combine, access.type, is_cuda=False))


def _pick(value: Value, lanes: Sequence[int]) -> Value:
    emitter = replace(value.emitter, lanes=len(lanes))
    picked = [Value(emitter, p.type, shuffle(p.builder, lanes, p.llvm)) for p in parts(value)]
    return from_parts(picked)


def _across_lanes(accumulator: Accumulator, state: State) -> State:
    """Folds each vector's upper half into its lower half, until one lane is left."""
    while (half := state[0].emitter.lanes // 2) >= 1:
        lower = [_pick(value, range(half)) for value in state]
        upper = [_pick(value, range(half, 2 * half)) for value in state]
        state = accumulator.merge(lower, upper)
    return state

"""The instructions behind a CUDA kernel's intrinsics. A position is along the summed axes."""

from collections.abc import Sequence

from llvmlite import ir

from opgen.runtime import dtypes
from opgen.runtime.cuda import memory
from opgen.runtime.cuda.frame import KEPT, SUMMED, THREADS, Variant, parameters
from opgen.runtime.cuda.groups import Group
from opgen.runtime.jit.accumulators import Variable
from opgen.runtime.jit.casts import encode, word_type
from opgen.runtime.jit.loop import Loop, Pack, Position, Row, from_words, words_per_element
from opgen.runtime.jit.value import I32, I64, Target, Value, as_value, element_type, reinterpret

_BLOCK_BITS = THREADS.bit_length() - 1


class CudaLoop(Loop):
    variant: Variant

    @staticmethod
    def form(variant: Variant) -> tuple[Target, int, int]:
        return Target(is_cuda=True), 1, variant.lanes

    @staticmethod
    def sizes(variant: Variant) -> tuple[int, int]:
        return len(parameters(variant)), max(variant.rank(SUMMED), 1)

    def begin(self, words: Sequence[ir.Value]) -> None:
        builder, variant = self.builder, self.variant
        self.words = dict(zip(parameters(variant), words, strict=True))
        self.index_type = I64 if variant.is_large else I32
        thread, block = self._register("tid.x"), self._widen(self._register("ctaid.x"))
        if variant.summed_rank is None:
            kept = builder.add(builder.mul(block, self.index_type(THREADS)), self._widen(thread))
        else:
            kept = self._join_group(thread, block)
        self.is_inside = builder.icmp_signed("<", kept, self._word(KEPT))
        if variant.summed_rank is None:
            self._leave_if_outside()
        coordinates = self._coordinates(KEPT, kept)
        self.offsets = {
            number: self._offset(number, KEPT, coordinates)
            for number, access in enumerate(self.accesses)
            if access.mode not in ("none", "immediate")
        }
        # A pack along a summed axis falls on one element, so its lanes share an accumulator.
        states = variant.lanes if variant.inner == KEPT else 1
        self.running = {
            number: [Variable(self.accumulator(access).start(self.emitter)) for _ in range(states)]
            for number, access in enumerate(self.accesses)
            if access.combine
        }
        self.held = {
            number: Variable([self.zero(access)] * states)
            for number, access in enumerate(self.accesses)
            if access.is_held
        }

    def _leave_if_outside(self) -> None:
        """No barrier waits for this thread, and those that stay take one step with no loop."""
        with self.builder.if_then(self.builder.not_(self.is_inside)):
            self.builder.asm(ir.FunctionType(ir.VoidType(), []), "exit;", "", [], side_effect=True)
            self.builder.unreachable()

    def _join_group(self, thread: ir.Value, block: ir.Value) -> ir.Value:
        """The thread's kept pack. Neighbouring threads go along whichever axis is innermost."""
        builder, bits = self.builder, self.builder.trunc(self.words["group_bits"], I32)
        other_bits = builder.sub(I32(_BLOCK_BITS), bits)
        is_summed_inner = self.variant.inner == SUMMED
        split = bits if is_summed_inner else other_bits
        fast = builder.and_(thread, builder.sub(builder.shl(I32(1), split), I32(1)))
        slow = builder.lshr(thread, split)
        member, place = (fast, slow) if is_summed_inner else (slow, fast)
        ends = (I32(0), split) if is_summed_inner else (split, I32(_BLOCK_BITS))
        self.group = Group(self.emitter, thread, *ends)
        self.is_leader = builder.icmp_signed("==", member, I32(0))
        self.chunk = self._register("ctaid.y")
        self.first = self._widen(builder.add(builder.shl(self.chunk, bits), member))
        self.advance = builder.shl(self._word("chunks"), self._widen(bits))
        return builder.add(builder.shl(block, self._widen(other_bits)), self._widen(place))

    def _register(self, name: str) -> ir.Value:
        return self.emitter.call(f"llvm.nvvm.read.ptx.sreg.{name}", I32)

    def _widen(self, value: ir.Value) -> ir.Value:
        return self.builder.zext(value, self.index_type)

    def _word(self, name: object) -> ir.Value:
        return self.builder.trunc(self.words[name], self.index_type)

    def _coordinates(self, space: str, flat: ir.Value) -> list[ir.Value]:
        builder, coordinates = self.builder, []
        for axis in range(self.variant.rank(space) - 1, 0, -1):
            size = self._word(("size", space, axis))
            if self.variant.is_large:
                quotient = builder.udiv(flat, size)
            else:
                # A GPU has no instruction that divides integers.
                magic = self.words["magic", space, axis]
                high = self.emitter.call("__nv_umulhi", I32, flat, builder.trunc(magic, I32))
                shift = builder.trunc(builder.lshr(magic, I64(32)), I32)
                quotient = builder.lshr(builder.add(high, flat), shift)
            coordinates.append(builder.sub(flat, builder.mul(quotient, size)))
            flat = quotient
        return [flat, *reversed(coordinates)][: self.variant.rank(space)]

    def _offset(self, number: int, space: str, coordinates: Sequence[ir.Value]) -> ir.Value:
        offset = self.index_type(0)
        for axis, coordinate in enumerate(coordinates):
            step = self.builder.mul(coordinate, self._word((number, space, axis)))
            offset = self.builder.add(offset, step)
        return offset

    def _address(self, number: int, at: Position) -> ir.Value:
        builder, rank = self.builder, self.variant.rank(SUMMED)
        along = self._offset(number, SUMMED, [builder.trunc(c, self.index_type) for c in at[:rank]])
        offset = builder.sext(builder.add(self.offsets[number], along), I64)
        return builder.add(self.words[number, "address"], offset)

    def _lanes(self, number: int, address: ir.Value) -> list[ir.Value]:
        stride, builder = self.words[number, "lane"], self.builder
        return [
            builder.add(address, builder.mul(stride, I64(k))) for k in range(self.variant.lanes)
        ]

    def steps(self) -> ir.Value:
        builder = self.builder
        if self.variant.summed_rank is None:
            return I64(1)
        # The first step is less than `advance`, so this is never negative.
        span = builder.sub(builder.add(self._word(SUMMED), self.advance), self.first)
        count = builder.udiv(builder.sub(span, self.index_type(1)), self.advance)
        return builder.select(self.is_inside, builder.zext(count, I64), I64(0))

    def row_results(self) -> ir.Value:
        if not self.variant.is_fused:
            return self.steps()
        return self.builder.zext(self.builder.and_(self.is_inside, self.is_leader), I64)

    def position(self, *counters: ir.Value) -> Position:
        builder = self.builder
        if not self.variant.summed_rank:
            return [I64(0)]
        taken = builder.mul(builder.trunc(counters[0], self.index_type), self.advance)
        return [
            builder.zext(c, I64) for c in self._coordinates(SUMMED, builder.add(self.first, taken))
        ]

    def load(self, number: int, at: Position) -> Pack:
        access, lanes = self.accesses[number], self.variant.lanes
        if access.is_held:
            pack = self.held[number].get()
        elif access.mode == "none" or access.combine:
            pack = [self.zero(access)]
        elif access.mode == "immediate":
            pack = [self._immediate(number)]
        elif access.mode == "index":
            positions = self._lanes(number, self._address(number, at))
            pack = [Value(self.emitter, access.type, position) for position in positions]
        elif access.mode == "row":
            extras = self.words[number, "step"], self.words[number, "extent"]
            pack = [
                Row(access, *(Value(self.emitter, "int64", field) for field in (start, *extras)))
                for start in self._lanes(number, self._address(number, at))
            ]
        else:
            pack = self._read(number, self._address(number, at))
        return pack * (lanes // len(pack))

    def _immediate(self, number: int) -> Value:
        access = self.accesses[number]
        name = word_type(access.dtype)
        given = [self.words[number, half] for half in ("low", "high")]
        words = [
            Value(self.emitter, name, self.builder.trunc(word, element_type(name)))
            for word in given
        ]
        value = from_words(words[: words_per_element(access.dtype)], access)
        if access.type == "float":
            # The host has rounded it, so a float32 kernel needs no float64 instruction.
            narrow = Value(self.emitter, "uint32", self.builder.trunc(given[1], I32))
            value.narrowed = lambda: reinterpret(narrow, "float32")
        return value

    def _spans(self, number: int, address: ir.Value) -> list[tuple[ir.Value, int]]:
        """The accesses that cover a pack: an address and a number of words each."""
        access, lanes = self.accesses[number], self.variant.lanes
        count = words_per_element(access.dtype)
        if access.mode == "unit":
            return [(address, lanes * count)]
        starts = self._lanes(number, address) if access.mode == "strided" else [address]
        size = dtypes.itemsize(access.dtype) // count
        return [
            (self.builder.add(start, I64(k * size)), 1) for start in starts for k in range(count)
        ]

    def _read(self, number: int, address: ir.Value) -> Pack:
        access = self.accesses[number]
        name, count = word_type(access.dtype), words_per_element(access.dtype)
        words = [
            Value(self.emitter, name, word)
            for start, length in self._spans(number, address)
            for word in memory.read(self.emitter, start, element_type(name), length)
        ]
        return [from_words(words[k : k + count], access) for k in range(0, len(words), count)]

    def _write(self, number: int, address: ir.Value, pack: Pack) -> None:
        words = [word.llvm for value in pack for word in encode(value, self.accesses[number].dtype)]
        for start, length in self._spans(number, address):
            memory.write(self.emitter, start, words[:length])
            del words[:length]

    def store(self, number: int, at: Position, pack: Pack) -> None:
        if number not in self.running:
            self._write(number, self._address(number, at), pack)
            return
        accumulator, running = self.accumulator(self.accesses[number]), self.running[number]
        for lane, value in enumerate(pack):
            variable = running[lane % len(running)]
            variable.set(accumulator.add(variable.get(), accumulator.term(value)))

    def finish(self, number: int, *counters: ir.Value) -> None:
        if number not in self.running:
            return
        access, builder = self.accesses[number], self.builder
        accumulator = self.accumulator(access)
        states = self.group.combine(
            accumulator, [variable.get() for variable in self.running[number]]
        )
        totals = [accumulator.result(state) for state in states]
        if access.is_held:
            self.held[number].set([as_value(self.emitter, total, access.type) for total in totals])
        if access.mode != "none":
            with builder.if_then(builder.and_(self.is_inside, self.is_leader)):
                copy = builder.mul(builder.zext(self.chunk, I64), self.words[number, "chunk"])
                self._write(number, builder.add(self._address(number, []), copy), totals)

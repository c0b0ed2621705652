"""Combines the accumulators of the threads that share a pack, always in the same order."""

from dataclasses import dataclass

from llvmlite import ir

from opgen.runtime.cuda.frame import THREADS, WARP
from opgen.runtime.jit.accumulators import Accumulator, State, Variable
from opgen.runtime.jit.casts import convert
from opgen.runtime.jit.value import I32, I64, Emitter, Value, from_parts, least, parts, reinterpret

_WARP_BITS = WARP.bit_length() - 1
# Two planes of complex numbers, a word for each part.
_MOST_WORDS = 4
_SHARED_MEMORY = 3


@dataclass(frozen=True)
class Group:
    """The threads whose numbers differ only in the bits from `low` up to `high`."""

    emitter: Emitter
    thread: ir.Value
    low: ir.Value
    high: ir.Value

    def combine(self, accumulator: Accumulator, states: list[State]) -> list[State]:
        """Gives every thread the group's totals. Every thread of the block must come here."""
        builder = self.emitter.builder
        variables = [Variable(state) for state in states]
        warp_end, block_start = (
            least(builder, self.high, I32(_WARP_BITS)),
            _most(builder, self.low, _WARP_BITS),
        )
        turns = builder.sub(warp_end, self.low)
        with (
            builder.if_then(builder.icmp_signed(">", turns, I32(0))),
            self.emitter.repeat(turns) as turn,
        ):
            distance = builder.shl(I32(1), builder.add(self.low, turn))
            for variable in variables:
                own = variable.get()
                theirs = [self._shuffle(word, distance) for word in _words(own)]
                variable.set(accumulator.merge(own, _state(theirs, own)))
        with builder.if_then(builder.icmp_signed("<", block_start, self.high)):
            for variable in variables:
                self._across_warps(accumulator, variable, block_start)
        return [variable.get() for variable in variables]

    def _shuffle(self, word: Value, distance: ir.Value) -> Value:
        builder = self.emitter.builder

        def exchange(half: ir.Value) -> ir.Value:
            signature = ir.FunctionType(I32, [I32, I32])
            text = "shfl.sync.bfly.b32 $0, $1, $2, 31, -1;"
            return builder.asm(signature, text, "=r,r,r", [half, distance], side_effect=True)

        low = exchange(builder.trunc(word.llvm, I32))
        if word.width == 32:
            return word.like(low)
        high = exchange(builder.trunc(builder.lshr(word.llvm, I64(32)), I32))
        return word.like(
            builder.or_(builder.zext(low, I64), builder.shl(builder.zext(high, I64), I64(32)))
        )

    def _across_warps(self, accumulator: Accumulator, variable: Variable, start: ir.Value) -> None:
        builder, own = self.emitter.builder, variable.get()
        words = _words(own)
        for number, word in enumerate(words):
            builder.store(word.llvm, self._cell(number, self.thread, word))
        self._barrier()
        members = builder.shl(I32(1), builder.sub(self.high, start))
        varying = builder.shl(builder.sub(members, I32(1)), start)
        first = builder.and_(self.thread, builder.not_(varying))
        variable.set(accumulator.start(self.emitter))
        with self.emitter.repeat(members) as member:
            thread = builder.or_(first, builder.shl(member, start))
            theirs = [
                word.like(builder.load(self._cell(k, thread, word))) for k, word in enumerate(words)
            ]
            variable.set(accumulator.merge(variable.get(), _state(theirs, own)))
        # The buffer serves the next accumulator too.
        self._barrier()

    def _cell(self, number: int, thread: ir.Value, word: Value) -> ir.Value:
        builder, module = self.emitter.builder, self.emitter.builder.module
        if "opgen_exchange" not in module.globals:
            array = ir.ArrayType(I64, _MOST_WORDS * THREADS)
            buffer = ir.GlobalVariable(module, array, "opgen_exchange", addrspace=_SHARED_MEMORY)
            buffer.linkage, buffer.align, buffer.initializer = "internal", 8, array(ir.Undefined)
        cells = builder.bitcast(
            module.globals["opgen_exchange"], word.llvm.type.as_pointer(_SHARED_MEMORY)
        )
        return builder.gep(cells, [builder.add(thread, I32(number * THREADS))])

    def _barrier(self) -> None:
        self.emitter.call("llvm.nvvm.barrier0", ir.VoidType())


def _most(builder: ir.IRBuilder, value: ir.Value, bound: int) -> ir.Value:
    return builder.select(builder.icmp_signed(">", value, I32(bound)), value, I32(bound))


def _words(state: State) -> list[Value]:
    """A state as integers of 32 or 64 bits."""
    return [
        reinterpret(part, f"int{part.width}") if part.width >= 32 else convert(part, "int32")
        for value in state
        for part in parts(value)
    ]


def _state(words: list[Value], like: State) -> State:
    remaining = iter(words)

    def restore(part: Value) -> Value:
        word = next(remaining)
        if part.width >= 32:
            return reinterpret(word, part.type)
        return part.like(word.builder.trunc(word.llvm, part.llvm.type))

    return [from_parts([restore(part) for part in parts(value)]) for value in like]

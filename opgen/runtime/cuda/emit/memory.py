"""Moves elements between registers and global or shared memory."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from opgen.language import dtypes
from opgen.runtime.cuda.frame import PACK_BYTES
from opgen.runtime.lower.accumulators import State
from opgen.runtime.lower.casts import convert, encode, encode_pair, word_type
from opgen.runtime.lower.elements import to_pointer
from opgen.runtime.lower.value import I32, Emitter, Value, from_parts, parts, reinterpret

_SHARED_MEMORY = 3
# These are NVVM's constraint letters for registers of each width.
_REGISTERS = {32: "r", 64: "l"}


class LoadGuard(NamedTuple):
    """A load happens only where `room` is greater than `needed`."""

    room: Value
    needed: int
    # If this is true, the registers are zeroed first. In a loop, ptxas otherwise assumes that they
    # still hold the last turn's values, and finds no other use for them.
    clears: bool


class Run(NamedTuple):
    """Adjacent elements at `address + offset`, which is aligned to all of them together."""

    address: Value
    offset: int
    length: int


def _carrier(dtype: str, count: int) -> tuple[int, int]:
    """Returns the width in bits and the number of the registers that hold adjacent elements.

    Narrow elements share a register, so they cost nothing to keep until they are unpacked.
    """
    bits = 8 * dtypes.itemsize(dtype) * count
    width = min(bits, max(8 * dtypes.itemsize(word_type(dtype)), 32))
    return width, bits // width


def read(runs: Sequence[Run], dtype: str, guard: LoadGuard | None) -> list[Value]:
    """Loads runs of elements, which are all equally long, and returns the registers that hold them.

    The loads are predicated instructions, with no branch, so that a thread can issue those of
    several packs before it waits for the first.
    """
    width, registers = _carrier(dtype, runs[0].length)
    count, builder = min(registers, 8 * PACK_BYTES // width), runs[0].address.builder
    vector, register = f".v{count}" if count > 1 else "", ir.IntType(max(width, 32))
    total = len(runs) * registers
    inputs = list({id(run.address): run.address for run in runs}.values())
    numbers = {id(address): total + k for k, address in enumerate(inputs)}
    code = []
    for first, run in zip(itertools.count(0, registers), runs, strict=False):
        for start in range(0, registers, count):
            targets = ", ".join(f"${first + start + k}" for k in range(count))
            source = f"${numbers[id(run.address)]}+{run.offset + start * width // 8}"
            code.append(f"ld.global{vector}.u{width} {{{targets}}}, [{source}];")
    if guard is not None:
        room, needed, clears = guard
        zeros = [f"mov.u{register.width} ${k}, 0;" for k in range(total)] if clears else []
        test = f"setp.gt.s{room.width} p, ${total + len(inputs)}, {needed};"
        code = [*zeros, "{ .reg .pred p;", test, *(f"@p {load}" for load in code), "}"]
        inputs.append(room)
    kinds = [f"={_REGISTERS[register.width]}"] * total + [_REGISTERS[v.width] for v in inputs]
    result = ir.LiteralStructType([register] * total) if total > 1 else register
    args = [value.llvm for value in inputs]
    signature = ir.FunctionType(result, [arg.type for arg in args])
    loaded = builder.asm(signature, "\\0A\\09".join(code), ",".join(kinds), args, side_effect=True)
    held = [builder.extract_value(loaded, k) for k in range(total)] if total > 1 else [loaded]
    return [inputs[0].like(builder.trunc(v, ir.IntType(width)), f"uint{width}") for v in held]


def unpacked(registers: Sequence[Value], dtype: str) -> list[Value]:
    """Returns the words of the elements that these registers hold."""
    name = word_type(dtype)
    return [
        register if register.type == name else convert(register >> shift, name)
        for register in registers
        for shift in range(0, register.width, 8 * dtypes.itemsize(name))
    ]


def write(run: Run, dtype: str, values: Sequence[Value]) -> None:
    address, registers = run.address + run.offset, _packed(values, dtype)
    builder, size = address.builder, registers[0].width // 8
    per_access = min(len(registers), PACK_BYTES // size)
    for start in range(0, len(registers), per_access):
        whole = registers[start].llvm
        if per_access > 1:
            whole = ir.VectorType(whole.type, per_access)(ir.Undefined)
            for number in range(per_access):
                whole = builder.insert_element(whole, registers[start + number].llvm, I32(number))
        pointer = to_pointer(address.emitter, (address + start * size).llvm, whole.type)
        builder.store(whole, pointer, align=per_access * size)


def _packed(values: Sequence[Value], dtype: str) -> list[Value]:
    if dtype in dtypes.HALVES and len(values) > 1 and values[0].half != dtype:
        return [encode_pair(values[k], values[k + 1], dtype) for k in range(0, len(values), 2)]
    width, count = _carrier(dtype, len(values))
    words = [word for value in values for word in encode(value, dtype)]
    if len(words) == count:
        return words
    registers = [values[0].emitter.constant(0, f"uint{width}")] * count
    for position, word in enumerate(words):
        number, shift = divmod(position * word.width, width)
        registers[number] |= convert(word, f"uint{width}") << shift
    return registers


class Shared:
    """An array of integers in a block's shared memory."""

    def __init__(self, emitter: Emitter, width: int, length: int) -> None:
        module, array = emitter.builder.module, ir.ArrayType(ir.IntType(width), length)
        name = module.get_unique_name("shared")
        self.emitter, self.type = emitter, f"uint{width}"
        self.variable = ir.GlobalVariable(module, array, name, addrspace=_SHARED_MEMORY)
        self.variable.linkage, self.variable.align = "internal", width // 8
        self.variable.initializer = array(ir.Undefined)

    def _cell(self, index: Value, offset: int) -> ir.Value:
        """Returns a pointer to a cell. The constant `offset` becomes part of the instruction."""
        builder = self.emitter.builder
        return builder.gep(builder.gep(self.variable, [I32(0), index.llvm]), [I32(offset)])

    def get(self, index: Value, offset: int = 0) -> Value:
        return Value(self.emitter, self.type, self.emitter.builder.load(self._cell(index, offset)))

    def set(self, index: Value, word: Value, offset: int = 0) -> None:
        self.emitter.builder.store(word.llvm, self._cell(index, offset))


def barrier(emitter: Emitter) -> None:
    emitter.call("llvm.nvvm.barrier0", ir.VoidType())


def to_words(state: State) -> list[Value]:
    """Splits a state into the 32-bit words that a shuffle or a cell of shared memory holds."""
    words = []
    for part in (part for value in state for part in parts(value)):
        if part.width < 32:
            words.append(convert(part, "uint32"))
        elif part.width == 32:
            words.append(reinterpret(part, "uint32"))
        else:
            whole = reinterpret(part, "uint64")
            words += convert(whole, "uint32"), convert(whole >> 32, "uint32")
    return words


def from_state_words(words: Sequence[Value], like: State) -> State:
    remaining = iter(words)

    def restore(part: Value) -> Value:
        word = next(remaining)
        if part.width < 32:
            return part.like(word.builder.trunc(word.llvm, part.llvm.type))
        if part.width > 32:
            word = convert(word, "uint64") | convert(next(remaining), "uint64") << 32
        return reinterpret(word, part.type)

    return [from_parts([restore(part) for part in parts(value)]) for value in like]

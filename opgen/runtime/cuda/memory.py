"""Moves the words of a pack between registers and global memory in one access."""

from llvmlite import ir

from opgen.runtime.jit.loop import to_pointer
from opgen.runtime.jit.value import I32, Emitter


def _carrier(word: ir.IntType, count: int) -> tuple[ir.IntType, int]:
    """NVVM splits vectors of bytes or of shorts, so narrow words travel several to a register."""
    width = min(word.width * count, max(word.width, 32))
    return ir.IntType(width), word.width * count // width


def read(emitter: Emitter, address: ir.Value, word: ir.IntType, count: int) -> list[ir.Value]:
    """`count` adjacent words, from an address that is aligned to all of them together."""
    builder, (register, registers) = emitter.builder, _carrier(word, count)
    whole = ir.VectorType(register, registers) if registers > 1 else register
    loaded = builder.load(to_pointer(emitter, address, whole), align=word.width * count // 8)
    held = (
        [builder.extract_element(loaded, I32(k)) for k in range(registers)]
        if registers > 1
        else [loaded]
    )
    shifts = range(0, register.width, word.width)
    return [
        builder.trunc(builder.lshr(value, register(shift)), word)
        for value in held
        for shift in shifts
    ]


def write(emitter: Emitter, address: ir.Value, words: list[ir.Value]) -> None:
    builder, word = emitter.builder, words[0].type
    register, registers = _carrier(word, len(words))
    held = [register(0)] * registers
    for position, value in enumerate(words):
        number, shift = divmod(position * word.width, register.width)
        held[number] = builder.or_(
            held[number], builder.shl(builder.zext(value, register), register(shift))
        )
    whole = held[0]
    if registers > 1:
        whole = ir.VectorType(register, registers)(ir.Undefined)
        for number, value in enumerate(held):
            whole = builder.insert_element(whole, value, I32(number))
    builder.store(
        whole, to_pointer(emitter, address, whole.type), align=word.width * len(words) // 8
    )

"""Gives the translator of an instruction its modifiers to consume, and its operands."""

from opgen.runtime.emulator.ptx.abi import WARP_SIZE
from opgen.runtime.emulator.ptx.coroutine import Coroutine
from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.literals import encode
from opgen.runtime.emulator.ptx.model import (
    F32,
    F64,
    PRED,
    SINK,
    TYPES,
    UNTYPED,
    FloatBits,
    Identifier,
    Instruction,
    Negated,
    Pair,
    PtxOperand,
    PtxType,
    PtxVariable,
    Register,
    StateSpace,
)

_THREAD_REGISTERS = {"%laneid": "laneid"} | {f"%tid.{axis}": f"tid_{axis}" for axis in "xyz"}
_LAUNCH_REGISTERS = {
    f"%{name}.{axis}": f"{name}_{axis}" for name in ("ntid", "ctaid", "nctaid") for axis in "xyz"
}


def llvm_type(type: PtxType) -> str:
    """Returns an LLVM type. 16-bit floats stay integers, so the host need not support them."""
    return "float" if type is F32 else "double" if type is F64 else f"i{type.bits}"


class Operation:
    """An instruction in translation. Reading a modifier removes it, so any left are unknown."""

    def __init__(self, instruction: Instruction, coroutine: Coroutine) -> None:
        self.coroutine = coroutine
        self.code = coroutine.code
        self.name = instruction.name
        self.line = instruction.source.line
        self.operands = instruction.operands
        self.modifiers = list(instruction.modifiers)
        self.type = self.take_type()

    def take_type(self) -> PtxType:
        """Consumes the last type among the modifiers."""
        for modifier in reversed(self.modifiers):
            if modifier in TYPES:
                self.modifiers.remove(modifier)
                return TYPES[modifier]
        return UNTYPED

    def option(self, *choices: str) -> str | None:
        for modifier in self.modifiers:
            if modifier in choices:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def flag(self, name: str) -> bool:
        return self.option(name) is not None

    def require(self, *choices: str) -> str:
        if choice := self.option(*choices):
            return choice
        raise Refusal(f"expected one of .{', .'.join(choices)}")

    def expect(self, count: int) -> tuple[PtxOperand, ...]:
        if len(self.operands) != count:
            raise Refusal(f"expected {count} operands")
        return self.operands

    def sources(self, *types: PtxType) -> list[SsaValue]:
        """Reads all the operands after the destination."""
        return list(map(self.read, self.expect(1 + len(types))[1:], types))

    def result(self, value: SsaValue) -> None:
        self.write(self.operands[0], value)

    def destinations(self) -> tuple[PtxOperand, PtxOperand]:
        """Returns the two halves of a destination `d|p`. For a plain `d`, the second is `_`."""
        target = self.operands[0]
        return (target.first, target.second) if isinstance(target, Pair) else (target, SINK)

    def read(self, operand: PtxOperand, type: PtxType) -> SsaValue:
        coroutine, llvm = self.coroutine, llvm_type(type)
        match operand:
            case Register() if operand.bits == type.bits:
                return coroutine.registers.read(operand, llvm)
            case int() | FloatBits():
                return self.code.from_bits(llvm, encode(operand, type))
            case Negated(predicate) if type is PRED:
                return ~self.read(predicate, PRED)
            case PtxVariable() if llvm == "i64" or (
                llvm == "i32" and operand.space != StateSpace.GLOBAL
            ):
                return self.code.constant(llvm, coroutine.layout.address(operand))
            case Identifier("WARP_SZ"):
                return self.read(WARP_SIZE, type)
            case Identifier(text) if text in _THREAD_REGISTERS and llvm == "i32":
                return coroutine.thread[_THREAD_REGISTERS[text]].resize(32)
            case Identifier(text) if text in _LAUNCH_REGISTERS and llvm == "i32":
                return coroutine.launch[_LAUNCH_REGISTERS[text]].resize(32)
            case Identifier(text):
                raise Refusal(f"unknown name {text}")
        raise Refusal(f"operand is not of type .{type.name}")

    def write(self, operand: PtxOperand, value: SsaValue) -> None:
        if isinstance(operand, Register) and operand.bits == value.bits:
            self.coroutine.registers.write(operand, value)
        elif operand != SINK:
            raise Refusal(f"destination is not a {value.bits}-bit register")

    def read_low(self, operand: PtxOperand, type: PtxType) -> SsaValue:
        """Reads from a register that may be wider than the type, as `st` and `cvt` allow."""
        if isinstance(operand, Register) and operand.bits > type.bits:
            whole = self.coroutine.registers.read(operand, f"i{operand.bits}")
            return whole.resize(type.bits).view(llvm_type(type))
        return self.read(operand, type)

    def write_extended(self, operand: PtxOperand, value: SsaValue, type: PtxType) -> None:
        """Writes to a register that may be wider than the type, as `ld` and `cvt` allow."""
        if isinstance(operand, Register) and operand.bits > type.bits:
            value = value.resize(operand.bits, type.is_signed)
        self.write(operand, value)

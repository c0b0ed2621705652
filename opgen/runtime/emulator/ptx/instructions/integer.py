"""Integer arithmetic."""

from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.instructions.table import INTEGERS, SIGNED, instruction
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import TYPES
from opgen.runtime.emulator.ptx.operation import Operation


@instruction("add addc sub subc", INTEGERS)
def add(op: Operation) -> None:
    a, b = op.sources(op.type, op.type)
    if op.name in ("add", "sub") and op.type.name == "s32" and op.flag("sat"):
        op.result(a.intrinsic(f"s{op.name}.sat", b))
    else:
        op.result(_accumulate(op, op.name.removesuffix("c"), a, b))


@instruction("mul", INTEGERS)
def multiply(op: Operation) -> None:
    op.result(_product(op, *op.sources(op.type, op.type)))


@instruction("mad madc", INTEGERS)
def multiply_add(op: Operation) -> None:
    a, b, c = op.expect(4)[1:]
    product = _product(op, op.read(a, op.type), op.read(b, op.type))
    op.result(_accumulate(op, "add", product, op.read(c, TYPES[f"b{product.bits}"])))


@instruction("dp2a dp4a", "s32 u32")
def dot_product(op: Operation) -> None:
    """Adds to `c` the products of the bytes of `b` with the bytes or the halves of `a`."""
    a, b, total = op.sources(op.type, op.type, op.type)
    a_is_signed = op.require("s32", "u32") == "s32"
    count = 4 if op.name == "dp4a" else 2
    first = 2 if op.name == "dp2a" and op.require("lo", "hi") == "hi" else 0
    for k in range(count):
        left = (a >> (k * 32 // count)).resize(32 // count).resize(32, a_is_signed)
        right = (b >> (8 * (first + k))).resize(8).resize(32, op.type.is_signed)
        total = total.apply("add", left * right)
    op.result(total)


@instruction("div rem", INTEGERS)
def divide(op: Operation) -> None:
    """Division by zero, whose result the ISA leaves to the machine, gives all ones."""
    a, b = op.sources(op.type, op.type)
    would_trap = by_zero = b.test("eq", 0)
    if op.type.is_signed:  # Dividing INT_MIN by 1 gives the wrapped result of dividing it by -1.
        would_trap |= a.test("eq", 1 << (a.bits - 1)) & b.test("eq", -1)
    op.result(a.apply(_with_sign(op), b.unless(would_trap, 1)).unless(by_zero, -1))


@instruction("min max", INTEGERS)
def extremum(op: Operation) -> None:
    a, b = op.sources(op.type, op.type)
    op.result(a.intrinsic(_with_sign(op), b))


@instruction("neg abs", SIGNED)
def negate(op: Operation) -> None:
    (a,) = op.sources(op.type)
    op.result(-a if op.name == "neg" else a.unless(a.test("slt", 0), -a))


def _with_sign(op: Operation) -> str:
    return ("s" if op.type.is_signed else "u") + op.name


def _product(op: Operation, a: SsaValue, b: SsaValue) -> SsaValue:
    part, bits, signed = op.require("lo", "hi", "wide"), op.type.bits, op.type.is_signed
    if part == "lo":
        return a * b
    if part == "wide" and bits == 64:
        raise Refusal(".wide needs operands of at most 32 bits")
    whole = a.resize(2 * bits, signed) * b.resize(2 * bits, signed)
    return whole if part == "wide" else (whole >> bits).resize(bits)


def _accumulate(op: Operation, opcode: str, a: SsaValue, b: SsaValue) -> SsaValue:
    """Adds or subtracts, reading and setting the carry flag as the instruction asks."""
    carry_in, carry_out = op.name.endswith("c"), op.flag("cc")
    if not (carry_in or carry_out):
        return a.apply(opcode, b)
    registers, carry, bits = op.coroutine.registers, op.coroutine.carry, a.bits
    total = a.resize(2 * bits).apply(opcode, b.resize(2 * bits))
    if carry_in:
        total = total.apply(opcode, registers.read(carry, "i1").resize(2 * bits))
    if carry_out:
        registers.write(carry, (total >> bits).resize(1))
    return total.resize(bits)

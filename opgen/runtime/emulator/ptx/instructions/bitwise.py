"""Logic, shifts and bit fields."""

from functools import reduce
from operator import and_

from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.instructions.table import BITS, INTEGERS, instruction
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import U32
from opgen.runtime.emulator.ptx.operation import Operation


@instruction("and or xor", f"pred {BITS}")
def logic(op: Operation) -> None:
    a, b = op.sources(op.type, op.type)
    op.result(a.apply(op.name, b))


@instruction("not", f"pred {BITS}")
def invert(op: Operation) -> None:
    (a,) = op.sources(op.type)
    op.result(~a)


@instruction("lop3", "b32")
def lookup(op: Operation) -> None:
    *operands, table = op.expect(5)[1:]
    if not isinstance(table, int):
        raise Refusal("the truth table is not a constant")
    inputs = [op.read(operand, op.type) for operand in operands]
    result = inputs[0].like(0)
    for row in range(8):
        if table >> row & 1:
            terms = (x if row & bit else ~x for x, bit in zip(inputs, (4, 2, 1), strict=True))
            result |= reduce(and_, terms)
    op.result(result)


@instruction("shl", BITS)
@instruction("shr", f"{BITS} {INTEGERS}")
def shift(op: Operation) -> None:
    a, amount = op.sources(op.type, U32)
    opcode = "shl" if op.name == "shl" else "ashr" if op.type.is_signed else "lshr"
    if isinstance(op.operands[2], int) and 0 <= op.operands[2] < a.bits:
        op.result(a.apply(opcode, op.operands[2]))
    else:
        op.result(_shift(opcode, a, amount))


@instruction("shf", "b32")
def funnel_shift(op: Operation) -> None:
    low, high, amount = op.sources(U32, U32, U32)
    amount = amount & 31 if op.require("wrap", "clamp") == "wrap" else amount.intrinsic("umin", 32)
    both, amount = _concatenate(high, low), amount.resize(64)
    shifted = (both << amount) >> 32 if op.require("l", "r") == "l" else both >> amount
    op.result(shifted.resize(32))


@instruction("bfe", "u32 u64 s32 s64")
def extract_field(op: Operation) -> None:
    a, start, length = op.sources(op.type, U32, U32)
    start, length = start & 0xFF, length & 0xFF
    mask = _low_ones(a, length)
    if op.type.is_signed:
        field = _shift("ashr", a, start)
        is_negative = _shift("ashr", field, length - 1).resize(1) & length.test("ne", 0)
        op.result((field | ~mask).where(is_negative, field & mask))
    else:
        op.result(_shift("lshr", a, start) & mask)


@instruction("bfi", "b32 b64")
def insert_field(op: Operation) -> None:
    field, base, start, length = op.sources(op.type, op.type, U32, U32)
    start, length = start & 0xFF, length & 0xFF
    mask = _shift("shl", _low_ones(base, length), start)
    op.result((base & ~mask) | (_shift("shl", field, start) & mask))


@instruction("prmt", "b32")
def permute(op: Operation) -> None:
    """Each nibble of the selector picks a byte; with its top bit set, only that byte's sign."""
    low, high, selector = op.sources(U32, U32, U32)
    both, result = _concatenate(high, low), low.like(0)
    for index in range(4):
        nibble = selector >> 4 * index
        byte = (both >> ((nibble & 7) * 8).resize(64)).resize(8)
        byte = byte.unless((nibble & 8).test("ne", 0), byte.apply("ashr", 7))
        result |= byte.resize(32) << 8 * index
    op.result(result)


@instruction("clz", "b32 b64")
def leading_zeros(op: Operation) -> None:
    (a,) = op.sources(op.type)
    op.result(_leading_zeros(a))


@instruction("bfind", "u32 u64 s32 s64")
def find_highest(op: Operation) -> None:
    """Finds the highest bit that differs from the sign, or gives all ones if there is none."""
    (a,) = op.sources(op.type)
    if op.type.is_signed:
        a ^= a.apply("ashr", a.bits - 1)
    zeros = _leading_zeros(a)
    found = zeros if op.flag("shiftamt") else zeros.like(a.bits - 1) - zeros
    op.result(found.unless(a.test("eq", 0), -1))


@instruction("popc", "b32 b64")
def population(op: Operation) -> None:
    (a,) = op.sources(op.type)
    op.result(a.intrinsic("ctpop").resize(32))


@instruction("brev", "b32 b64")
def reverse(op: Operation) -> None:
    (a,) = op.sources(op.type)
    op.result(a.intrinsic("bitreverse"))


def _shift(opcode: str, a: SsaValue, amount: SsaValue) -> SsaValue:
    """Shifts by any 32-bit amount. LLVM's own shifts give poison for the width or more."""
    too_far = amount.test("uge", a.bits)
    shifted = a.apply(opcode, amount.unless(too_far, a.bits - 1).resize(a.bits))
    return shifted if opcode == "ashr" else shifted.unless(too_far, 0)


def _leading_zeros(a: SsaValue) -> SsaValue:
    zero_is_poison = a.code.constant("i1", False)
    return a.intrinsic("ctlz", zero_is_poison).resize(32)


def _low_ones(like: SsaValue, count: SsaValue) -> SsaValue:
    return ~_shift("shl", like.like(-1), count)


def _concatenate(high: SsaValue, low: SsaValue) -> SsaValue:
    return (high.resize(64) << 32) | low.resize(64)

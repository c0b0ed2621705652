"""`cvt`, between any two integer or floating-point types."""

from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.instructions.rounding import ROUNDINGS, flush, rounded, saturate
from opgen.runtime.emulator.ptx.instructions.table import FLOATS, INTEGERS, instruction
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import F32, F64, TYPES, PtxType
from opgen.runtime.emulator.ptx.operation import Operation, llvm_type
from opgen.runtime.emulator.ptx.runtime.floats import (
    TO_INTEGRAL,
    Rounding,
    canonical,
    narrow,
    widen,
)

_CONVERTIBLE = f"s8 u8 {INTEGERS} f16 bf16 {FLOATS}"
_INTEGRAL = {f"{name}i": TO_INTEGRAL[rounding] for name, rounding in ROUNDINGS.items()}


@instruction("cvt", _CONVERTIBLE)
def convert(op: Operation) -> None:
    source, target = op.type, op.take_type()
    if source is F32 and target.name in ("f16x2", "bf16x2"):
        _pack_halves(op, TYPES[target.name.removesuffix("x2")])
        return
    if target.name not in _CONVERTIBLE.split():
        raise Refusal("unknown conversion")
    destination, operand = op.expect(2)
    value = op.read_low(operand, source)
    flushes = F32 in (source, target) and op.flag("ftz")
    if flushes and source is F32:
        value = flush(value)
    if source.is_float and source.bits == 16:
        value = widen(value, source.name)

    if not target.is_float:
        value = (_float_to_integer if source.is_float else _resize)(op, value, source, target)
    else:
        value = (_float_to_float if source.is_float else _to_float)(op, value, source, target)
        if flushes and target is F32:
            value = flush(value)
        if target in (F32, F64) and op.flag("sat"):
            value = saturate(value)
    op.write_extended(destination, value, target)


def _pack_halves(op: Operation, half: PtxType) -> None:
    rounding = ROUNDINGS[op.require("rn", "rz")]
    high, low = (narrow(value, half.name, rounding).resize(32) for value in op.sources(F32, F32))
    op.result((high << 16) | low)


def _resize(op: Operation, value: SsaValue, source: PtxType, target: PtxType) -> SsaValue:
    if op.flag("sat"):
        least = -(1 << (target.bits - 1)) if target.is_signed else 0
        value = value.resize(128, source.is_signed)
        value = value.intrinsic("smax", least).intrinsic("smin", least + (1 << target.bits) - 1)
    return value.resize(target.bits, source.is_signed)


def _float_to_integer(op: Operation, value: SsaValue, source: PtxType, target: PtxType) -> SsaValue:
    """Converts with saturation. A NaN gives 0, or only the top bit if either type has 64 bits."""
    op.flag("sat")
    integral = value.intrinsic(_INTEGRAL[op.require(*_INTEGRAL)])
    name = f"llvm.fpto{target.name[0]}i.sat.i{target.bits}.f{value.bits}"
    result = op.code.call(llvm_type(target), name, integral)
    if 64 in (source.bits, target.bits):
        return result.unless(value.is_nan(), 1 << (target.bits - 1))
    return result


def _to_float(op: Operation, value: SsaValue, source: PtxType, target: PtxType) -> SsaValue:
    def cast(rounding: Rounding, type: str) -> SsaValue:
        if source.is_signed:
            return rounded(rounding, lambda x: x.cast("sitofp", type), value)
        # x86 converts an unsigned integer by a subtraction, so 0 rounded down comes out as -0.
        return rounded(rounding, lambda x: x.cast("uitofp", type), value).intrinsic("fabs")

    rounding = ROUNDINGS[op.require(*ROUNDINGS)]
    if target.bits > 16:
        return cast(rounding, llvm_type(target))
    # Of the two doubles around an integer, the odd one rounds to a half as the integer does.
    below, above = cast(Rounding.DOWN, "double"), cast(Rounding.UP, "double")
    return narrow(below.where(below.resize(1), above), target.name, rounding)


def _float_to_float(op: Operation, value: SsaValue, source: PtxType, target: PtxType) -> SsaValue:
    if target.bits > source.bits:
        return value.cast("fpext", llvm_type(target))
    if target is source:
        if integral := op.option(*_INTEGRAL):
            value = canonical(value.intrinsic(_INTEGRAL[integral]))
        return narrow(value, target.name, Rounding.NEAREST) if target.bits == 16 else value
    rounding = ROUNDINGS[op.require(*ROUNDINGS)]
    if target is F32:
        return rounded(rounding, lambda x: x.cast("fptrunc", "float"), value)
    return narrow(value, target.name, rounding)

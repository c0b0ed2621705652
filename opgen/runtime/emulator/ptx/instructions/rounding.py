"""The modifiers that floating-point instructions share: rounding, `.ftz` and `.sat`."""

from collections.abc import Callable

from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.runtime.floats import Rounding

ROUNDINGS = {"rn": Rounding.NEAREST, "rz": Rounding.ZERO, "rm": Rounding.DOWN, "rp": Rounding.UP}


def rounded(rounding: Rounding, compute: Callable[..., SsaValue], *operands: SsaValue) -> SsaValue:
    """Computes with the host's rounding mode switched for the duration."""
    if rounding is Rounding.NEAREST:
        return compute(*operands)
    code = operands[0].code
    code.call("void", "llvm.set.rounding", code.constant("i32", rounding))
    result = _pin(compute(*map(_pin, operands)))
    code.call("void", "llvm.set.rounding", code.constant("i32", Rounding.NEAREST))
    return result


def _pin(value: SsaValue) -> SsaValue:
    """Returns a volatile copy, so that LLVM cannot fold arithmetic or move it past a new mode."""
    code = value.code
    slot = code.variable(value.like(0))
    code.emit(f"store volatile {value}, {slot}")
    return code.assign(value.type, f"load volatile {value.type}, {slot}")


def flush(value: SsaValue) -> SsaValue:
    """Applies `.ftz`, which turns a subnormal number into a zero of the same sign."""
    smallest_normal = 2.0 ** (-126 if value.bits == 32 else -1022)
    is_subnormal = value.intrinsic("fabs").test("olt", smallest_normal)
    return value.unless(is_subnormal, value * 0.0)


def saturate(value: SsaValue) -> SsaValue:
    """Applies `.sat`, which clamps to [0, 1] and turns a NaN into 0."""
    return value.unless(value.test("ogt", 1.0), 1.0).where(value.test("ogt", 0.0), 0.0)

"""The device's NaN, and conversions to and from 16-bit floats that need no help from the host."""

from enum import IntEnum
from typing import NamedTuple

from opgen.runtime.emulator.ptx.ir import SsaValue, Unit

_NAN_16, _NAN_32 = 0x7FFF, 0x7FFFFFFF
_DOUBLE_FRACTION, _DOUBLE_BIAS = 52, 1023


class Rounding(IntEnum):
    """The rounding modes, numbered as `llvm.set.rounding` expects."""

    ZERO = 0
    NEAREST = 1
    UP = 2
    DOWN = 3


TO_INTEGRAL = {
    Rounding.ZERO: "trunc",
    Rounding.NEAREST: "roundeven",
    Rounding.UP: "ceil",
    Rounding.DOWN: "floor",
}


class _Format(NamedTuple):
    fraction: int
    bias: int

    @property
    def infinity(self) -> int:
        return (2 * self.bias + 1) << self.fraction


_HALVES = {"f16": _Format(fraction=10, bias=15), "bf16": _Format(fraction=7, bias=127)}


def canonical(value: SsaValue) -> SsaValue:
    """Replaces any float32 NaN by the only one that a device computes."""
    return value.code.call("float", "canonical", value) if value.type == "float" else value


def widen(half: SsaValue, format: str) -> SsaValue:
    """Returns the float32 that equals the `f16` or `bf16` with these bits."""
    return half.code.call("float", f"widen.{format}", half.resize(32))


def narrow(value: SsaValue, format: str, rounding: Rounding) -> SsaValue:
    """Returns the bits of the `f16` or `bf16` that a float32 or a float64 rounds to."""
    code, mode = value.code, value.code.constant("i32", rounding)
    return code.call("i16", f"narrow.{format}", value.cast("fpext", "double"), mode)


def define(unit: Unit) -> None:
    _define_canonical(unit)
    _define_round(unit)
    for name, format in _HALVES.items():
        _define_widen(unit, name, format)
        _define_narrow(unit, name, format)


def _define_canonical(unit: Unit) -> None:
    code = unit.define("float", "canonical", "float")
    (value,) = code.arguments
    code.leave(value.as_integer().unless(value.is_nan(), _NAN_32).view("float"))


def _define_round(unit: Unit) -> None:
    code = unit.define("double", "to_integral", "double", "i32")
    value, mode = code.arguments
    for rounding, intrinsic in TO_INTEGRAL.items():
        with code.when(mode.test("eq", rounding)):
            code.leave(value.intrinsic(intrinsic))
    code.emit("unreachable")


def _define_widen(unit: Unit, name: str, format: _Format) -> None:
    code = unit.define("float", f"widen.{name}", "i32")
    (half,) = code.arguments
    sign, magnitude = (half & 0x8000) << 16, half & 0x7FFF
    # With the fractions aligned only the bias differs, and scaling corrects subnormals as well.
    value = (magnitude << (23 - format.fraction)).view("float") * 2.0 ** (127 - format.bias)
    value = value.unless(magnitude.test("eq", format.infinity), float("inf"))
    bits = (value.as_integer() | sign).unless(magnitude.test("ugt", format.infinity), _NAN_32)
    code.leave(bits.view("float"))


def _define_narrow(unit: Unit, name: str, format: _Format) -> None:
    code = unit.define("i16", f"narrow.{name}", "double", "i32")
    value, mode = code.arguments

    def magnitude_of_rounded(x: SsaValue) -> SsaValue:
        return code.call("double", "to_integral", x, mode).intrinsic("fabs").cast("fptoui", "i64")

    with code.when(value.is_nan()):
        code.leave(_NAN_16)
    sign, size = (value.as_integer() >> 48) & 0x8000, value.intrinsic("fabs")
    with code.when(size.test("oeq", float("inf"))):
        code.leave((sign | format.infinity).resize(16))

    # Count units in the last place. The leading one, and any carry, add into the exponent field.
    least = 1 - format.bias
    exponent = ((size.as_integer() >> _DOUBLE_FRACTION) - _DOUBLE_BIAS).intrinsic("smax", least)
    scale = ((-exponent + (format.fraction + _DOUBLE_BIAS)) << _DOUBLE_FRACTION).view("double")
    bits = ((exponent - least) << format.fraction) + magnitude_of_rounded(value * scale)
    # An overflow stops at the largest finite number if the mode rounds this sign toward zero.
    rounds_outward = magnitude_of_rounded(value.like(0.75).intrinsic("copysign", value))
    code.leave((sign | bits.intrinsic("umin", rounds_outward + (format.infinity - 1))).resize(16))

"""Conversions between types, and between values and the bits that arrays hold."""

from dataclasses import replace

import numpy as np
from llvmlite import ir

from opgen import math as m
from opgen.language import dtypes
from opgen.runtime.lower import x86
from opgen.runtime.lower.ptx import instruction
from opgen.runtime.lower.value import (
    Value,
    as_value,
    bits,
    from_parts,
    lowers,
    parts,
    pick,
    rarely,
    reinterpret,
)

# Each has its mantissa's bits, its exponent's bias, and what an overflow gives: NaN, or infinity.
_FLOAT8_FORMATS = {"float8_e4m3fn": (3, 7, 0x7F), "float8_e5m2": (2, 15, 0x7C)}


@lowers(m.cast, "bifc")
def cast(x: Value, name: str) -> Value:
    if name in dtypes.NARROW:
        return decode(encode(x, name), name)
    if x.type in dtypes.WEAK:
        return as_value(x.emitter, x, name)
    if x.type == name:
        return x
    if name == "bool":
        return x != x.constant(0)
    if name in dtypes.REAL_PART:
        real, *imag = (cast(part, dtypes.REAL_PART[name]) for part in parts(x))
        return from_parts([real, imag[0] if imag else real.constant(0)])
    if x.kind == "c":
        return cast(x.real, name)
    if x.kind == "f" and name == "uint64":
        is_high = x >= 2.0**63
        rest = convert(_saturate(m.where(is_high, x - 2.0**63, x), "int64"), name)
        return m.where(is_high, rest | 1 << 63, rest)
    if x.kind == "f" and dtypes.kind(name) == "i":
        return convert(_saturate(x, "int64" if name in ("int64", "uint32") else "int32"), name)
    return convert(x, name)


def convert(x: Value, name: str) -> Value:
    """Emits one conversion. The result is undefined for a float that the integer cannot hold."""
    narrows = 8 * dtypes.itemsize(name) < x.width
    if x.kind == "f":
        resize = x.builder.fptrunc if narrows else x.builder.fpext
        whole = x.builder.fptoui if name.startswith("u") else x.builder.fptosi
        method = resize if dtypes.kind(name) == "f" else whole
    elif dtypes.kind(name) == "f":
        method = x.builder.uitofp if x.is_unsigned else x.builder.sitofp
    else:
        extend = x.builder.zext if x.is_unsigned else x.builder.sext
        method = x.builder.trunc if narrows else extend
    return x.like(method(x.llvm, x.emitter.llvm_type(name)), name)


def _saturate(x: Value, name: str) -> Value:
    """Converts a float to an integer. One out of range gives the nearest limit, and NaN gives 0."""
    limits = np.iinfo(name)
    low, high = (x.emitter.constant(end, name) for end in (limits.min, limits.max))
    outside = m.where(x < 0, low, m.where(x > 0, high, 0))
    return m.where(abs(x) < -float(limits.min), convert(x, name), outside)


def word_type(name: str) -> str:
    """Returns the unsigned type of the words that store an element. A complex element has two."""
    return f"uint{8 * dtypes.itemsize(dtypes.REAL_PART.get(name, name))}"


def decode(words: list[Value], name: str) -> Value:
    """Returns the value that an array of dtype `name` holds in these words."""
    word = words[0]
    if name == "bool":
        return cast(word, "bool")
    if name == "bfloat16":
        return _from_bfloat16(word)
    if name == "float16":
        return _from_float16(word)
    if name in dtypes.FLOAT8:
        return _from_float8(word, name)
    return from_parts([reinterpret(word, dtypes.REAL_PART.get(name, name)) for word in words])


def encode(x: Value, name: str) -> list[Value]:
    """Returns the words that store `x` in an array of dtype `name`. It rounds only once."""
    if x.word is not None and x.half == name:
        return [x.word]
    if name in dtypes.HALVES:
        narrow = _to_float16 if name == "float16" else _to_bfloat16
        return [narrow(_to_float32_for_rounding(x))]
    if name in dtypes.FLOAT8:
        return [_to_float8(_to_float32_for_rounding(x), name)]
    x = cast(x, name)
    if name == "bool":
        return [convert(x, "uint8")]
    return [reinterpret(part, word_type(name)) for part in parts(x)]


def encode_pair(low: Value, high: Value, name: str) -> Value:
    """Packs two values as 16-bit floats in a 32-bit word. A GPU rounds both in one instruction."""
    pair = map(_to_float32_for_rounding, (high, low))
    form = "f16x2" if name == "float16" else "bf16x2"
    return instruction(f"cvt.rn.{form}.f32", *pair, result="uint32")


def _to_float32_for_rounding(x: Value) -> Value:
    """Rounds to odd in float32, so that a second, narrower rounding equals one direct rounding."""
    x = parts(x)[0]
    if x.type in ("float32", "bool", "uint8", "int8", "uint16", "int16"):
        return cast(x, "float32")
    if x.type in ("int64", "uint64"):
        # float64 would round these to nearest, so the bits that it drops become one odd bit first.
        is_long = (x >= 1 << 53) | (x <= -(1 << 53))
        x = m.where(is_long, (x | (x & 0x7FF) + 0x7FF) & ~0x7FF, x)
    wide = cast(x, "float64")
    nearest = convert(wide, "float32")
    back = convert(nearest, "float64")
    toward_zero = m.where(abs(back) > abs(wide), bits(nearest) - 1, bits(nearest))
    return reinterpret(m.where(back == wide, toward_zero, toward_zero | 1), "float32")


def _from_float16(word: Value) -> Value:
    emitter = word.emitter
    if emitter.target.is_cuda:
        return instruction("cvt.f32.f16", word, result="float32")
    if emitter.target.has_half:
        half = word.builder.bitcast(word.llvm, emitter.widen(ir.HalfType()))
        return word.like(word.builder.fpext(half, emitter.llvm_type("float32")), "float32")
    wide = convert(word, "int32")
    magnitude = (wide & 0x7FFF) << 13
    # Multiplying moves the exponent to float32's bias, and normalises subnormals as it does.
    finite = bits(reinterpret(magnitude, "float32") * 2.0**112)
    unsigned = m.where(magnitude >= 0x7C00 << 13, magnitude | 0x7F800000, finite)
    return reinterpret(unsigned | (wide & 0x8000) << 16, "float32")


def _to_float16(x: Value) -> Value:
    emitter = x.emitter
    if emitter.target.is_cuda:
        return instruction("cvt.rn.f16.f32", x, result="uint16")
    if emitter.target.has_half:
        half = x.builder.fptrunc(x.llvm, emitter.widen(ir.HalfType()))
        return x.like(x.builder.bitcast(half, emitter.llvm_type("uint16")), "uint16")
    size = abs(x)
    # Beside 0.5, float32 has the spacing of float16's subnormals, so the addition rounds them.
    subnormal = bits(size + 0.5) - 0x3F000000
    normal = _shift_to_nearest_even(bits(size) - (112 << 23), 13)
    finite = m.where(size < 2.0**-14, subnormal, m.where(size < 65520, normal, 0x7C00))
    return convert(m.where(m.isnan(x), 0x7E00, finite) | (bits(x) >> 16) & 0x8000, "uint16")


def _from_bfloat16(word: Value) -> Value:
    lanes = word.emitter.lanes
    if not word.emitter.target.has("avx512bw") or lanes < 32:
        return reinterpret(convert(word, "uint32") << 16, "float32")
    # One permutation puts a zero below each word, in place of an extension and a shift.
    order = [source for lane in range(lanes) for source in (lanes + lane, lane)]
    padded = pick(order, word, word.constant(0)).llvm
    return word.like(word.builder.bitcast(padded, word.emitter.llvm_type("float32")), "float32")


def from_bfloat16_unordered(word: Value) -> Value:
    """Converts bfloat16 to float32, with the even lanes first and the odd lanes after them.

    That is quicker than keeping the order, and suits a sum, which adds all the lanes together.
    """
    lanes = word.emitter.lanes
    half = replace(word.emitter, lanes=lanes // 2)
    pairs = Value(half, "uint32", word.builder.bitcast(word.llvm, half.llvm_type("uint32")))
    joined = pick(range(lanes), pairs << 16, pairs & 0xFFFF0000)
    return reinterpret(word.like(joined.llvm, "uint32"), "float32")


def _to_bfloat16(x: Value) -> Value:
    if x.emitter.target.is_cuda:
        return instruction("cvt.rn.bf16.f32", x, result="uint16")

    def with_integers() -> Value:
        # Rounding a NaN's payload up could carry into the sign and leave a zero.
        word = reinterpret(x, "uint32")
        return convert(m.where(m.isnan(x), 0x7FC0, _shift_to_nearest_even(word, 16)), "uint16")

    if not x.emitter.target.has("avx512bf16"):
        return with_integers()
    return rarely(x86.is_nan_or_subnormal(x), with_integers, x86.to_bfloat16(x))


def _from_float8(word: Value, name: str) -> Value:
    magnitude = convert(word, "uint16") & 0x7F
    if name == "float8_e5m2":
        size = _from_float16(magnitude << 8)
    else:
        # With its mantissa aligned to a float16's, the number is only scaled by the other bias.
        size = m.where(magnitude == 0x7F, m.nan, _from_float16(magnitude << 7) * 2.0**8)
    return reinterpret(bits(size) | (convert(word, "int32") & 0x80) << 24, "float32")


def _to_float8(x: Value, name: str) -> Value:
    """Rounds with integers on a GPU too, where the instruction saturates and needs sm_89."""
    places, bias, overflow = _FLOAT8_FORMATS[name]
    # Beside this power of two, float32 has the spacing of the subnormals, so a sum rounds them.
    size, rounder = abs(x), x.constant(2.0 ** (24 - bias - places))
    subnormal = bits(size + rounder) - bits(rounder)
    normal = _shift_to_nearest_even(bits(size) - (127 - bias << 23), 23 - places)
    code = m.where(size < 2.0 ** (1 - bias), subnormal, m.minimum(normal, overflow))
    if name == "float8_e5m2":
        code = m.where(m.isnan(x), 0x7E, code)
    return convert(code | (bits(x) >> 24) & 0x80, "uint8")


def _shift_to_nearest_even(word: Value, places: int) -> Value:
    return (word + ((1 << places - 1) - 1) + (word >> places & 1)) >> places

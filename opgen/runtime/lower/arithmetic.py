"""The real primitives that are exact or correctly rounded, except for those in `division`."""

from collections.abc import Callable

from opgen import math as m
from opgen.runtime.lower.value import (
    Value,
    bits,
    fma,
    from_parts,
    intrinsic,
    library,
    lowers,
    parts,
    reinterpret,
)


def _instruction(name: str) -> Callable[..., Value]:
    return lambda x, *rest: x.like(getattr(x.builder, name)(x.llvm, *(y.llvm for y in rest)))


def _comparison(operator: str) -> Callable[[Value, Value], Value]:
    def compare(x: Value, y: Value) -> Value:
        if x.kind == "f":
            method = x.builder.fcmp_unordered if operator == "!=" else x.builder.fcmp_ordered
        else:
            method = x.builder.icmp_unsigned if x.is_unsigned else x.builder.icmp_signed
        return x.like(method(operator, x.llvm, y.llvm), "bool")

    return compare


def _float_function(name: str) -> Callable[..., Value]:
    """Returns a lowering that is one instruction. On a GPU, only libdevice can ask NVVM for it."""
    return lambda *args: (library if args[0].emitter.target.is_cuda else intrinsic)(name, *args)


for _primitive, _kinds, _name in [
    (m.add, "b", "or_"),
    (m.add, "i", "add"),
    (m.add, "f", "fadd"),
    (m.subtract, "i", "sub"),
    (m.subtract, "f", "fsub"),
    (m.multiply, "b", "and_"),
    (m.multiply, "i", "mul"),
    (m.divide, "f", "fdiv"),
    (m.bitwise_and, "bi", "and_"),
    (m.bitwise_or, "bi", "or_"),
    (m.bitwise_xor, "bi", "xor"),
]:
    lowers(_primitive, _kinds)(_instruction(_name))

for _primitive, _name in [
    (m.equal, "=="),
    (m.not_equal, "!="),
    (m.less, "<"),
    (m.less_equal, "<="),
    (m.greater, ">"),
    (m.greater_equal, ">="),
]:
    lowers(_primitive, "bif")(_comparison(_name))

for _primitive in (m.floor, m.ceil, m.trunc, m.rint, m.sqrt, m.copysign):
    lowers(_primitive, "f")(_float_function(_primitive.name))
lowers(m.abs, "f")(_float_function("fabs"))


@lowers(m.floor, "bi")
@lowers(m.ceil, "bi")
@lowers(m.trunc, "bi")
@lowers(m.rint, "bi")
@lowers(m.abs, "b")
@lowers(m.real, "bif")
@lowers(m.conj, "bif")
@lowers(m.stop_gradient, "bifc")
def unchanged(x: Value) -> Value:
    return x


@lowers(m.imag, "bif")
def zero(x: Value) -> Value:
    return x.constant(0)


@lowers(m.where, "bifc")
def where(condition: Value, x: Value, y: Value) -> Value:
    pairs = zip(parts(x), parts(y), strict=True)
    return from_parts([a.like(a.builder.select(condition.llvm, a.llvm, b.llvm)) for a, b in pairs])


@lowers(m.multiply, "f")
def multiply(x: Value, y: Value) -> Value:
    if not x.emitter.target.is_cuda:
        return x.like(x.builder.fmul(x.llvm, y.llvm))
    # NVVM and ptxas fuse a plain product into the next addition, which changes the low bits.
    name = "__nv_fmul_rn" if x.type == "float32" else "__nv_dmul_rn"
    return x.like(x.emitter.call(name, x.llvm.type, x.llvm, y.llvm))


@lowers(m.negative, "if")
def negative(x: Value) -> Value:
    return x.constant(-0.0) - x


@lowers(m.invert, "bi")
def invert(x: Value) -> Value:
    return x ^ x.constant(-1)


@lowers(m.abs, "i")
def integer_abs(x: Value) -> Value:
    return m.where(x < 0, -x, x)


@lowers(m.sign, "if")
def sign(x: Value) -> Value:
    return m.where(x > 0, x.constant(1), m.where(x < 0, x.constant(-1), abs(x)))


@lowers(m.signbit, "bif")
def signbit(x: Value) -> Value:
    return (bits(x) if x.kind == "f" else x) < 0


@lowers(m.copysign, "bi")
def integer_copysign(x: Value, y: Value) -> Value:
    return x if x.is_unsigned else m.where((x ^ y) < 0, -x, x)


@lowers(m.heaviside, "if")
def heaviside(x: Value, y: Value) -> Value:
    return m.where(x > 0, 1, m.where(x == 0, y, m.where(x < 0, 0, x)))


@lowers(m.maximum, "bif")
def maximum(x: Value, y: Value) -> Value:
    return m.where(m.isnan(x), x, m.where(x > y, x, y))


@lowers(m.minimum, "bif")
def minimum(x: Value, y: Value) -> Value:
    return m.where(m.isnan(x), x, m.where(x < y, x, y))


@lowers(m.fmax, "bif")
def fmax(x: Value, y: Value) -> Value:
    return m.where(m.isnan(y), x, m.where(x > y, x, y))


@lowers(m.fmin, "bif")
def fmin(x: Value, y: Value) -> Value:
    return m.where(m.isnan(y), x, m.where(x < y, x, y))


@lowers(m.isnan, "bif")
def isnan(x: Value) -> Value:
    return x != x


@lowers(m.isinf, "bif")
def isinf(x: Value) -> Value:
    return abs(x) == m.inf if x.kind == "f" else x != x


@lowers(m.isfinite, "bif")
def isfinite(x: Value) -> Value:
    return abs(x) < m.inf if x.kind == "f" else x == x


@lowers(m.nextafter, "f")
def nextafter(x: Value, y: Value) -> Value:
    stepped = reinterpret(m.where((x < y) == (x > 0), bits(x) + 1, bits(x) - 1), x.type)
    smallest = m.copysign(reinterpret(bits(x).constant(1), x.type), y)
    moved = m.where(x == y, y, m.where(x == 0, smallest, stepped))
    return m.where(m.isnan(x) | m.isnan(y), x + y, moved)


def _shift(instruction: str, x: Value, places: Value, beyond: Value) -> Value:
    """Returns the shifted `x`, or NumPy's result `beyond` where LLVM leaves the shift undefined."""
    shifted = _instruction(instruction)(x, places)
    if places.literal is not None:
        return shifted if 0 <= places.literal < x.width else beyond
    return m.where((places >= 0) & (places < x.width), shifted, beyond)


@lowers(m.left_shift, "i")
def left_shift(x: Value, places: Value) -> Value:
    return _shift("shl", x, places, x.constant(0))


@lowers(m.logical_right_shift, "i")
def logical_right_shift(x: Value, places: Value) -> Value:
    return _shift("lshr", x, places, x.constant(0))


@lowers(m.right_shift, "i")
def right_shift(x: Value, places: Value) -> Value:
    if x.is_unsigned:
        return logical_right_shift(x, places)
    return _shift("ashr", x, places, _instruction("ashr")(x, x.constant(x.width - 1)))


def scaled_hypot(x: Value, y: Value) -> tuple[Value, Value, Value]:
    """Returns hypot(x, y) * scale, scale and 1 / scale. The scale, 2^k, keeps squares in range."""
    edge, shift = (50, 90) if x.type == "float32" else (400, 700)
    larger = m.where(abs(x) > abs(y), abs(x), abs(y))
    huge, tiny = larger > 2.0**edge, larger < 2.0**-edge
    up, down = x.constant(2.0**shift), x.constant(2.0**-shift)
    scale = m.where(huge, down, m.where(tiny, up, 1))
    inverse = m.where(huge, up, m.where(tiny, down, 1))
    x, y = x * scale, y * scale
    return m.sqrt(fma(x, x, y * y)), scale, inverse


@lowers(m.hypot, "f")
def hypot(x: Value, y: Value) -> Value:
    length, _, inverse = scaled_hypot(x, y)
    return m.where(m.isinf(x) | m.isinf(y), m.inf, length * inverse)

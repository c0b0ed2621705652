"""Integer instructions at their edges, against Python's unbounded integers."""

from itertools import product

import numpy as np
import pytest

TYPES = ["s16", "u16", "s32", "u32", "s64", "u64"]
SHIFTS = np.array([0, 1, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 2**32 - 1], np.uint32)


def dtype_of(type):
    return np.dtype(f"{'i' if type[0] == 's' else 'u'}{int(type[1:]) // 8}")


def wrap(numbers, dtype):
    return np.array([n % 2**64 for n in numbers], np.uint64).astype(dtype)


def edges(type):
    half = 1 << (int(type[1:]) - 1)
    return wrap([0, 1, 2, 7, -1, -7, half - 1, half, half + 1, 0x9E3779B97F4A7C15], dtype_of(type))


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.fixture
def check(evaluate):
    """Compares PTX with a Python function on every combination of the inputs."""

    def check(body, type, reference, *inputs):
        actual = evaluate(body, dtype_of(type), *np.meshgrid(*inputs, indexing="ij"))
        expected = [reference(*row) for row in product(*(array.tolist() for array in inputs))]
        np.testing.assert_array_equal(actual.ravel(), wrap(expected, actual.dtype), err_msg=body)

    return check


@pytest.mark.parametrize("type", TYPES)
def test_arithmetic(check, type):
    references = {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul.lo": lambda a, b: a * b,
        "mul.hi": lambda a, b: a * b >> int(type[1:]),
        "div": lambda a, b: quotient(a, b) if b else -1,
        "rem": lambda a, b: a - b * quotient(a, b) if b else -1,
        "min": min,
        "max": max,
    }
    for name, reference in references.items():
        check(f"{name}.{type} d, a, b;", type, reference, edges(type), edges(type))


@pytest.mark.parametrize("type", TYPES[:4])
def test_multiply_add(check, type):
    bits, x = int(type[1:]), edges(type)
    wide = f"{type[0]}{2 * bits}"
    check(f"mul.wide.{type} d, a, b;", wide, lambda a, b: a * b, x, x)
    check(f"mad.wide.{type} d, a, b, c;", wide, lambda a, b, c: a * b + c, x, x, edges(wide))
    check(f"mad.hi.{type} d, a, b, c;", type, lambda a, b, c: (a * b >> bits) + c, x, x, x)


@pytest.mark.parametrize(("left", "right"), list(product(["s32", "u32"], repeat=2)))
@pytest.mark.parametrize(
    ("name", "bytes_each", "taken"),
    [("dp4a", 1, slice(4)), ("dp2a.lo", 2, slice(2)), ("dp2a.hi", 2, slice(2, 4))],
)
def test_dot_products(check, name, bytes_each, taken, left, right):
    def parts(number, type, size):
        return np.array([number], np.uint32).view(f"{dtype_of(type).kind}{size}").astype(int)

    def reference(a, b, c):
        return int(parts(a, left, bytes_each) @ parts(b, right, 1)[taken]) + c

    x = edges("u32")
    check(f"{name}.{left}.{right} d, a, b, c;", "u32", reference, x, x, x)


def test_signs_and_saturation(check):
    x = edges("s32")
    check("neg.s32 d, a;", "s32", lambda a: -a, x)
    check("abs.s32 d, a;", "s32", abs, x)
    check("add.sat.s32 d, a, b;", "s32", lambda a, b: min(max(a + b, -(2**31)), 2**31 - 1), x, x)


@pytest.mark.parametrize(
    ("chain", "reference"),
    [
        ("add.cc.u32 %r1, %r1, %r3; addc.u32 %r2, %r2, %r4;", lambda a, b: a + b),
        ("sub.cc.u32 %r1, %r1, %r3; subc.u32 %r2, %r2, %r4;", lambda a, b: a - b),
        (
            "mad.lo.cc.u32 %r1, %r3, %r4, %r1; madc.hi.u32 %r2, %r3, %r4, %r2;",
            lambda a, b: a + (b >> 32) * (b % 2**32),
        ),
        ("add.cc.u64 %rd7, a, b; addc.u32 %r1, 0, 0; mov.u32 %r2, 0;", lambda a, b: a + b >> 64),
    ],
)
def test_carry_chains(check, chain, reference):
    body = f"mov.b64 {{%r1, %r2}}, a; mov.b64 {{%r3, %r4}}, b; {chain} mov.b64 d, {{%r1, %r2}};"
    check(body, "u64", reference, edges("u64"), edges("u64"))


@pytest.mark.parametrize("type", TYPES)
def test_shifts_clamp(check, type):
    x = edges(type)
    check(f"shr.{type} d, a, b;", type, lambda a, n: a >> n, x, SHIFTS)
    check(f"shl.b{type[1:]} d, a, b;", type, lambda a, n: a << min(n, 64), x, SHIFTS)
    check(f"shr.{type} d, a, 64;", type, lambda a: a >> 64, x)


@pytest.mark.parametrize("mode", ["wrap", "clamp"])
def test_funnel_shifts(check, mode):
    def amount(n):
        return n % 32 if mode == "wrap" else min(n, 32)

    inputs = edges("u32"), edges("u32"), SHIFTS
    left, right = (f"shf.{way}.{mode}.b32 d, a, b, c;" for way in "lr")
    check(left, "u32", lambda a, b, n: (b << 32 | a) << amount(n) >> 32, *inputs)
    check(right, "u32", lambda a, b, n: (b << 32 | a) >> amount(n), *inputs)


@pytest.mark.parametrize("type", TYPES[2:])
def test_bit_fields(check, type):
    def extract(a, start, length):
        start, length = start % 256, length % 256
        field = (a >> start) % 2**length
        return field - 2**length if type[0] == "s" and 2 * field >= 2**length else field

    def insert(field, base, start, length):
        mask = (2 ** (length % 256) - 1) << start % 256
        return base & ~mask | field << start % 256 & mask

    x = edges(type)
    check(f"bfe.{type} d, a, b, c;", type, extract, x, SHIFTS, SHIFTS)
    check(f"bfi.b{type[1:]} d, a, b, c, e;", type, insert, x[-2:], x, SHIFTS, SHIFTS)


@pytest.mark.parametrize("bits", [32, 64])
def test_bit_counts(check, bits):
    x = edges(f"u{bits}")
    check(f"clz.b{bits} d, a;", "u32", lambda a: bits - a.bit_length(), x)
    check(f"popc.b{bits} d, a;", "u32", int.bit_count, x)
    check(f"brev.b{bits} d, a;", f"u{bits}", lambda a: int(f"{a:0{bits}b}"[::-1], 2), x)


@pytest.mark.parametrize("type", TYPES[2:])
def test_finding_the_highest_bit(check, type):
    def position(a):
        return max(a, ~a).bit_length() - 1

    def shift(a):
        return -1 if position(a) < 0 else int(type[1:]) - 1 - position(a)

    check(f"bfind.{type} d, a;", "u32", position, edges(type))
    check(f"bfind.shiftamt.{type} d, a;", "u32", shift, edges(type))


def test_three_input_logic(check):
    x = edges("u32")
    check("lop3.b32 d, a, b, c, 0xCA;", "u32", lambda a, b, c: a & b | ~a & c, x, x, x)
    check("lop3.b32 d, a, b, c, 0x96;", "u32", lambda a, b, c: a ^ b ^ c, x, x, x)


def test_byte_permutation(evaluate):
    selectors = np.array([0x3210, 0x0167, 0xFFFF4444, 0xF8B3], np.uint32)
    actual = evaluate("prmt.b32 d, 0x83020100, 0x07060504, a;", np.uint32, selectors)
    assert actual.tolist() == [0x83020100, 0x00010607, 0x04040404, 0x0000FF83]


@pytest.mark.parametrize("source", ["s8", "u16", "s32", "u64"])
@pytest.mark.parametrize("target", ["u8", "s16", "u32", "s64"])
def test_conversions(check, source, target):
    """The 64-bit registers are wider than most of these types, as `cvt` allows."""
    limits = np.iinfo(dtype_of(target))

    def cut(a, type):
        return int(wrap([a], dtype_of(type))[0])

    def saturate(a):
        return min(max(cut(a, source), limits.min), limits.max)

    x = np.concatenate([edges(type).astype(np.uint64) for type in TYPES])
    check(f"cvt.{target}.{source} d, a;", "u64", lambda a: cut(cut(a, source), target), x)
    check(f"cvt.sat.{target}.{source} d, a;", "u64", saturate, x)


@pytest.mark.parametrize("type", ["s32", "u64"])
def test_comparisons(check, type):
    x = edges(type)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        body = f"setp.{name}.{type} %p0, a, b; selp.u32 d, 1, 0, %p0;"
        check(body, "u32", getattr(int, f"__{name}__"), x, x)


def test_paired_and_negated_predicates(check):
    body = """
        setp.eq.s32 %p2, a, 7;
        setp.lt.and.s32 %p0|%p1, a, b, !%p2;
        mov.u32 d, 0;
        @%p0 add.u32 d, d, 1;
        @!%p1 add.u32 d, d, 2;
    """
    x = edges("s32")
    check(body, "u32", lambda a, b: (a < b and a != 7) + 2 * (a < b or a == 7), x, x)


def test_packing_into_four_parts(evaluate):
    body = "mov.b64 {%h0, %h1, _, %h3}, a; mov.b64 d, {%h3, 5, %h1, %h0};"
    assert evaluate(body, np.uint64, np.uint64([0x1111222233334444])) == 0x4444333300051111

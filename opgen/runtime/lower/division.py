"""Rounded quotients and their remainders. Nothing here traps, and floats match NumPy's bits."""

import numpy as np

from opgen import math as m
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.value import Value, fma, from_parts, library, lowers, parts, rarely


@lowers(m.trunc_divide, "i")
def integer_quotient(x: Value, y: Value) -> Value:
    overflows = y != y if x.is_unsigned else y == -1
    divisor = m.where((y == 0) | overflows, 1, y)
    if x.width == 64 or x.emitter.target.is_cuda:
        instruction = x.builder.udiv if x.is_unsigned else x.builder.sdiv
        quotient = x.like(instruction(x.llvm, divisor.llvm))
    else:
        # CPUs divide floats in vectors, and integers one by one. These floats have enough spare
        # bits that rounding never carries a quotient across an integer.
        exact = "float64" if x.width == 32 else "float32"
        ratio = convert(x, exact) / convert(divisor, exact)
        quotient = convert(ratio if x.width == 32 else convert(ratio, "int32"), x.type)
    return m.where(y == 0, 0, m.where(overflows, -x, quotient))


@lowers(m.halve, "ifc")
def halve(x: Value) -> Value:
    return m.trunc_divide(x, 2) if x.kind == "i" else from_parts([p * 0.5 for p in parts(x)])


@lowers(m.fmod, "i")
def integer_fmod(x: Value, y: Value) -> Value:
    return m.where(y == 0, 0, x - m.trunc_divide(x, y) * y)


def _has_other_sign(rest: Value, y: Value) -> Value:
    return (rest != 0) & ((rest < 0) != (y < 0))


@lowers(m.floor_divide, "i")
def integer_floor_divide(x: Value, y: Value) -> Value:
    quotient = m.trunc_divide(x, y)
    rest = m.where(y == 0, 0, x - quotient * y)
    return m.where(_has_other_sign(rest, y), quotient - 1, quotient)


@lowers(m.trunc_divide, "f")
def float_quotient(x: Value, y: Value) -> Value:
    return m.trunc(x / y)


@lowers(m.fmod, "f")
def float_fmod(x: Value, y: Value) -> Value:
    a, b = abs(x), abs(y)
    quotient = m.trunc(a / b)
    # While the float holds the quotient exactly, the quotient is right or one too large. The fused
    # subtraction is exact in both cases.
    rest = fma(-quotient, b, a)
    rest = m.where(a < b, a, m.where(rest < 0, rest + b, rest))
    inexact = (quotient >= 2.0 ** (np.finfo(x.type).nmant + 1)) & (b > 0) & (a < m.inf)
    return m.copysign(rarely(inexact, lambda: library("fmod", a, b), rest), x)


@lowers(m.remainder, "if")
def remainder(x: Value, y: Value) -> Value:
    rest = m.fmod(x, y)
    rest = m.where(_has_other_sign(rest, y), rest + y, rest)
    return m.copysign(rest, y) if x.kind == "f" else rest


@lowers(m.floor_divide, "f")
def float_floor_divide(x: Value, y: Value) -> Value:
    rest = m.fmod(x, y)
    # floor(x / y) would round first: 1.0 / 0.1 is 10.0, though 0.1 goes into 1.0 only 9 times.
    near = (x - rest) / y
    near = m.where(_has_other_sign(rest, y), near - 1, near)
    below = m.floor(near)
    whole = m.where(near - below > 0.5, below + 1, below)
    signs = m.copysign(1, x) * y
    return m.where(y == 0, x * m.copysign(m.inf, y), m.copysign(whole, signs))

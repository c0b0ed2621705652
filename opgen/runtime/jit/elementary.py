"""Real powers, exponentials, logarithms and trigonometry."""

from collections.abc import Callable

from opgen import math as m
from opgen.runtime.jit.value import Value, iterate, library, lowers


def _from_library(name: str) -> Callable[..., Value]:
    def call(*args: Value) -> Value:
        return m.cast(library(name, *(m.cast(arg, "float64") for arg in args)), args[0].type)

    return call


for _primitive in (
    *(m.cbrt, m.exp, m.exp2, m.expm1, m.log, m.log2, m.log10, m.log1p, m.sin, m.cos, m.tan),
    *(m.arcsin, m.arccos, m.arctan, m.arctan2, m.sinh, m.cosh, m.tanh),
    *(m.arcsinh, m.arccosh, m.arctanh, m.erf, m.erfc),
):
    lowers(_primitive, "f")(_from_library(_primitive.name.replace("arc", "a")))
lowers(m.power, "f")(_from_library("pow"))


@lowers(m.sigmoid, "f")
def sigmoid(x: Value) -> Value:
    small = m.exp(-abs(x))
    return m.where(x < 0, small, 1) / (1 + small)


@lowers(m.power, "i")
def integer_power(x: Value, y: Value) -> Value:
    def step(product: Value, base: Value, rest: Value) -> tuple[Value, ...]:
        return m.where(rest & 1, product * base, product), base * base, rest >> 1

    # Only 1 and -1 have whole negative powers, and those depend on the exponent's parity alone.
    exponent = m.where(y < 0, y & 1, y)
    product, _, _ = iterate(lambda _, __, rest: rest != 0, step, x.constant(1), x, exponent)
    return m.where((y < 0) & (abs(x) != 1), 0, product)

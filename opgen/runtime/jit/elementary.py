"""Real exponentials, logarithms and trigonometry."""

from collections.abc import Callable

from opgen import math as m
from opgen.runtime.jit.value import Value, library, lowers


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


@lowers(m.sigmoid, "f")
def sigmoid(x: Value) -> Value:
    small = m.exp(-abs(x))
    return m.where(x < 0, small, 1) / (1 + small)

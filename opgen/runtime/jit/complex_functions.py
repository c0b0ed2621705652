"""Elementary functions of complex numbers, with NumPy's branch cuts."""

from opgen import math as m
from opgen.runtime.jit.arithmetic import scaled_hypot
from opgen.runtime.jit.value import Value, join, lowers, parts


@lowers(m.exp, "c")
def exp(z: Value) -> Value:
    x, y = parts(z)
    size = m.exp(x)
    return join(size * m.cos(y), m.where(y == 0, y, size * m.sin(y)))


@lowers(m.log, "c")
def log(z: Value) -> Value:
    length, scale, _ = scaled_hypot(*parts(z))
    return join(m.log(length) - m.log(scale), m.angle(z))

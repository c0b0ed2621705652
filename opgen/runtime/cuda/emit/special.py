"""Cheaper float32 forms of primitives, which the planner picks where the graph allows them.

Most use the GPU's approximate instructions, and serve only results that are rounded to 16 bits.
All keep the primitive's NaN, infinities, signed zeros and subnormal numbers.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from opgen import math as m
from opgen.runtime.lower.error_function import ndtr_by_ratio
from opgen.runtime.lower.exponential import LOG2_E, exp_of_nonpositive
from opgen.runtime.lower.floats import horner
from opgen.runtime.lower.ptx import instruction
from opgen.runtime.lower.value import Value, fma

_ex2 = partial(instruction, "ex2.approx.ftz.f32")
_rcp = partial(instruction, "rcp.approx.ftz.f32")


def _exp(x: Value, log2_base: float = LOG2_E) -> Value:
    """Squares exp(x / 2), which stays normal where exp(x) is subnormal and would be flushed."""
    root = _ex2(x * (log2_base / 2))
    return root * root


def _sigmoid(x: Value) -> Value:
    small = _exp(abs(x), -LOG2_E)
    return m.where(x < 0, small, 1) * _rcp(1 + small)


def _tanh(x: Value) -> Value:
    near = x * horner(x * x, 1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835)
    far = fma(_rcp(_ex2(x * (2 * LOG2_E)) + 1), -2, 1)
    return m.where(abs(x) < 0.375, near, far)


def _logarithm(x: Value, gap: Value, base: float) -> Value:
    """Returns log(x), given `gap` = x - 1. Near 1, lg2's error is absolute, so a series is used."""
    series = horner(gap, *((-1) ** k / ((k + 1) * math.log(base)) for k in range(6)))
    far = instruction("lg2.approx.f32", x) * math.log(2, base)
    return m.where(abs(gap) < 0.125, gap * series, far)


class Approximation(NamedTuple):
    function: Callable[..., Value]
    # It adds at most this relative error, if each instruction is as far off as PTX allows.
    error: float


# For the functions that use `_exp`, most of the error comes from rounding an argument of up to 104.
APPROXIMATIONS = {
    "exp": Approximation(_exp, 9e-6),
    "exp2": Approximation(partial(_exp, log2_base=1), 1e-6),
    "sigmoid": Approximation(_sigmoid, 1e-5),
    "ndtr": Approximation(lambda x: ndtr_by_ratio(x, _exp(x * x, -LOG2_E / 2)), 2.5e-5),
    "tanh": Approximation(_tanh, 2e-6),
    "log": Approximation(lambda x: _logarithm(x, x - 1, math.e), 2e-6),
    "log2": Approximation(lambda x: _logarithm(x, x - 1, 2), 2e-6),
    "log10": Approximation(lambda x: _logarithm(x, x - 1, 10), 2e-6),
    "log1p": Approximation(lambda x: _logarithm(1 + x, x, math.e), 2.5e-6),
    "divide": Approximation(partial(instruction, "div.full.f32"), 3e-7),
    "reciprocal": Approximation(partial(instruction, "rcp.approx.f32"), 2e-7),
    "sqrt": Approximation(partial(instruction, "sqrt.approx.f32"), 2e-7),
    "rsqrt": Approximation(partial(instruction, "rsqrt.approx.f32"), 2e-7),
}

# This maps the name in a `Special` node to its function.
SPECIALS: dict[str, Callable[..., Value]] = {
    "exp_of_nonpositive": exp_of_nonpositive,
    **{name: approximation.function for name, approximation in APPROXIMATIONS.items()},
}

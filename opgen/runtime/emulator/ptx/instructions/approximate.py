"""The float32 instructions whose last bits PTX leaves open.

On request, each result is moved as far from the exact one as PTX allows, up or down as a hash
of the operands says. A test of a bound then meets the worst that a device may do, and a run still
repeats its own bits.
"""

from collections.abc import Callable
from typing import NamedTuple

from opgen.runtime.emulator.ptx.ir import SsaValue


class ErrorBound(NamedTuple):
    """Bounds an instruction's error. The bound is the largest of these three."""

    # These ulps are counted from the correctly rounded result.
    ulps: int = 0
    relative: float = 0
    absolute: float = 0


def _reciprocal(a: SsaValue) -> SsaValue:
    return a.like(1.0) / a


FUNCTIONS: dict[str, tuple[Callable[..., SsaValue], ErrorBound]] = {
    "div": (lambda a, b: a / b, ErrorBound(ulps=2)),
    "rcp": (_reciprocal, ErrorBound(ulps=1)),
    "sqrt": (lambda a: a.intrinsic("sqrt"), ErrorBound(relative=2**-23)),
    "rsqrt": (lambda a: _reciprocal(a.intrinsic("sqrt")), ErrorBound(relative=2**-22.9)),
    "ex2": (lambda a: a.intrinsic("exp2"), ErrorBound(ulps=2)),
    "lg2": (lambda a: a.intrinsic("log2"), ErrorBound(relative=2**-22, absolute=2**-22)),
    "sin": (lambda a: a.intrinsic("sin"), ErrorBound(absolute=2**-20.5)),
    "cos": (lambda a: a.intrinsic("cos"), ErrorBound(absolute=2**-20.5)),
    "tanh": (lambda a: a.intrinsic("tanh"), ErrorBound(relative=2**-11)),
}


def approximately(name: str, perturbs: bool, *operands: SsaValue) -> SsaValue:
    """Computes an instruction. Zeros, infinities and NaN are never perturbed, as PTX requires."""
    compute, bound = FUNCTIONS[name]
    exact = compute(*(operand.cast("fpext", "double") for operand in operands))
    nearest = exact.cast("fptrunc", "float")
    if not perturbs:
        return nearest
    mixed = operands[0].as_integer() * 0x9E3779B1 + operands[-1].as_integer() * 0x85EBCA6B
    goes_out = ((mixed ^ mixed >> 15) * 0x2C1B3C6D).test("slt", 0)
    if bound.ulps:
        step = mixed.like(bound.ulps).where(goes_out, -bound.ulps)
        moved = (nearest.as_integer() + step).view("float")
    else:
        moved = _within(exact, bound, goes_out)
    is_open = _is_ordinary(nearest) & _is_ordinary(moved)
    for operand in operands:
        is_open &= _is_ordinary(operand)
    return moved.where(is_open, nearest)


def _within(exact: SsaValue, bound: ErrorBound, goes_up: SsaValue) -> SsaValue:
    """Returns the furthest float32 on one side of `exact` that is within the bound."""
    error = (exact.intrinsic("fabs") * bound.relative).intrinsic("maxnum", bound.absolute)
    end = exact + error.where(goes_up, -error)
    rounded = end.cast("fptrunc", "float")
    is_beyond = (rounded.cast("fpext", "double") - exact).intrinsic("fabs").test("ogt", error)
    size = rounded.intrinsic("fabs").cast("fpext", "double")
    is_larger = size.test("ogt", exact.intrinsic("fabs"))
    word = rounded.as_integer()
    return (word + word.like(-1).where(is_larger, 1)).where(is_beyond, word).view("float")


def _is_ordinary(value: SsaValue) -> SsaValue:
    size = value.intrinsic("fabs")
    return size.test("ogt", 0.0) & size.test("olt", float("inf"))

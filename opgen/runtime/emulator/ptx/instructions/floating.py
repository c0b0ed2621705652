"""Floating-point arithmetic. Without fast-math flags, LLVM fuses nothing by itself."""

from collections.abc import Callable
from functools import partial
from operator import add, mul, sub, truediv

from opgen.runtime.emulator.ptx.instructions.approximate import FUNCTIONS, approximately
from opgen.runtime.emulator.ptx.instructions.rounding import ROUNDINGS, flush, rounded, saturate
from opgen.runtime.emulator.ptx.instructions.table import FLOATS, instruction
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import F32
from opgen.runtime.emulator.ptx.operation import Operation
from opgen.runtime.emulator.ptx.runtime.floats import canonical

_EXACT: dict[str, tuple[int, Callable[..., SsaValue]]] = {
    "add": (2, add),
    "sub": (2, sub),
    "mul": (2, mul),
    "div": (2, truediv),
    "fma": (3, lambda a, b, c: a.intrinsic("fma", b, c)),
    "mad": (3, lambda a, b, c: a.intrinsic("fma", b, c)),
    "rcp": (1, lambda a: a.like(1.0) / a),
    "sqrt": (1, lambda a: a.intrinsic("sqrt")),
}


@instruction("add sub mul", FLOATS)
def arithmetic(op: Operation) -> None:
    _exact(op, op.option(*ROUNDINGS) or "rn", can_saturate=True)


@instruction("fma mad", FLOATS)
def fused(op: Operation) -> None:
    _exact(op, op.require(*ROUNDINGS), can_saturate=True)


@instruction("div", FLOATS)
def divide(op: Operation) -> None:
    mode = op.require(*ROUNDINGS, *(("approx", "full") if op.type is F32 else ()))
    if mode == "approx":
        _evaluate(op, 2, partial(_divide_by_reciprocal, op.coroutine.perturbs))
    elif mode == "full":
        _evaluate(op, 2, partial(approximately, "div", op.coroutine.perturbs))
    else:
        _exact(op, mode)


@instruction("rcp sqrt", FLOATS)
def root(op: Operation) -> None:
    if mode := op.option(*ROUNDINGS):
        _exact(op, mode)
    else:
        approximate(op)


@instruction("rsqrt", FLOATS)
@instruction("ex2 lg2 sin cos tanh", "f32")
def approximate(op: Operation) -> None:
    op.require("approx")
    compute, _ = FUNCTIONS[op.name]
    if op.type is F32:
        _evaluate(op, 1, partial(approximately, op.name, op.coroutine.perturbs))
    elif op.name != "sqrt" and op.flag("ftz"):
        _evaluate(op, 1, lambda a: _in_high_word(compute, a))
    else:
        _evaluate(op, 1, compute)


@instruction("min max", FLOATS)
def extremum(op: Operation) -> None:
    """-0 is below +0, and a NaN loses to a number unless the instruction says `.NaN`."""
    propagates = op.type is F32 and op.flag("NaN")
    name = f"{op.name}imum" if propagates else f"{op.name}imumnum"
    _evaluate(op, 2, lambda a, b: a.intrinsic(name, b))


@instruction("neg abs", FLOATS)
def negate(op: Operation) -> None:
    (a,) = op.sources(op.type)
    if op.type is F32 and op.flag("ftz"):
        a = flush(a)
    op.result(-a if op.name == "neg" else a.intrinsic("fabs"))


@instruction("copysign", FLOATS)
def copy_sign(op: Operation) -> None:
    sign, magnitude = op.sources(op.type, op.type)
    op.result(magnitude.intrinsic("copysign", sign))


def _exact(op: Operation, mode: str, can_saturate: bool = False) -> None:
    arity, compute = _EXACT[op.name]
    saturates = can_saturate and op.type is F32 and op.flag("sat")

    def evaluate(*operands: SsaValue) -> SsaValue:
        result = rounded(ROUNDINGS[mode], compute, *operands)
        return saturate(result) if saturates else result

    _evaluate(op, arity, evaluate)


def _evaluate(op: Operation, arity: int, compute: Callable[..., SsaValue]) -> None:
    operands = op.sources(*[op.type] * arity)
    if op.type is F32 and op.flag("ftz"):
        op.result(canonical(flush(compute(*map(flush, operands)))))
    else:
        op.result(canonical(compute(*operands)))


def _divide_by_reciprocal(perturbs: bool, a: SsaValue, b: SsaValue) -> SsaValue:
    """`div.approx` multiplies by 1 / b, which is flushed to zero once b passes 2^126."""
    is_huge = b.intrinsic("fabs").test("ogt", 2.0**126)
    quotient = approximately("div", perturbs, a, b)
    return quotient.unless(is_huge, a * b.like(0.0).intrinsic("copysign", b))


def _in_high_word(compute: Callable[[SsaValue], SsaValue], a: SsaValue) -> SsaValue:
    """The `.approx.ftz.f64` forms read and produce only the upper 32 bits of a double."""
    high_word = 0xFFFFFFFF << 32
    result = flush(compute(flush((a.as_integer() & high_word).view("double"))))
    nearest = (result.as_integer() + (1 << 31)) & high_word
    return nearest.unless(result.is_nan(), 0x7FFFFFFF << 32).view("double")

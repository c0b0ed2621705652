"""Comparison, classification and selection."""

from opgen.runtime.emulator.ptx.instructions.rounding import flush
from opgen.runtime.emulator.ptx.instructions.table import FLOATS, SCALARS, instruction
from opgen.runtime.emulator.ptx.model import F32, PRED, SINK
from opgen.runtime.emulator.ptx.operation import Operation

_EQUALITY = {"eq": "eq", "ne": "ne"}
_ORDER = ("lt", "le", "gt", "ge")
# This maps PTX's predicates to LLVM's, by the first letter of the type.
_PREDICATES = {
    "b": _EQUALITY,
    "s": _EQUALITY | {name: f"s{name}" for name in _ORDER},
    "u": _EQUALITY
    | {name: f"u{name}" for name in _ORDER}
    | {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"},
    "f": {name: f"o{name}" for name in (*_EQUALITY, *_ORDER)}
    | {f"{name}u": f"u{name}" for name in (*_EQUALITY, *_ORDER)}
    | {"num": "ord", "nan": "uno"},
}

# These are masks for llvm.is.fpclass, and each covers both signs.
_NAN, _INFINITE, _NORMAL, _SUBNORMAL, _ZERO = 0x003, 0x204, 0x108, 0x090, 0x060
_CLASSES = {
    "finite": _NORMAL | _SUBNORMAL | _ZERO,
    "infinite": _INFINITE,
    "number": _INFINITE | _NORMAL | _SUBNORMAL | _ZERO,
    "notanumber": _NAN,
    "normal": _NORMAL | _ZERO,  # The ISA counts the zeros as normal.
    "subnormal": _SUBNORMAL,
}


@instruction("setp", SCALARS)
def set_predicate(op: Operation) -> None:
    predicates = _PREDICATES[op.type.name[0]]
    predicate, combine = predicates[op.require(*predicates)], op.option("and", "or", "xor")
    a, b, *other = op.sources(op.type, op.type, *([PRED] if combine else []))
    if op.type is F32 and op.flag("ftz"):
        a, b = flush(a), flush(b)
    holds = a.test(predicate, b)
    for target, negates in zip(op.destinations(), (False, True), strict=True):
        if target != SINK:
            value = ~holds if negates else holds
            op.write(target, value.apply(combine, *other) if combine else value)


@instruction("selp", SCALARS)
def select(op: Operation) -> None:
    a, b, condition = op.sources(op.type, op.type, PRED)
    op.result(a.where(condition, b))


@instruction("testp", FLOATS)
def classify(op: Operation) -> None:
    (a,) = op.sources(op.type)
    mask = op.code.constant("i32", _CLASSES[op.require(*_CLASSES)])
    op.result(op.code.call("i1", f"llvm.is.fpclass.{op.type.name}", a, mask))

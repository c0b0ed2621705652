"""Running sums, products and extremes, as a few values that a loop carries along."""

from dataclasses import dataclass

import numpy as np
from llvmlite import ir

from opgen import math as m
from opgen.language.symbols import empty_total
from opgen.runtime.lower.value import (
    Emitter,
    Value,
    as_value,
    element_type,
    from_parts,
    intrinsic,
    parts,
)

State = list[Value]
_COMBINE = {"sum": m.add, "prod": m.multiply, "max": m.maximum, "min": m.minimum}


@dataclass(frozen=True)
class Accumulator:
    """Combines terms into a total. A second plane, if any, sums the first one's rounding errors."""

    combine: str
    type: str
    planes: int

    def identity(self, emitter: Emitter) -> Value:
        return emitter.constant(empty_total(self.combine, self.type), self.type)

    def start(self, emitter: Emitter) -> State:
        return [self.identity(emitter)] * self.planes

    def term(self, value: Value) -> Value:
        return as_value(value.emitter, value, self.type)

    def add(self, state: State, term: Value) -> State:
        is_real_on_cpu = term.kind == "f" and not term.emitter.target.is_cuda
        if is_real_on_cpu and self.combine in ("max", "min"):
            # In this form the next turn waits for one instruction, and not for a test of NaN.
            is_better = term > state[0] if self.combine == "max" else term < state[0]
            return [m.where(m.isnan(term), m.nan, m.where(is_better, term, state[0]))]
        total = _COMBINE[self.combine](state[0], term)
        if self.planes == 1:
            return [total]
        # Knuth's two-sum gives exactly what the addition lost, whichever side was larger.
        minus = _minus_by_multiplier if is_real_on_cpu else m.subtract
        share = minus(total, state[0])
        return [total, state[1] + (minus(state[0], minus(total, share)) + (term - share))]

    def add_by_multiplier(self, state: State, term: Value) -> State:
        """Returns the same sum as `add`, but computes it as term * 1 + total.

        That runs on a CPU's multipliers, and leaves its adders free to widen the next terms.
        """
        if self.combine != "sum" or self.planes > 1 or term.kind != "f":
            return self.add(state, term)
        return [_multiply_add(term, 1, state[0])]

    def merge(self, first: State, second: State) -> State:
        if self.planes == 1:
            return self.add(first, second[0])
        return self.add([first[0], first[1] + second[1]], second[0])

    def result(self, state: State) -> Value:
        if self.planes == 1:
            return state[0]
        # Once a sum is infinite, its error is NaN.
        pairs = zip(parts(state[0]), parts(state[1]), strict=True)
        return from_parts([m.where(m.isfinite(lost), total + lost, total) for total, lost in pairs])


def _minus_by_multiplier(x: Value, y: Value) -> Value:
    return _multiply_add(y, -1, x)


def _multiply_add(y: Value, sign: int, x: Value) -> Value:
    """Returns y * sign + x, which runs beside the additions on a CPU with separate units."""
    builder, word = x.builder, ir.IntType(x.width)
    with builder.goto_entry_block():
        # LLVM would turn a product with a factor that it can see back into an addition.
        pattern = word(int(np.dtype(x.type).type(sign).view(f"int{x.width}")))
        hidden = builder.asm(ir.FunctionType(word, [word]), "", "=r,0", [pattern], False)
    factor = x.like(x.emitter.splat(builder.bitcast(hidden, element_type(x.type))))
    return intrinsic("fmuladd", y, factor, x)


class Variable:
    """Values that outlive a loop's iteration. LLVM keeps them in registers."""

    def __init__(self, values: State) -> None:
        self.forms = values
        self.slots = [[part.emitter.slot(part.llvm.type) for part in parts(v)] for v in values]
        self.set(values)

    def get(self) -> State:
        values = []
        for form, slots in zip(self.forms, self.slots, strict=True):
            pairs = zip(parts(form), slots, strict=True)
            values.append(from_parts([part.like(part.builder.load(slot)) for part, slot in pairs]))
        return values

    def set(self, values: State) -> None:
        for value, slots in zip(values, self.slots, strict=True):
            for part, slot in zip(parts(value), slots, strict=True):
                part.builder.store(part.llvm, slot)

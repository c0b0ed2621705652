"""Keeps costly values, such as softmax's exponentials, from one pass over a row for the next.

Each pass recomputes its values from the inputs, since a row may be too long to store. If the row is
short enough, a value that two passes compute in the same way is computed only once.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from llvmlite import ir

from opgen.language.symbols import Primitive, Symbol
from opgen.runtime.lower.value import Value

# Each kept value takes a row's worth of stack. LLVM drops a value that no later pass reads.
_MOST_KEPT = 2


class Recall:
    """Stores values on the stack. A pass has `turns` packs, a count that is already emitted."""

    def __init__(self, builder: ir.IRBuilder, turns: ir.Value) -> None:
        self.builder, self.turns, self.block = builder, turns, builder.block
        self.turn: ir.Value = None
        self.origins: dict[Hashable, int] = {}
        # Both map an origin to its stack buffer. `earlier` leaves out those of the current pass.
        self.earlier: dict[int, ir.Value] = {}
        self.kept: dict[int, ir.Value] = {}

    def run(self, formula: Callable[..., Sequence[Any]], inputs: Sequence["Known"]) -> list[Any]:
        results = formula(*inputs)
        self.earlier |= self.kept
        return [result.value if isinstance(result, Known) else result for result in results]

    def known(self, value: Value, recipe: Hashable, varies: bool, is_costly: bool) -> "Known":
        """Wraps a value that is computed by `recipe`. `varies` says if it changes along the row."""
        origin = self.origins.setdefault(recipe, len(self.origins))
        value = self._through(origin, value) if varies and is_costly else value
        return Known(self, value, origin, varies)

    def _through(self, origin: int, value: Value) -> Value:
        """Returns an earlier pass's copy of `value`, whose own code is then dead, or keeps one."""
        builder = self.builder
        if value.kind != "f" or value.half or value.type == "float":
            return value
        if origin in self.earlier:
            recalled = value.like(builder.load(builder.gep(self.earlier[origin], [self.turn])))
            recalled.dtype = value.dtype
            return recalled
        if origin not in self.kept and len(self.kept) < _MOST_KEPT:
            with builder.goto_block(self.block):
                self.kept[origin] = builder.alloca(value.llvm.type, self.turns)
            builder.store(value.llvm, builder.gep(self.kept[origin], [self.turn]))
        return value


class Known(Symbol):
    """A value and its origin, a number shared by all values that are computed in the same way."""

    def __init__(self, recall: Recall, value: Value, origin: int, varies: bool) -> None:
        self.recall, self.value, self.origin, self.varies = recall, value, origin, varies
        self.type, self.dtype, self.half = value.type, value.dtype, value.half

    def apply(self, primitive: Primitive, args: tuple[Any, ...]) -> "Known":
        value = primitive(*(arg.value if isinstance(arg, Known) else arg for arg in args))
        recipe = (primitive.name, *(a.origin if isinstance(a, Known) else repr(a) for a in args))
        varies = any(isinstance(arg, Known) and arg.varies for arg in args)
        is_costly = primitive.is_function or primitive.result == "draw"
        return self.recall.known(value, recipe, varies, is_costly)

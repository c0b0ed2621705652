"""Evaluates a formula's graph with PyTorch's own differentiable operators."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from opgen import math as m
from opgen.formula.graph import DTypeSymbol, Node, reachable
from opgen.language import dtypes
from opgen.language.draws import Draw
from opgen.language.operands import INDEX, SIZE, Operand
from opgen.language.symbols import COMPARISONS, EXTREMES, FormulaError, Typed
from opgen.runtime.call.geometry import Space


class Input(NamedTuple):
    # The value is a number, or a tensor with one axis per axis of the space.
    value: Any
    # The value is computed in `type`. It is stored as `dtype`, if that differs.
    type: str
    dtype: str | None = None


def _polygamma(order: Any, x: Any) -> Any:
    if order.dim():
        raise FormulaError("the order of m.polygamma differs from element to element")
    return torch.polygamma(int(order), x)


def _gamma_pdf(a: Any, x: Any) -> Any:
    """Works in float64, since the terms cancel if a is large."""
    a, x = a.double(), torch.where(x < 0, math.nan, x).double()
    return torch.exp(torch.xlogy(a - 1, x) - x - torch.where(a < 0, math.nan, a).lgamma())


def _logical_right_shift(x: Any, count: Any) -> Any:
    """Shifts arithmetically, and clears the copies of the sign bit that this brings in."""
    copies = torch.full_like(x, torch.iinfo(x.dtype).min) >> (count - 1)
    return torch.where(count == 0, x, (x >> count) & ~copies)


def _rint(z: Any) -> Any:
    return torch.complex(z.real.round(), z.imag.round()) if z.is_complex() else z.round()


# A primitive that is not listed has the same name and meaning in `torch` or `torch.special`.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "equal": torch.eq,
    "floor_divide": lambda x, y: torch.floor_divide(x.detach(), y.detach()),
    "gamma_pdf": _gamma_pdf,
    "halve": lambda x: x / 2,
    "heaviside": lambda x, y: torch.where(x == 0, y, (x > 0).to(y.dtype)),
    "imag": lambda z: z.imag if z.is_complex() else torch.zeros_like(z),
    "invert": torch.bitwise_not,
    "left_shift": torch.bitwise_left_shift,
    "logical_right_shift": _logical_right_shift,
    "polygamma": _polygamma,
    "power": torch.pow,
    "right_shift": torch.bitwise_right_shift,
    "rint": _rint,
    "sign": torch.sgn,
    "stop_gradient": torch.detach,
    "trunc_divide": lambda x, y: torch.div(x, y, rounding_mode="trunc"),
}
_TOTALS = {"sum": torch.sum, "prod": torch.prod, "max": torch.amax, "min": torch.amin}


def evaluate(
    results: Sequence[Node], inputs: Mapping[Operand, Input], space: Space, device: Any
) -> list[Any]:
    """Returns the value of each of `results`, as a tensor that broadcasts to the space."""
    evaluation = _Evaluation(space, device)
    for node in reachable(results):
        if node.op is not None:
            evaluation.compute(node)
        elif node.operand.role not in ("input", "output"):
            evaluation.read(node, evaluation.position(node.operand))
        else:
            evaluation.read(node, inputs[node.operand])
    return [evaluation.values[node] for node in results]


class _Evaluation:
    def __init__(self, space: Space, device: Any) -> None:
        self.space, self.device = space, device
        self.values: dict[Node, Any] = {}
        self.types: dict[Node, Typed] = {}

    def position(self, operand: Operand) -> Input:
        space = self.space
        if operand == SIZE or operand in space.precisions:
            return Input(math.prod(space.row), "int", space.precisions.get(operand))
        shape = space.row if operand == INDEX else space.shape
        return Input(torch.arange(math.prod(shape), device=self.device).reshape(shape), "int")

    def read(self, node: Node, given: Input) -> None:
        self.values[node] = self._convert(given.value, given.type)
        self.types[node] = Typed(given.type, given.dtype)

    def compute(self, node: Node) -> None:
        assert node.op is not None
        typed = tuple(map(self._typed, node.args))
        converted, result = node.op.signature(typed)
        if node.op.name in COMPARISONS + EXTREMES and dtypes.kind(converted[0]) == "i":
            # A weak integer may not fit the other argument's dtype.
            converted = "int64", "int64"
        args = [
            self._convert(self.values[arg] if isinstance(arg, Node) else arg, type)
            for arg, type in zip(node.args, converted, strict=True)
            if type is not None
        ]
        if node.op is m.cast:
            value = self._convert(args[0], typed[1])
        elif node.op is m.take:
            value = self._take(*args)
        elif isinstance(node.op, Draw):
            value = node.op.on_arrays(torch, args[0], args[1], *typed[2:])
        elif node.is_total:
            value = _TOTALS[node.op.name](self._by_row(args[0]), -1).reshape(self.space.rows)
        else:
            value = _function(node.op.name)(*args)
        self.values[node], self.types[node] = self._convert(value, result), Typed(result)

    def _typed(self, arg: Any) -> Any:
        if isinstance(arg, DTypeSymbol):
            return self.types[arg.node].dtype
        return self.types[arg] if isinstance(arg, Node) else arg

    def _convert(self, value: Any, type: str) -> Any:
        dtype = getattr(torch, dtypes.WEAK.get(type, type))
        if isinstance(value, int) and dtypes.kind(type) == "i":
            # An integer beyond int64 is in a branch that is never taken, or is only compared.
            value = torch.full((), dtypes.nearest("int64", value), device=self.device)
        if not isinstance(value, torch.Tensor):
            return torch.full((), value, dtype=dtype, device=self.device)
        is_dropping = value.is_complex() and dtypes.kind(type) not in "bc"
        return (value.real if is_dropping else value).to(dtype)

    def _by_row(self, value: Any) -> Any:
        """Returns `value` broadcast to the space, with the row's axes flattened into the last."""
        axes = self.space.row_axes
        moved = value.expand(self.space.shape).movedim(axes, tuple(range(-len(axes), 0)))
        return moved.flatten(-len(axes)) if axes else moved.unsqueeze(-1)

    def _take(self, value: Any, position: Any) -> Any:
        rows, positions, axes = self._by_row(value), self._by_row(position), self.space.row_axes
        length = rows.shape[-1]
        is_inside = (positions >= -length) & (positions < length)
        taken = rows.gather(-1, positions % max(length, 1))
        taken = torch.where(is_inside, taken, math.nan if rows.is_floating_point() else 0)
        if not axes:
            return taken.squeeze(-1)
        unflattened = taken.unflatten(-1, [self.space.shape[axis] for axis in axes])
        taken = unflattened.movedim(tuple(range(-len(axes), 0)), axes)
        if all(position.dim() == 0 or position.shape[axis] == 1 for axis in axes):
            for axis in axes:
                taken = taken.narrow(axis, 0, min(1, taken.shape[axis]))
        return taken


def _function(name: str) -> Callable[..., Any]:
    found = _FUNCTIONS.get(name) or getattr(torch.special, name, None) or getattr(torch, name, None)
    if found is None:
        raise FormulaError(f"PyTorch has no m.{name}")
    return found

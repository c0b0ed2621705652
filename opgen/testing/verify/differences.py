"""A gradient against finite differences of the order below, both computed in float64."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opgen import math as m
from opgen.formula.evaluate import Evaluation
from opgen.formula.graph import Node, reachable
from opgen.runtime import dtypes
from opgen.runtime.call import Call
from opgen.testing.verify import oracle
from opgen.testing.verify.compare import element, first
from opgen.testing.verify.numbers import Array, is_inexact, name_of, wide, widen
from opgen.testing.verify.subject import Args, Failed, Subject, flatten

# Their derivative is 0 by definition, though the sign of a complex number does change.
_HELD = (m.stop_gradient, m.sign)
# (step, relative error allowed), for functions computed in float64 and in float32.
_FINE, _COARSE = (2.0**-17, 1e-6), (2.0**-6, 5e-3)
# Where an element's slope takes an evaluation of its own, only so many are tried per tensor.
_MOST_PROBES = 6

Function = Callable[[Args], Args]


def check_gradient(subject: Subject, chain: list[Args], rng: np.random.Generator) -> str | None:
    """Raises Failed, or returns a note if only the formula's own convention explains the result."""
    lower = subject.lower
    assert lower is not None
    call = lower.infer(chain[-2])
    try:
        _Differences(subject, chain, partial(oracle.true_values, lower, call), rng).check()
    except Failed:
        outputs = lower.traced(call).outputs.values() if lower.bound.formula else ()
        used = {node.op for node in reachable(outputs)}
        if not used & {*_HELD, m.cast}:
            raise
        _Differences(subject, chain, _as_differentiated(lower, call, chain[-2]), rng).check()
        held = " and ".join(f"m.{op.name}" for op in _HELD if op in used)
        return f"finite differences hold {held} constant" if held else None
    return None


class _AsDifferentiated(Evaluation):
    """The function whose derivative a gradient is: `_HELD` values stay, and casts do not round."""

    held: dict[Node, Any]

    def compute(self, node: Node, args: tuple[Any, ...]) -> Any:
        if node.op is m.cast:
            args = (args[0], wide(dtypes.name_of(args[1])))
        value = super().compute(node, args)
        return self.held.setdefault(node, value) if node.op in _HELD else value


def _as_differentiated(lower: Subject, call: Call, at: Args) -> Function:
    held: dict[Node, Any] = {}

    def function(args: Args) -> Args:
        evaluation = oracle.evaluation(_AsDifferentiated, lower, call, call.args | _tensors(args))
        evaluation.held = held
        return oracle.formula_values(lower, call, evaluation)

    def _tensors(args: Args) -> Args:
        return {name: args[name] for name in lower.bound.tensor_names}

    function(oracle.widened(at))
    return function


class _Differences:
    """Slopes of the sum of each output times its incoming gradient, conjugated."""

    def __init__(
        self, subject: Subject, chain: list[Args], function: Function, rng: np.random.Generator
    ) -> None:
        assert subject.lower is not None
        self.subject, self.lower, self.function, self.rng = subject, subject.lower, function, rng
        self.at, own = oracle.widened(chain[-2]), chain[-1]
        self.gradients = oracle.true_values(subject, subject.infer(own), own)
        incoming = {
            old: own.get(f"{new}_grad") for old, new in subject.bound.renamed_outputs.items()
        }
        self.weights = {name: widen(array) for name, array in flatten(incoming)}
        self.centre = dict(flatten(function(self.at)))
        types = {name_of(v) for _, v in flatten(own) if isinstance(v, np.ndarray)}
        is_narrow = any(dtype != wide(dtype) for dtype in types)
        is_opaque = self.lower.is_self_checked and self.lower.bound.formula is None
        self.step = (_COARSE if is_narrow and is_opaque else _FINE)[0]
        self.precision = (_COARSE if is_narrow else _FINE)[1]

    def check(self) -> None:
        counts = [
            self._check_tensor(f"{own}_grad", old, position, np.asarray(gradient))
            for old, own in self.subject.bound.renamed.items()
            for position, gradient in _items(self.gradients.get(f"{own}_grad"))
        ]
        counts = [count for count in counts if count is not None]
        if counts and not any(counts):
            raise Failed(f"{self.lower.name} is NaN or jumps at every input: give it a sample=")

    def _check_tensor(
        self, output: str, name: str, position: int | None, gradient: Array
    ) -> int | None:
        """The number of slopes that were smooth enough to compare, if the tensor has slopes."""
        array = self.at[name] if position is None else self.at[name][position]
        if array is None or not is_inexact(name_of(array)) or not array.size:
            return None
        output += "" if position is None else f"[{position}]"
        if gradient.shape != array.shape:
            raise Failed(f"{output} has shape {gradient.shape}, and {name} has {array.shape}")

        def moved(shift: Array) -> Args:
            if position is None:
                return self.at | {name: array + shift}
            items = [x + shift if k == position else x for k, x in enumerate(self.at[name])]
            return self.at | {name: items}

        count = 0
        for mask, is_summed in self._probes(array):
            for direction in (1, 1j) if array.dtype.kind == "c" else (1,):
                step = self.step * np.maximum(abs(array), 0.125)
                step = step[mask].item() if is_summed else step
                slope, allowed = self._slope(moved, mask * direction, step, is_summed)
                claimed = np.real(widen(gradient) / direction)
                is_smooth = mask & np.isfinite(allowed)
                is_wrong = is_smooth & ~(abs(claimed - slope) <= allowed)
                if is_wrong.any():
                    index = first(is_wrong)
                    part = {1: ".real", 1j: ".imag"}[direction] * (array.dtype.kind == "c")
                    raise Failed(
                        f"{element(output, index)}{part} is {claimed[index]:.9g}, and finite "
                        f"differences of {self.lower.name} give "
                        f"{np.broadcast_to(slope, array.shape)[index]:.9g}"
                    )
                count += int(is_smooth.sum())
        return count

    def _probes(self, array: Array) -> Iterator[tuple[Array, bool]]:
        """The elements to move at once: all, where each touches only its own result."""
        shapes = {np.shape(value) for value in self.centre.values()}
        if self.lower.is_pointwise and shapes == {array.shape} and self._fills_space(array):
            yield np.ones(array.shape, bool), False
            return
        for place in self.rng.permutation(array.size)[:_MOST_PROBES]:
            yield np.asarray(np.arange(array.size) == place).reshape(array.shape), True

    def _fills_space(self, array: Array) -> bool:
        return all(np.size(value) <= array.size for _, value in flatten(self.at))

    def _slope(
        self, moved: Callable[[Array], Args], direction: Array, step: Any, is_summed: bool
    ) -> tuple[Array, Array]:
        """The slope and its uncertainty, which is infinite at a kink, a jump or a pole."""

        def weighted(terms: Callable[[str, Array], Array]) -> Array:
            parts = (terms(name, weight) for name, weight in self.weights.items())
            return np.asarray(sum(np.nansum(part) if is_summed else part for part in parts))

        def change(steps: int) -> Array:
            values = dict(flatten(self.function(moved(steps * step * direction))))

            def term(name: str, weight: Array) -> Array:
                value, centre = (
                    1.0 * np.reshape(v[name], weight.shape) for v in (values, self.centre)
                )
                gap = np.real(np.conj(weight) * (value - centre))
                # A result that is NaN throughout says nothing, and must not hide the others.
                is_unmoved = is_summed & (np.isnan(value) & np.isnan(centre) | (value == centre))
                return np.where(is_unmoved, np.nan, np.where(np.isnan(gap), np.inf, gap))

            return weighted(term) / step

        far_left, left, right, far_right = map(change, (-2, -1, 1, 2))
        near, far = (right - left) / 2, (far_right - far_left) / 4
        slope = (4 * near - far) / 3
        # The slopes from either side differ at a kink, and those over two widths at a jump.
        doubt = abs(2 * (right + left) - (far_right + far_left) / 2) + abs(near - far)
        size = weighted(
            lambda name, w: abs(w) * (1 + abs(np.reshape(1.0 * self.centre[name], w.shape)))
        )
        noise = size * (self.step**3 / step + self.precision / 100)
        is_smooth = doubt <= 100 * self.precision * abs(slope) + noise
        if is_summed and any(np.isnan(widen(self.centre[name])).any() for name in self.weights):
            is_smooth = is_smooth & (slope != 0)
        return slope, np.where(is_smooth, self.precision * abs(slope) + 2 * doubt + noise, np.inf)


def _items(value: Any) -> list[tuple[int | None, Any]]:
    if isinstance(value, list):
        return list(enumerate(value))
    return [] if value is None else [(None, value)]

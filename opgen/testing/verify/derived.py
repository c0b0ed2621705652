"""Compares a written gradient with the one that opgen derives. NumPy evaluates both in float64.

Unlike finite differences, this checks every element, at inputs of any magnitude.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from opgen import math as m
from opgen.codegen.traced import BoundFormula, Traced
from opgen.formula.derive import Seed, derive
from opgen.formula.graph import Graph, Node, reachable, substitute
from opgen.language import dtypes
from opgen.language.meta import broadcast
from opgen.language.operands import Operand
from opgen.language.symbols import FormulaError
from opgen.runtime.call.resolve import Call
from opgen.testing.verify import oracle
from opgen.testing.verify.compare import element, first
from opgen.testing.verify.numbers import Array, is_inexact, limits, name_of, wide, widen
from opgen.testing.verify.rounding import Bounded
from opgen.testing.verify.subject import Args, Failed, Subject, arrays_in

# The two may differ by these fractions of the gradient and of the largest incoming gradient.
_RELATIVE, _ABSOLUTE = 1e-4, 1e-7
# Inputs are given this relative error, so that at a kink the slope of either side passes.
_INPUT_ERROR = 1e-12


class Underivable(Exception):
    """opgen cannot differentiate `subject.lower`, or the written gradient has no float64 value."""


def check_against_derived(subject: Subject, chain: list[Args]) -> None:
    """Raises Failed if the gradients differ where the differentiated entry has a finite result."""
    lower = subject.lower
    assert lower is not None
    is_narrow = any(name_of(array) != wide(name_of(array)) for _, array in arrays_in(chain[-1]))
    if lower.bound.formula is None or (is_narrow and subject.bound.formula is None):
        raise Underivable
    call, own = lower.infer(chain[-2]), oracle.widened(chain[-1])
    outputs = subject.bound.renamed_outputs
    incoming = dict(arrays_in({old: own.get(f"{new}_grad") for old, new in outputs.items()}))
    wanted = {
        name: f"{subject.bound.renamed[name]}_grad"
        for name, array in arrays_in(chain[-2])
        if is_inexact(name_of(array))
        and f"{subject.bound.renamed.get(name)}_grad" in subject.bound.output_names
    }
    derivative = _Derivative(lower, call, oracle.widened(chain[-2]), incoming, tuple(wanted))
    # A saved result is given unrounded, so that only the mathematics is compared.
    saved = {outputs[old]: value for old, value in derivative.results.items()}
    own |= {name: value for name, value in saved.items() if own.get(name) is not None}
    claims = oracle.true_values(subject, subject.infer(chain[-1]), own)
    floor = _ABSOLUTE * max((np.max(abs(v), initial=0) for v in incoming.values()), default=0)
    for name, output in wanted.items():
        if claims[output] is None or np.shape(claims[output]) != chain[-2][name].shape:
            continue
        claimed, (value, error) = widen(claims[output]), derivative.gradient(name)
        allowed = _RELATIVE * abs(value) + floor + 4 * error
        is_wrong = np.isfinite(allowed) & ~(abs(claimed - value) <= allowed)
        if is_wrong.any():
            index = first(is_wrong)
            raise Failed(
                f"{element(output, index)} is {claimed[index]:.9g}, and the derivative of "
                f"{lower.name}'s formula is {value[index]:.9g}",
                index,
            )


class _Uncertain(Bounded):
    """Adds an error to each input, and to each cast, whose rounding a gradient may ignore."""

    def compute(self, node: Node, args: tuple[Any, ...]) -> Any:
        value = super().compute(node, args)
        if isinstance(value, np.ndarray) and value.dtype.kind in "fc":
            share = _INPUT_ERROR if node.op is None else 0
            if node.op is m.cast:
                share = float(limits(dtypes.name_of(args[1])).eps)
            self.errors[node] = self.errors[node] + share * np.nan_to_num(abs(value), posinf=0)
        return value


class _Derivative:
    def __init__(
        self, lower: Subject, call: Call, args: Args, incoming: Args, inputs: tuple[str, ...]
    ) -> None:
        assert lower.bound.formula is not None and call.space is not None
        self.formula, self.space, self.args = lower.bound.formula, call.space, args
        traced = lower.traced(call)
        self.nodes = _derive(self.formula, traced, tuple(incoming), inputs)
        given = call.args | {name: args[name] for name in lower.bound.tensor_names}
        given |= {_seed(k): np.reshape(v, call.space.outputs[k]) for k, v in incoming.items()}
        self.evaluation = oracle.evaluation(_Uncertain, lower, call, given)
        self.results = oracle.formula_values(lower, call, self.evaluation)
        values = [self.evaluation.value_of(node) for node in traced.outputs.values()]
        self.evaluation.run(self.nodes.values())
        self.is_lost: Any = np.zeros(self.space.shape, bool)
        for value in (*values, *map(self.evaluation.value_of, self.nodes.values())):
            self.is_lost = self.is_lost | ~np.isfinite(value)
        if self.formula.graph.has_rows:
            self.is_lost = self.is_lost.any(self.space.row_axes, keepdims=True)

    def gradient(self, name: str) -> tuple[Array, Array]:
        """Returns an input's gradient and its error, which is infinite where it has no value."""
        node, space, target = self.nodes[name], self.space, self.space.inputs[name]
        has_rows, operand = self.formula.graph.has_rows, self.formula.rows.operand
        is_per_row = has_rows and operand("input", name).map.column == "fixed"
        shape = broadcast(space.rows if is_per_row else space.shape, target)
        terms = np.broadcast_to(1.0 * widen(self.evaluation.value_of(node)), shape)
        errors = self.evaluation.error_of_terms(terms, self.evaluation.error_of(node))
        errors = np.broadcast_to(np.where(self.is_lost, np.inf, errors), shape)
        axes = tuple(axis for axis, size in enumerate(shape) if size != target[axis])
        value, error = (part.sum(axes).reshape(self.args[name].shape) for part in (terms, errors))
        return value if np.iscomplexobj(self.args[name]) else value.real, error


@lru_cache(maxsize=64)
def _derive(
    formula: BoundFormula, traced: Traced, outputs: tuple[str, ...], inputs: tuple[str, ...]
) -> dict[str, Any]:
    """Differentiates a copy of the graph, in which each output's gradient is one more input."""
    graph, operand = Graph(formula.graph.has_rows), formula.rows.operand
    leaves = (node for node in reachable(traced.outputs.values()) if node.op is None)
    copies = {node: graph.read(node.operand) for node in leaves}
    is_complex = any(dtypes.COMPLEX & {*group.dtypes} for group in formula.groups)
    with graph.tracing():
        values = substitute((traced.outputs[name] for name in outputs), copies)
        seeds = []
        for name, value in zip(outputs, values, strict=True):
            gradient = graph.read(Operand.input(_seed(name), operand("output", name).map))
            seeds.append(Seed(value, gradient, formula.is_per_row(name, value)))
        nodes = [graph.read(operand("input", name)) for name in inputs]
        try:
            return dict(zip(inputs, derive(graph, seeds, nodes, is_complex), strict=True))
        except FormulaError:
            raise Underivable from None


def _seed(output: str) -> str:
    return f"gradient of {output}"

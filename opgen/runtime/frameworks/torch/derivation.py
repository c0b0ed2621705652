"""Derives the gradients that no backward entry gives, when autograd first asks for them.

A formula is imported from the generated package and differentiated as the generator would have.
A composite is run again on the tensors, and differentiated through the ops that it calls.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor

from opgen import math as m
from opgen.formula.derive import Seed, derive
from opgen.formula.graph import Graph, Node, reachable
from opgen.language import dtypes
from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.language.operands import Operand
from opgen.language.symbols import FormulaError, Primitive
from opgen.runtime.call import registry
from opgen.runtime.call.arguments import each, map_tensors
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.checks import type_of_input
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call, infer
from opgen.runtime.call.source import run_passes
from opgen.runtime.frameworks.tape import is_derived
from opgen.runtime.frameworks.torch.primitives import Input, evaluate
from opgen.runtime.spec import Case, Formula


def derive_gradients(
    op: BaseOp, args: Sequence[Any], incoming: Sequence[Any], wanted: Sequence[bool]
) -> Sequence[Any]:
    """Returns a differentiable gradient or None per tensor input, given one per output."""
    if op.backward is None and not is_derived(op):
        raise NotImplementedError(f"{op.name} has no gradient: {op.no_gradient}")
    pairs = zip(op.outputs, incoming, strict=True)
    names = " and ".join(output.name for output, grad in pairs if grad is not None)
    refusal = f"{op.name}: no backward entry takes a gradient of {names}, and none can be derived"
    if isinstance(op.kernel, Formula):
        try:
            return _through_formula(infer(op, args), args, incoming, wanted)
        except FormulaError as error:
            raise NotImplementedError(f"{refusal}: {error}") from None
    try:
        return _through_ops(op, args, incoming, wanted)
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        reason = f"its kernel does not run on tensors that require grad ({error})"
        raise NotImplementedError(f"{refusal}: {reason}") from error


def _through_ops(
    op: BaseOp, args: Sequence[Any], incoming: Sequence[Any], wanted: Sequence[bool]
) -> Sequence[Any]:
    def alias(item: Any) -> Any:
        """Returns a view. One input may be computed from another, and only direct use counts."""
        return item.view_as(item) if _requires_grad(item) else item

    with torch.enable_grad():
        inputs = [map_tensors(alias, value) for value in args[: len(wanted)]]
        passed = (*inputs, *args[len(wanted) :])
        results = Backend.plan(registry.framework("torch"), op, passed, None, None)(passed, None)
    seeds = [
        (output, grad)
        for result, given in zip(results, incoming, strict=True)
        for output, grad in zip(each(result), each(given), strict=False)
        if grad is not None and output.requires_grad
    ]
    sources = [item for value in inputs for item in each(value) if _requires_grad(item)]
    if not seeds:
        return [None] * len(wanted)
    outputs, grads = zip(*seeds, strict=True)
    options = {"create_graph": torch.is_grad_enabled(), "allow_unused": True}
    found = iter(torch.autograd.grad(outputs, sources, grads, **options))
    return [
        map_tensors(lambda item: next(found) if _requires_grad(item) else None, value)
        for value in inputs
    ]


def _requires_grad(item: Any) -> bool:
    return isinstance(item, Tensor) and item.requires_grad


def _through_formula(
    call: Call, args: Sequence[Any], incoming: Sequence[Any], wanted: Sequence[bool]
) -> Sequence[Any]:
    op, case, space = call.op, call.case, call.space
    assert case is not None and space is not None
    pairs = zip(op.outputs, incoming, strict=True)
    seeds = {case.outputs[output.name]: grad for output, grad in pairs if grad is not None}
    names = tuple(arg.name for arg, is_wanted in zip(op.tensors, wanted, strict=True) if is_wanted)
    is_complex = any(dtypes.kind(dtype) == "c" for dtype in call.promoted.values())
    nodes = _derived(op, case, tuple(seeds), names, is_complex)
    given = {arg.name: value for arg, value in zip(op.args, args, strict=True)}
    inputs = {}
    for operand in (node.operand for node in reachable(nodes.values()) if node.op is None):
        if operand.role == "input":
            inputs[operand] = _input(call, operand.name, given[operand.name])
        elif operand.role == "output":
            grad = seeds[case.outputs[operand.name]].reshape(space.outputs[operand.name])
            inputs[operand] = Input(grad, dtypes.computed_as(dtypes.name_of(grad.dtype)))
    device = next(iter(seeds.values())).device
    values = dict(zip(nodes, evaluate(list(nodes.values()), inputs, space, device), strict=True))
    return [
        _gather(call, arg.name, values[arg.name]) if arg.name in values else None
        for arg in op.tensors
    ]


def _input(call: Call, name: str, value: Any) -> Input:
    assert call.space is not None
    if isinstance(value, Meta):
        raise FormulaError(f"it depends on {name}, which {call.op.backward} does not save")
    if name not in call.promoted:
        value = call.args[name]
    if (type := type_of_input(call, name, value)) in dtypes.WEAK:
        return Input(value, type)
    aligned = value if is_number(value) else value.reshape(call.space.inputs[name])
    return Input(aligned, type, call.args[name].dtype_name)


def _gather(call: Call, name: str, shares: Any) -> Any:
    """Returns an input's gradient, by summing its shares from each element or row of the space."""
    assert call.space is not None
    meta, space = call.args[name], call.space
    formula = cast(Formula, call.op.kernel)
    is_by_row = formula.axes and formula.operand("input", name).map.column == "fixed"
    if shares.is_complex() and dtypes.kind(meta.dtype_name) != "c":
        shares = shares.real
    total = shares.expand(space.rows if is_by_row else space.shape).sum_to_size(space.inputs[name])
    return total.reshape(meta.shape).to(getattr(torch, meta.dtype_name))


@cache
def _derived(
    op: BaseOp, case: Case, outputs: tuple[Operand, ...], inputs: tuple[str, ...], is_complex: bool
) -> dict[str, Node]:
    """Returns the non-zero input gradients. An output's operand stands for its gradient."""
    assert isinstance(op.kernel, Formula)
    graph = Graph(has_rows=op.kernel.axes is not None)
    graph.rewrite = _open_sign if is_complex and is_derived(op) else None
    with graph.tracing():
        known = run_passes(op.package, op.name, case, graph.read, graph.apply)
        seeds = [Seed(known[out], graph.read(out), case.writers[out].per_row) for out in outputs]
        sources = [graph.read(op.kernel.operand("input", name)) for name in inputs]
        gradients = derive(graph, seeds, sources, is_complex)
    pairs = zip(inputs, gradients, strict=True)
    return {name: node for name, node in pairs if isinstance(node, Node)}


def _open_sign(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    """Rewrites a complex `m.sign` in a gradient, where it is abs's derivative and not constant."""
    if primitive is not m.sign:
        return None
    return m.where(args[0] == 0, 0, args[0] / m.abs(args[0]))

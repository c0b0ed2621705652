"""Ops that are built from other ops: composite kernels and `invoke`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from opgen.language.meta import Meta
from opgen.language.symbols import ON_ARRAYS
from opgen.runtime.call.arguments import each, positional_args
from opgen.runtime.call.arrays import Arrays, Outs, Run
from opgen.runtime.call.package import Package
from opgen.runtime.call.resolve import Call
from opgen.runtime.spec import Composite


def plan_composite(backend: Arrays, call: Call, kernel: Composite) -> Run:
    op = call.op
    function = op.package.find(kernel.source).function
    call_formula = partial(_call_formula, backend, op.package)

    def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        arrays = backend.materialize(call, args, backend.first_array(args + (outs or ())))
        token = ON_ARRAYS.set(call_formula)
        try:
            result = function(op.package.module, *op.kernel_args(arrays))
        finally:
            ON_ARRAYS.reset(token)
        results = [result] if len(op.outputs) == 1 else each(result)
        if len(results) != len(op.outputs):
            raise TypeError(
                f"{op.name}: the kernel gave {len(results)} results for {len(op.outputs)} outputs"
            )
        return deliver(backend, call, args, results, outs)

    return run


def _call_formula(
    backend: Arrays, package: Package, function: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """Runs a formula for a composite. Given lists of tensors, it runs on each item in turn.

    Each output is then a list too. A GPU serves all the items in one launch.
    """
    if (op := package.ops.get(f"_{function.__name__}")) is None:
        raise TypeError(
            f"{package.name} has no kernel for {function.__name__}: a composite must call a "
            "formula by its own name, or through a function in the same file"
        )
    args = positional_args(function, args, kwargs)
    lengths = {
        arg.name: len(value)
        for arg, value in zip(op.args, args, strict=True)
        if arg.is_tensor and isinstance(value, list | tuple)
    }
    if not lengths:
        return op.public(op.run(args))
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"{op.kernel.name}: its lists must be equally long, but {found} items")
    items = [
        tuple(v[k] if arg.name in lengths else v for arg, v in zip(op.args, args, strict=True))
        for k in range(max(lengths.values()))
    ]
    results = backend.together([partial(op.run, item) for item in items])
    return op.public([[result[k] for result in results] for k in range(len(op.outputs))])


def plan_invoke(backend: Arrays, call: Call) -> Run:
    op = call.op
    target = op.package.ops[op.kernel.name]

    def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        results = target.visible(target.run(op.kernel_args(op.check(args))))
        return deliver(backend, call, args, results, outs)

    return run


def deliver(
    backend: Arrays, call: Call, args: Sequence[Any], results: Sequence[Any], outs: Outs
) -> list[Any]:
    """Checks results against infer-meta, copies any that are shared, and then writes `outs`."""
    op = call.op
    like = backend.first_array((*args, *results, *(outs or ())))
    taken = [item for value in args for item in each(value) if backend.owns(item)]
    copies: list[partial[None]] = []

    def settle(name: str, result: Any, meta: Meta) -> Any:
        if not backend.owns(result):
            raise TypeError(f"{op.name}: the kernel gave {type(result).__name__} for {name}")
        result = backend.as_array(result)
        actual = backend.meta(result)
        if actual.shape != meta.shape:
            raise ValueError(
                f"{op.name}: the kernel gave {actual} for {name}; infer-meta says {meta}"
            )
        shared = any(backend.may_overlap(result, other) for other in taken)
        if actual != meta or shared or backend.why_read_only(result):
            source, result = result, backend.empty(meta, like)
            copies.append(partial(backend.copy, result, source))
        taken.append(result)
        return result

    settled: list[Any] = []
    for output, result in zip(op.outputs, results, strict=True):
        metas = each(call.outputs[output.name])
        if result is None and op.forward:
            # As in a formula, a gradient of None is zero.
            result = [backend.full(meta, 0, like) for meta in metas]
        if metas and len(each(result)) != len(metas):
            raise ValueError(
                f"{op.name}: the kernel gave {len(each(result))} arrays for {output.name}; "
                f"infer-meta says {len(metas)}"
            )
        arrays = [settle(output.name, *pair) for pair in zip(each(result), metas, strict=False)]
        is_absent = call.outputs[output.name] is None
        settled.append(None if is_absent else arrays if output.is_list else arrays[0])
    backend.together(copies)
    if outs is None:
        return settled
    written = [
        pair
        for out, result in zip(outs, settled, strict=True)
        for pair in zip(each(out), each(result), strict=False)
    ]
    backend.check_targets(op, [target for target, _ in written])
    backend.together([partial(backend.copy, target, result) for target, result in written])
    return [
        result if out is None or result is None else out
        for out, result in zip(outs, settled, strict=True)
    ]

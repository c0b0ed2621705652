"""Checks what a composite or a plug-in's kernel returns, and hands it to the caller."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from opgen.language.dtypes import name_of
from opgen.language.meta import Meta, may_be_equal
from opgen.runtime.call.arguments import each
from opgen.runtime.call.arrays import Arrays, Outs
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call


def quick_check(
    backend: Arrays, call: Call, carries: Collection[str]
) -> Callable[[list[Any], list[Any]], bool]:
    """Returns a test of whether `deliver` would leave results alone, given the call's arrays.

    The test appends to that list of arrays, and turns NumPy's scalars into arrays in the results.
    """
    checked = [
        (position, meta.shape, meta.dtype_name)
        for position, meta in enumerate(call.outputs.values())
        if isinstance(meta, Meta)
    ]
    absent = [position for position, meta in enumerate(call.outputs.values()) if meta is None]
    lists = [name for name, meta in call.outputs.items() if isinstance(meta, list)]
    may_overlap, why_read_only = backend.may_overlap, backend.why_read_only

    def is_ready(results: list[Any], taken: list[Any]) -> bool:
        kind = type(taken[0])
        for position, shape, dtype in checked:
            if type(result := results[position]) is not kind:
                if not backend.owns(result):
                    return False
                result = results[position] = backend.as_array(result)
                backend.meta(result)
            fits = result.shape == shape or may_be_equal(result.shape, shape)
            if not fits or name_of(result.dtype) != dtype or why_read_only(result):
                return False
            for other in taken:
                if may_overlap(result, other):
                    return False
            taken.append(result)
        for position in absent:
            results[position] = None
        return True

    # Only arrays that follow the standard are sure to have a shape and a dtype.
    return is_ready if backend.has_namespace and {*lists} <= {*carries} else lambda *_: False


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
        if not may_be_equal(actual.shape, meta.shape):
            raise ValueError(
                f"{op.name}: the kernel gave {actual} for {name}; infer-meta says {meta}"
            )
        meta = meta.with_shape(actual.shape)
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
    return settled if outs is None else write_outs(backend, op, settled, outs)


def write_outs(
    backend: Arrays, op: BaseOp, results: Sequence[Any], outs: Sequence[Any]
) -> list[Any]:
    """Copies results to the caller's arrays, and returns the call's outputs."""
    pairs = list(zip(outs, results, strict=True))
    written = [pair for out, result in pairs for pair in zip(each(out), each(result), strict=False)]
    backend.check_targets(op, [target for target, _ in written])
    for target, result in written:
        if (given := backend.meta(target)) != (made := backend.meta(result)):
            raise ValueError(f"{op.name}: out is {given}, and must be {made} to take the result")
    backend.together([partial(backend.copy, target, result) for target, result in written])
    return [result if out is None or result is None else out for out, result in pairs]

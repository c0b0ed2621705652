"""Runs the ops that call other ops on real arrays: composites that are not traced, and `invoke`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from opgen.language.dtypes import is_number
from opgen.language.symbols import ON_ARRAYS
from opgen.runtime.call.arguments import each
from opgen.runtime.call.arrays import LIKE, Arrays, Outs, Run
from opgen.runtime.call.delivery import deliver
from opgen.runtime.call.formulas import call_formula
from opgen.runtime.call.resolve import Call
from opgen.runtime.spec import Source


def plan_composite(backend: Arrays, call: Call, source: Source, planned: Sequence[Any]) -> Run:
    op, count = call.op, len(call.op.tensors)
    function = partial(op.package.find(source).function, op.package.ops_for(source))
    formulas = partial(call_formula, backend.together, op.package)
    # The plan's key holds the attributes, unless they vary, so they need no second check.
    attributes = tuple(planned[count:])
    are_arrays = all(
        not is_number(item) for value in planned[:count] for item in each(value)
    ) and not any(arg.varies or (arg.is_list and arg.is_tensor) for arg in op.args)

    def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        like = backend.first_array(args + (outs or ()))
        arrays = args[:count] + attributes if are_arrays else backend.materialize(call, args, like)
        tokens = ON_ARRAYS.set(formulas), LIKE.set(like)
        try:
            result = function(*op.kernel_args(arrays))
        finally:
            ON_ARRAYS.reset(tokens[0])
            LIKE.reset(tokens[1])
        results = [result] if len(op.outputs) == 1 else each(result)
        if len(results) != len(op.outputs):
            raise TypeError(
                f"{op.name}: the kernel gave {len(results)} results for {len(op.outputs)} outputs"
            )
        return deliver(backend, call, args, results, outs)

    return run


def plan_invoke(backend: Arrays, call: Call) -> Run:
    op = call.op
    target = op.package.ops[op.kernel.name]

    def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        results = target.visible(target.run(op.kernel_args(op.check(args))))
        return deliver(backend, call, args, results, outs)

    return run

"""Reduces a view of a contiguous NumPy array, of any number of steps, to one constructor call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgen.runtime.call.arguments import each
from opgen.runtime.call.arrays import Outs, Run


def shortened(run: Run, args: tuple[Any, ...]) -> Run:
    """Returns a plan like `run`, for an op whose one output is made of views of one argument."""
    (result,) = run(args, None)
    sources = [
        position
        for position, value in enumerate(args)
        for item in each(value)
        if isinstance(item, np.ndarray) and all(np.may_share_memory(v, item) for v in each(result))
    ]
    position = sources[0] if len(sources) == 1 else None
    if (
        position is None
        or type(source := args[position]) is not np.ndarray
        or not source.flags.forc
    ):
        return run
    start, ndarray = source.ctypes.data, np.ndarray
    layouts = [(v.shape, v.dtype, v.ctypes.data - start, v.strides) for v in each(result)]

    def several(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        x = args[position]
        return (
            [ndarray(shape, dtype, x, offset, steps) for shape, dtype, offset, steps in layouts],
        )

    if isinstance(result, list):
        return several
    shape, dtype, offset, strides = layouts[0]
    return lambda args, outs: (ndarray(shape, dtype, args[position], offset, strides),)

"""Reduces a view of a contiguous NumPy array, of any number of steps, to one constructor call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgen.runtime.call.arguments import each
from opgen.runtime.call.arrays import Outs, Run


def shortened(run: Run, args: tuple[Any, ...]) -> Run:
    """Returns a plan like `run`, for an op with one output that is a view of its first argument."""
    source = args[0]
    if type(source) is not np.ndarray or not (source.flags.forc and source.size):
        return run
    (result,) = run(args, None)
    if not all(view.size and np.may_share_memory(view, source) for view in each(result)):
        return run
    start, ndarray = source.ctypes.data, np.ndarray
    layouts = [(v.shape, v.dtype, v.ctypes.data - start, v.strides) for v in each(result)]

    def several(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        x = args[0]
        return (
            [ndarray(shape, dtype, x, offset, steps) for shape, dtype, offset, steps in layouts],
        )

    if isinstance(result, list):
        return several
    shape, dtype, offset, strides = layouts[0]
    return lambda args, outs: (ndarray(shape, dtype, args[0], offset, strides),)

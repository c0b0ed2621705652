"""Runs an op that calls a library as one task, on whole NumPy arrays."""

from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import dask
import dask.array as da
import numpy as np

from opgen.language import seeds
from opgen.language.meta import Meta
from opgen.runtime.call.arguments import each, map_tensors
from opgen.runtime.call.arrays import Needs, on_host
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call


def apply_whole(call: Call, args: Sequence[Any]) -> list[Any]:
    """Returns the call's outputs as lazy arrays of one chunk each."""
    op, split = call.op, len(call.op.tensors)
    needs = tuple(metas is not None for metas in call.outputs.values())
    # The seed is drawn now, so that a random op gives the same values at every compute().
    task = partial(_run, op, tuple(op.check(args)[split:]), needs, seeds.draw())
    results = dask.delayed(task, name=op.name, pure=False)(*args[:split])
    positions = count()

    def lazy(meta: Meta) -> Any:
        like = np.empty((0,) * meta.ndim, meta.dtype)
        return da.from_delayed(results[next(positions)], meta.shape, meta=like)

    return [map_tensors(lazy, metas) for metas in call.outputs.values()]


def _run(op: BaseOp, attributes: tuple[Any, ...], needs: Needs, seed: int, *tensors: Any) -> Any:
    with on_host(), seeds.drawn_from(count(seed).__next__):
        results = op.run(tensors + attributes, None, needs)
    return [array for result in results for array in each(result)]

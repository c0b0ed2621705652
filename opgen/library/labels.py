"""Ops that prepare class labels."""

from typing import Any

import numpy as np

from opgen import FLOATS, INTS, composite, elementwise, reduction, require, rowwise
from opgen import math as m
from opgen.library._pointwise import WIDE_INTS, Value
from opgen.library._pointwise_references import Array, precise


def _label_smooth_reference(label: Array, prior_dist: Array, epsilon: float) -> Array:
    prior = (
        np.reciprocal(np.longdouble(label.shape[-1:] or 1)) if prior_dist is None else prior_dist
    )
    return precise(label) * (1 - np.longdouble(epsilon)) + prior * epsilon


def _prior(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    return rng.uniform(0, 1, shape[-1:])


@rowwise(
    dtypes=FLOATS,
    reference=_label_smooth_reference,
    sample={"prior_dist": _prior, "epsilon": [0.1, 0.0, 0.75]},
    tolerance=(3, 1),
)
def label_smooth(label: Value, prior_dist: Value, epsilon: Value) -> Value:
    """(1 - epsilon) * label + epsilon * prior_dist. The default is uniform along the last axis."""
    share = epsilon / m.size() if prior_dist is None else epsilon * prior_dist
    return (1 - epsilon) * label + share


def _shard_index_reference(
    input: Array, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> Array:
    shard, offset = np.divmod(input, np.ceil(index_num / nshards).astype(np.int64))
    return np.where(shard == shard_id, offset, ignore_value)


def _ids(rng: Any, shape: Any, dtype: Any, args: Any) -> Array:
    return rng.integers(0, args["index_num"], (*shape, 1))


@reduction(dtypes=INTS)
def _are_labels(label: Value, count: int, ignored: int) -> Value:
    return m.all((label >= 0) & (label < count) | (label == ignored))


@elementwise(dtypes=WIDE_INTS)
def _offset_in_range(input: Value, start: int, end: int, ignore_value: int) -> Value:
    return m.where((input >= start) & (input < end), input - start, ignore_value)


@composite(
    dtypes=WIDE_INTS,
    traced=True,
    reference=_shard_index_reference,
    sample={"input": _ids, "index_num": [20, 2], "nshards": [3, 4], "shard_id": [1, 0, 2]},
    tolerance=0,
)
def shard_index(
    ops: Any, input: Array, index_num: int, nshards: int, shard_id: int, ignore_value: int
) -> Array:
    """Cuts the indices below index_num into nshards ranges, and gives each index's offset in the
    range shard_id. An index outside that range gives ignore_value.
    """
    if min(index_num, nshards) < 1:
        raise ValueError("index_num and nshards must be at least 1")
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_id is {shard_id}, and must be from 0 to {nshards - 1}")
    require(_are_labels(input, index_num, 0), f"input must be from 0 to {index_num - 1}")
    size = -(-index_num // nshards)
    start, end = (min(shard * size, index_num) for shard in (shard_id, shard_id + 1))
    return _offset_in_range(input, start, end, ignore_value)

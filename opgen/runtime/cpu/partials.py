"""Accumulators in memory: a copy per task that needs one, combined in a fixed order afterwards."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.runtime import dtypes
from opgen.runtime.jit.variant import accumulator_of, identity_of
from opgen.runtime.job import Operand, dense_strides

_UFUNCS = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


class Partials:
    """The accumulators of `target`, which is a total or an output that is summed."""

    def __init__(self, target: Operand, combine: str, order: tuple[int, ...]) -> None:
        self.target, self.combine = target, combine
        dtype, self.planes = accumulator_of(combine, target.type, is_cuda=False)
        strides = dense_strides(target.shape, order, dtypes.itemsize(dtype))
        self.operand = replace(target, dtype=dtype, strides=strides, swapped=False)
        self.plane_bytes = target.size * dtypes.itemsize(dtype)
        self.bytes = self.planes * self.plane_bytes
        self.copies = 1
        self._size = target.size
        self._dtype = dtypes.numpy_dtype(dtype)
        self._identity = identity_of(combine, dtype)
        self._stored_shape = tuple(target.shape[axis] for axis in order)
        self._axes = tuple(order.index(axis) for axis in range(len(order)))

    def start(self) -> NDArray[Any]:
        shape = (self.copies, self.planes, self._size)
        if self._identity == 0:
            return np.zeros(shape, self._dtype)
        partials = np.empty(shape, self._dtype)
        partials.fill(self._identity)
        return partials

    def finish(self, partials: NDArray[Any], values: list[Any]) -> None:
        """Leaves a total in its slot, in the accumulator's dtype, or rounds a sum to its output."""
        if self.target.role == "total" and self.copies == self.planes == 1:
            values[self.target.slot] = partials
        else:
            self._combine(partials, values)

    @np.errstate(all="ignore")
    def _combine(self, partials: NDArray[Any], values: list[Any]) -> None:
        planes = partials[0] if self.copies == 1 else _UFUNCS[self.combine].reduce(partials)
        combined = planes[0]
        if self.planes == 2:
            total, lost = combined.view(np.float64), planes[1].view(np.float64)
            np.add(total, lost, out=total, where=np.isfinite(lost))
        if self.target.role == "total":
            values[self.target.slot] = combined
        else:
            aligned = combined.reshape(self._stored_shape).transpose(self._axes)
            values[self.target.slot].reshape(self.target.shape)[...] = aligned

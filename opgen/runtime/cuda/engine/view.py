"""Describes where an array lies in a GPU's memory."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from opgen.language import dtypes
from opgen.language.meta import Meta, Shape


class View(NamedTuple):
    address: int
    meta: Meta
    # The strides are in bytes.
    strides: Shape
    is_read_only: bool = False

    @property
    def bounds(self) -> tuple[int, int]:
        """Returns the address of the array's first byte, and the address after its last."""
        if math.prod(self.meta.shape) == 0:
            return self.address, self.address
        axes = zip(self.meta.shape, self.strides, strict=True)
        spans = [stride * (size - 1) for size, stride in axes]
        low, high = (sum(span for span in spans if (span < 0) == side) for side in (True, False))
        return self.address + low, self.address + high + dtypes.itemsize(self.meta.dtype_name)

    def stand_in(self) -> Any:
        """Returns a NumPy array at this address, for its geometry. Reading it would crash."""
        interface = {
            "version": 3,
            # NumPy refuses the null address, which an array with no elements may have.
            "data": (self.address or 1, True),
            "shape": self.meta.shape,
            "strides": self.strides,
            "typestr": f"|V{dtypes.itemsize(self.meta.dtype_name)}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

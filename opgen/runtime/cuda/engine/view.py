"""Describes where an array lies in a GPU's memory."""

import math
from typing import NamedTuple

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

"""One launch of a kernel: its grid and its parameters. No driver is involved."""

import ctypes
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgen.language import dtypes
from opgen.runtime.cuda.emit.compiler import CudaKernel

_INTEGERS = {1: "b", 2: "h", 4: "i", 8: "q"}

# From a 0-d array to the two parameters that carry it.
Encoder = Callable[[Any], tuple[int, ...]]


@dataclass(frozen=True)
class CudaLaunch:
    kernel: CudaKernel
    grid: tuple[int, int]
    # Every parameter, but with only an offset where an address or a number's bits will go.
    words: tuple[int, ...]
    # A parameter's position and the slot of its value, for addresses and then for numbers.
    addresses: tuple[tuple[int, int], ...]
    numbers: tuple[tuple[int, int, Encoder], ...]
    # The slots of the arrays that it writes.
    written: frozenset[int]
    # The number of positions in the kept space and in the walked one.
    counts: Mapping[str, int] = field(default_factory=dict, compare=False)

    @property
    def threads(self) -> int:
        return self.kernel.variant.team.threads

    def arguments(self, values: Sequence[Any], address_of: Callable[[Any], int]) -> list[int]:
        """Signed 64-bit integers, which is how cuda.core passes a Python int."""
        words = list(self.words)
        for position, slot in self.addresses:
            words[position] += address_of(values[slot])
        for position, slot, encode in self.numbers:
            words[position], words[position + 1] = encode(values[slot])
        return words


def encoder_of(dtype: str, is_weak: bool) -> Encoder:
    """A complex number goes as its parts, and a weak float as its float64 and float32 forms."""
    if is_weak:
        pack, unpack = struct.Struct("<df").pack, struct.Struct("<qi").unpack
        # c_float overflows to infinity, where struct would raise.
        return lambda number: unpack(pack(number, ctypes.c_float(float(number)).value))
    code = _INTEGERS[dtypes.itemsize(dtypes.REAL_PART.get(dtype, dtype))]
    if dtype in dtypes.REAL_PART:
        return lambda number: struct.unpack(code * 2, number.tobytes())
    return lambda number: (*struct.unpack(code, number.tobytes()), 0)

"""Finds where CPython's and NumPy's objects keep the fields that the engine reads.

The offsets differ between versions and builds, so each is found in live objects whose fields are
known. The search reads only within those objects.
"""

import ctypes
import platform
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

_WORD = 8
# A C int fills the lower half of its word.
_INT = 0xFFFFFFFF
# `flags.num` shows the public bits of an array's flags unchanged. The engine tests two of them.
_PUBLIC_FLAGS, C_CONTIGUOUS, WRITEABLE = 0x7FF, 0x1, 0x400


class Offsets(NamedTuple):
    """The offset of each field, in words from the start of its object."""

    # Every object has this field.
    type: int
    # A tuple has the first two of these fields, and a float has the third.
    length: int
    items: int
    float_value: int
    # An array has these fields.
    data: int
    rank: int
    shape: int
    strides: int
    dtype: int
    flags: int
    # A dtype has these fields. `codes` holds its kind, its character and its byte order.
    scalar_type: int
    codes: int
    item_size: int


def _unsupported(reason: str) -> RuntimeError:
    return RuntimeError(
        f"opgen cannot run CPU kernels on {platform.python_implementation()} "
        f"{platform.python_version()}{sys.abiflags} with NumPy {np.__version__}: {reason}. "
        "Upgrade opgen, or use an earlier 64-bit CPython and NumPy"
    )


def _read(address: int, count: int) -> list[int]:
    return list((ctypes.c_uint64 * count).from_address(address))


def _words(sample: Any) -> list[int]:
    kind = type(sample)
    size = kind.__basicsize__ + (kind.__itemsize__ * len(sample) if kind is tuple else 0)
    return _read(id(sample), size // _WORD)


def _find(field: str, samples: Sequence[Any], holds: Callable[[Any, list[int]], bool]) -> int:
    """Returns the only offset at which `holds(sample, words[offset:])` is true of every sample."""
    contents = [(sample, _words(sample)) for sample in samples]
    found = [
        offset
        for offset in range(min(len(words) for _, words in contents))
        if all(holds(sample, words[offset:]) for sample, words in contents)
    ]
    if len(found) != 1:
        raise _unsupported(f"it does not find {field} in memory")
    return found[0]


def _find_shape(arrays: Sequence[Any]) -> int:
    """Returns the shape pointer's offset. It is only followed if the strides come right after."""
    field = "an array's shape and strides"
    offset = _find(field, arrays, lambda x, words: words[1:2] == [words[0] + _WORD * x.ndim])
    if any(_read(_words(x)[offset], 2 * x.ndim) != [*x.shape, *x.strides] for x in arrays):
        raise _unsupported(f"it does not find {field} in memory")
    return offset


def _has_codes(dtype: Any, words: list[int]) -> bool:
    codes = f"{dtype.kind}{dtype.char}{dtype.byteorder}".encode()
    return words[0].to_bytes(_WORD, "little").startswith(codes)


@cache
def offsets() -> Offsets:
    """Returns the offsets. Raises RuntimeError if the engine cannot read this build's objects."""
    if sys.implementation.name != "cpython" or sys.maxsize < 2**32 or sys.byteorder != "little":
        raise _unsupported("it needs CPython on a 64-bit little-endian machine")
    tuples = [tuple(object() for _ in range(length)) for length in (5, 11)]
    floats = [0.1, -3e200]
    dtypes = [np.dtype(name) for name in ("<c16", ">c8", ">i2", "?")]
    # These are views that start past their bases, so that no base has the same data address.
    arrays = [np.empty((4,) * rank, dtypes[rank % 4])[1::2] for rank in (2, 3, 5)]
    arrays[0].flags.writeable = False

    def word(field: str, samples: Sequence[Any], of: Callable[[Any], int], mask: int = -1) -> int:
        return _find(field, samples, lambda sample, words: words[0] & mask == of(sample) & mask)

    shape = _find_shape(arrays)
    return Offsets(
        type=word("an object's type", [*tuples, *floats, *arrays, None], lambda x: id(type(x))),
        length=word("a tuple's length", tuples, len),
        items=_find("a tuple's items", tuples, lambda x, words: words[: len(x)] == [*map(id, x)]),
        float_value=word("a float's value", floats, lambda x: int(np.float64(x).view(np.uint64))),
        data=word("an array's address", arrays, lambda x: x.ctypes.data),
        rank=word("an array's rank", arrays, np.ndim, _INT),
        shape=shape,
        strides=shape + 1,
        dtype=word("an array's dtype", arrays, lambda x: id(x.dtype)),
        flags=word("an array's flags", arrays, lambda x: x.flags.num, _PUBLIC_FLAGS),
        scalar_type=word("a dtype's scalar type", dtypes, lambda x: id(x.type)),
        codes=_find("a dtype's kind and byte order", dtypes, _has_codes),
        item_size=word("a dtype's item size", dtypes, lambda x: x.itemsize),
    )

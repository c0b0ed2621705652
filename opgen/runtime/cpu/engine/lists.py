"""Two built-in functions that read a long tuple of arrays at once. Both are METH_FASTCALL."""

from opgen.runtime.cpu.engine import intrinsics
from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import get, least, put
from opgen.runtime.cpu.engine.objects import C_CONTIGUOUS, WRITEABLE, offsets

_AT = offsets()
_TYPE, _LENGTH, _ITEMS, _DATA, _RANK = _AT.type, _AT.length, _AT.items, _AT.data, _AT.rank
_SHAPE, _STRIDES, _DTYPE, _FLAGS = _AT.shape, _AT.strides, _AT.dtype, _AT.flags
_SCALAR_TYPE, _CODES, _ITEM_SIZE = _AT.scalar_type, _AT.codes, _AT.item_size


def layouts(known: int, args: int, count: int) -> int:
    """Returns the bytes of each item's dtype, shape and strides, or None if one is no ndarray."""
    kinds, values, size = get(known, _DATA), get(args, 0), 0
    for k in range(get(values, _LENGTH)):
        value = get(values, _ITEMS + k)
        if get(value, _TYPE) != get(kinds, t.ARRAY_TYPE):
            intrinsics.new_reference(get(kinds, t.NONE_OBJECT))
            return get(kinds, t.NONE_OBJECT)
        size += 3 + 2 * (get(value, _RANK) & 0xFFFFFFFF)
    words = at = intrinsics.allocate(8 * size)
    if words == 0:
        return intrinsics.no_memory()
    last = 0
    for k in range(get(values, _LENGTH)):
        value = get(values, _ITEMS + k)
        rank, dtype = get(value, _RANK) & 0xFFFFFFFF, get(value, _DTYPE)
        # Hashing the key takes longest, so it omits a repeated dtype and the strides of C order.
        is_strided = get(value, _FLAGS) & C_CONTIGUOUS == 0
        put(at, 0, 4 * rank + 2 * (dtype != last) + is_strided)
        at += 8
        if dtype != last:
            put(at, 0, get(dtype, _SCALAR_TYPE))
            put(at, 1, get(dtype, _CODES))
            at, last = at + 16, dtype
        for axis in range(rank):
            put(at, 0, get(get(value, _SHAPE), axis))
            put(at, 1, get(get(value, _STRIDES), axis))
            at += 16 if is_strided else 8
    key = intrinsics.make_bytes(words, at - words)
    intrinsics.free(words)
    return key


def bounds(known: int, args: int, count: int) -> int:
    """Fills an int64 array of three rows, which Python passes after the tuple, and returns it.

    Each item gets a column with its first address, the one after its last, and a number that is 0
    if it is read-only. The column of an item that is no ndarray is left alone.
    """
    values, table = get(args, 0), get(get(args, 1), _DATA)
    length = get(values, _LENGTH)
    for k in range(length):
        value = get(values, _ITEMS + k)
        if get(value, _TYPE) == get(get(known, _DATA), t.ARRAY_TYPE):
            low, has_elements = get(value, _DATA), True
            high = low + get(get(value, _DTYPE), _ITEM_SIZE)
            for axis in range(get(value, _RANK) & 0xFFFFFFFF):
                extent, stride = get(get(value, _SHAPE), axis), get(get(value, _STRIDES), axis)
                has_elements = has_elements and extent != 0
                low += least((extent - 1) * stride, 0)
                high -= least((1 - extent) * stride, 0)
            put(table, k, low)
            put(table, length + k, high if has_elements else low)
            put(table, 2 * length + k, get(value, _FLAGS) & WRITEABLE)
    intrinsics.new_reference(get(args, 1))
    return get(args, 1)

"""Adds the values of a call's attributes to a plan's key."""

from opgen.runtime.cpu.engine import intrinsics
from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import get, put
from opgen.runtime.cpu.engine.objects import offsets

# Numba compiles these in as constants, so they are part of the key of the engine's cached code.
_AT = offsets()
_TYPE, _LENGTH, _ITEMS, _FLOAT_VALUE = _AT.type, _AT.length, _AT.items, _AT.float_value
# An item takes at most this many bytes beside its text, with the word that ends the attribute.
_ITEM_BYTES = 40


def spell(work: int, value: int, length: int) -> int:
    """Appends an attribute's value to a plan's key, or returns 0 if it cannot.

    The value may be None, a bool, an int, a float, a str, or a list or tuple of those. It is
    followed by `length`, which counts the call's arguments and outputs, so that a call with outputs
    never has the key of a call without them.
    """
    kinds, at, kind = get(work, t.KINDS), get(work, t.KEY_AT), get(value, _TYPE)
    is_list = kind == get(kinds, t.LIST_TYPE) or kind == get(kinds, t.TUPLE_TYPE)
    listed = intrinsics.to_tuple(value) if is_list else 0
    count = get(listed, _LENGTH) if listed != 0 else 1
    last = get(work, t.KEY_END) - _ITEM_BYTES
    is_usable = at <= last and is_list == (listed != 0)
    if is_usable:
        put(at, 0, count)
        at += 8
    for k in range(count):
        item = get(listed, _ITEMS + k) if listed != 0 else value
        kind = get(item, _TYPE)
        is_usable = is_usable and at <= last
        if not is_usable:
            break
        put(at, 0, kind)
        put(at, 2, 0)
        if kind == get(kinds, t.INT_TYPE):
            put(at, 1, intrinsics.to_integer(item, at + 16))
            is_usable = get(at, 2) == 0
        elif kind == get(kinds, t.FLOAT_TYPE):
            put(at, 1, get(item, _FLOAT_VALUE))
        elif kind == get(kinds, t.STR_TYPE):
            text = intrinsics.text_of(item, at + 8)
            is_usable = text != 0 and get(at, 1) <= last - at
            if is_usable:
                size = get(at, 1)
                put(at, 2 + (size >> 3), 0)
                intrinsics.copy_bytes(at + 16, text, size)
                at += (size + 7) & -8
        else:
            put(at, 1, item)
            is_usable = kind == get(kinds, t.BOOL_TYPE) or item == get(kinds, t.NONE_OBJECT)
        at += 16
    intrinsics.drop_reference(listed)
    if is_usable:
        put(at, 0, length)
        put(work, t.KEY_AT, at + 8)
    return 1 if is_usable else 0

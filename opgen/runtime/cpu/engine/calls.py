"""The two built-in functions that an op's call goes through. Both are METH_FASTCALL."""

from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import (
    allocate,
    call2,
    call_object,
    copy_bytes,
    drop_reference,
    free,
    get,
    least,
    make_bytes,
    make_tuple,
    new_reference,
    no_memory,
    put,
    release_gil,
    stack,
    take_gil,
    to_float32,
    to_integer,
)
from opgen.runtime.cpu.engine.objects import WRITEABLE, offsets

# Numba compiles these in as constants, so they are part of the key of the engine's cached code.
_AT = offsets()
_TYPE, _LENGTH, _ITEMS, _FLOAT_VALUE = _AT.type, _AT.length, _AT.items, _AT.float_value
_DATA, _RANK, _SHAPE, _STRIDES = _AT.data, _AT.rank, _AT.shape, _AT.strides
_DTYPE, _FLAGS = _AT.dtype, _AT.flags
_SCALAR_TYPE, _CODES, _ITEM_SIZE = _AT.scalar_type, _AT.codes, _AT.item_size


def fingerprint(known: int, args: int, count: int) -> int:
    """All that a plan depends on in some NumPy arrays, as bytes.

    It takes a tuple of arguments and then of outputs, and an array with the numbers of tensors and
    of arguments. It gives None, and leaves the call to Python, if a tensor is anything else than an
    ndarray, a number or None, or if an output is read-only or overlaps an array that it is not.
    """
    kinds, values, counts = get(known, _DATA), get(args, 0), get(get(args, 1), _DATA)
    length, none = get(values, _LENGTH), get(kinds, t.NONE_OBJECT)
    key, spans, size = stack(t.MOST_KEY_WORDS), stack(2 * length), 0
    for k in range(length):
        value = get(values, _ITEMS + k)
        kind, is_output = get(value, _TYPE), k >= get(counts, 1)
        rank = get(value, _RANK) & 0xFFFFFFFF if kind == get(kinds, t.ARRAY_TYPE) else -1
        is_usable = size + 2 * rank + 8 + k < t.MOST_KEY_WORDS
        low = high = 0
        if is_usable:
            put(key, size, kind)
            size += 1
        if is_usable and rank >= 0:
            dtype = get(value, _DTYPE)
            put(key, size, rank)
            put(key, size + 1, get(dtype, _SCALAR_TYPE))
            put(key, size + 2, get(dtype, _CODES))
            size += 3
            low = get(value, _DATA)
            high = low + get(dtype, _ITEM_SIZE)
            for axis in range(rank):
                extent, stride = get(get(value, _SHAPE), axis), get(get(value, _STRIDES), axis)
                put(key, size, extent)
                put(key, size + 1, stride)
                size += 2
                low += least((extent - 1) * stride, 0)
                high -= least((1 - extent) * stride, 0)
            for other in range(k if is_output else 0):
                if get(values, _ITEMS + other) == value and other < get(counts, 1):
                    put(key, size, other)
                    size += 1
                elif get(spans, 2 * other) < high and low < get(spans, 2 * other + 1):
                    is_usable = False
            is_usable = is_usable and (get(value, _FLAGS) & WRITEABLE != 0 or not is_output)
        elif is_output or k < get(counts, 0):
            is_number = kind == get(kinds, t.FLOAT_TYPE) or kind == get(kinds, t.INT_TYPE)
            is_usable = is_usable and (value == none or is_number)
        if not is_usable:
            new_reference(none)
            return none
        put(spans, 2 * k, low)
        put(spans, 2 * k + 1, high)
    return make_bytes(key, 8 * size)


def execute(array: int, args: int, count: int) -> int:
    """Runs the call that `array` describes, from a tuple of arguments and one of outputs or None.

    It checks nothing: the plan's key has fixed each array's dtype, shape and strides.
    """
    table = get(array, _DATA)
    arguments, slots = get(table, t.ARGUMENTS), get(table, t.ARGUMENTS) + get(table, t.OUTPUTS)
    job, numbers = stack(slots - t.LAUNCH) - 8 * t.LAUNCH, stack(2 * arguments)
    results = make_tuple(get(table, t.OUTPUTS))
    if results == 0:
        return 0
    for k in range(slots):
        slot = table + 8 * (t.CALL_HEADER + k * t.SLOT)
        kind, value, address = get(slot, t.KIND), get(table, t.NONE), 0
        if k < arguments:
            value = get(get(args, 0), _ITEMS + k)
        elif kind == t.GIVEN:
            value = get(get(args, 1), _ITEMS + k - arguments)
        if kind == t.INTEGER and get(value, _TYPE) == get(table, t.INT):
            # The number's second word takes the flag of an overflow.
            number = numbers + 16 * k
            put(number, 1, 0)
            whole = to_integer(value, number + 8)
            put(number, 0, whole)
            if get(number, 1) == 0 and get(slot, t.LEAST) <= whole and whole <= get(slot, t.MOST):
                address = number
        if kind == t.MADE:
            value = call_object(get(slot, t.FUNCTION), 0, 0, 0)
        elif k >= arguments:
            new_reference(value)
        elif kind >= t.FLOAT32 and get(value, _TYPE) == get(table, t.FLOAT):
            address, word = numbers + 16 * k, get(value, _FLOAT_VALUE)
            put(address, 0, word if kind == t.FLOAT64 else to_float32(word))
        elif kind >= t.NUMBER and address == 0:
            value = call_object(get(slot, t.FUNCTION), get(args, 0) + 8 * (_ITEMS + k), 1, 0)
            if value != 0:
                address = numbers + 16 * k
                copy_bytes(address, get(value, _DATA), get(slot, t.NUMBER_BYTES))
                drop_reference(value)
        if value == 0:
            drop_reference(results)
            return 0
        if k >= arguments:
            put(results, _ITEMS + k - arguments, value)
        put(job, k, get(value, _DATA) if t.GIVEN <= kind <= t.MADE else address)
    scratch = allocate(get(table, t.SCRATCH_BYTES) + 64) if get(table, t.SCRATCH_BYTES) != 0 else 0
    if scratch == 0 and get(table, t.SCRATCH_BYTES) != 0:
        drop_reference(results)
        return no_memory()
    put(job, t.ZERO, 0)
    put(job, t.SCRATCH, (scratch + 63) & -64)
    state = release_gil() if get(table, t.IS_LONG) != 0 else 0
    call2(get(get(table, t.STEP), t.RUN), get(table, t.STEP), job)
    if state != 0:
        take_gil(state)
    if scratch != 0:
        free(scratch)
    return results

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
)

# A dtype's fields, and an array's flag.
_SCALAR_TYPE, _CODES, _ITEM_SIZE = 2, 3, 5
_WRITEABLE = 0x400


def fingerprint(known: int, args: int, count: int) -> int:
    """All that a plan depends on in some NumPy arrays, as bytes.

    It takes a tuple of arguments and then of outputs, and an array with the numbers of tensors and
    of arguments. It gives None, and leaves the call to Python, if a tensor is anything else than an
    ndarray, a number or None, or if an output is read-only or overlaps an array that it is not.
    """
    kinds, values, counts = get(known, t.DATA), get(args, 0), get(get(args, 1), t.DATA)
    length, none = get(values, t.LENGTH), get(kinds, t.NONE_OBJECT)
    key, spans, size = stack(t.MOST_KEY_WORDS), stack(2 * length), 0
    for k in range(length):
        value = get(values, t.ITEMS + k)
        kind, is_output = get(value, t.TYPE), k >= get(counts, 1)
        rank = get(value, t.RANK) & 0xFFFFFFFF if kind == get(kinds, t.ARRAY_TYPE) else -1
        is_usable = size + 2 * rank + 8 + k < t.MOST_KEY_WORDS
        low = high = 0
        if is_usable:
            put(key, size, kind)
            size += 1
        if is_usable and rank >= 0:
            dtype = get(value, t.DTYPE)
            put(key, size, rank)
            put(key, size + 1, get(dtype, _SCALAR_TYPE))
            put(key, size + 2, get(dtype, _CODES))
            size += 3
            low = get(value, t.DATA)
            high = low + get(dtype, _ITEM_SIZE)
            for axis in range(rank):
                extent, stride = get(get(value, t.SHAPE), axis), get(get(value, t.STRIDES), axis)
                put(key, size, extent)
                put(key, size + 1, stride)
                size += 2
                low += least((extent - 1) * stride, 0)
                high -= least((1 - extent) * stride, 0)
            for other in range(k if is_output else 0):
                if get(values, t.ITEMS + other) == value and other < get(counts, 1):
                    put(key, size, other)
                    size += 1
                elif get(spans, 2 * other) < high and low < get(spans, 2 * other + 1):
                    is_usable = False
            is_usable = is_usable and (get(value, t.FLAGS) & _WRITEABLE != 0 or not is_output)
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
    table = get(array, t.DATA)
    arguments, slots = get(table, t.ARGUMENTS), get(table, t.ARGUMENTS) + get(table, t.OUTPUTS)
    job, numbers = stack(slots - t.LAUNCH) - 8 * t.LAUNCH, stack(2 * arguments)
    results = make_tuple(get(table, t.OUTPUTS))
    if results == 0:
        return 0
    for k in range(slots):
        slot = table + 8 * (t.CALL_HEADER + k * t.SLOT)
        kind, value, address = get(slot, t.KIND), get(table, t.NONE), 0
        if k < arguments:
            value = get(get(args, 0), t.ITEMS + k)
        elif kind == t.GIVEN:
            value = get(get(args, 1), t.ITEMS + k - arguments)
        if kind == t.MADE:
            value = call_object(get(slot, t.FUNCTION), 0, 0, 0)
        elif k >= arguments:
            new_reference(value)
        elif kind >= t.FLOAT32 and get(value, t.TYPE) == get(table, t.FLOAT):
            address, word = numbers + 16 * k, get(value, t.FLOAT_VALUE)
            put(address, 0, word if kind == t.FLOAT64 else to_float32(word))
        elif kind >= t.NUMBER:
            value = call_object(get(slot, t.FUNCTION), get(args, 0) + 8 * (t.ITEMS + k), 1, 0)
            if value != 0:
                address = numbers + 16 * k
                copy_bytes(address, get(value, t.DATA), get(slot, t.NUMBER_BYTES))
                drop_reference(value)
        if value == 0:
            drop_reference(results)
            return 0
        if k >= arguments:
            put(results, t.ITEMS + k - arguments, value)
        put(job, k, get(value, t.DATA) if t.GIVEN <= kind <= t.MADE else address)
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

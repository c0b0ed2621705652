"""The two built-in functions that an op's call goes through. Both are METH_FASTCALL."""

from opgen.runtime.cpu.engine import intrinsics
from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import call2, get, least, put, stack
from opgen.runtime.cpu.engine.objects import WRITEABLE, offsets

# Numba compiles these in as constants, so they are part of the key of the engine's cached code.
_AT = offsets()
_TYPE, _LENGTH, _ITEMS, _FLOAT_VALUE = _AT.type, _AT.length, _AT.items, _AT.float_value
_DATA, _RANK, _SHAPE, _STRIDES = _AT.data, _AT.rank, _AT.shape, _AT.strides
_DTYPE, _FLAGS = _AT.dtype, _AT.flags
_SCALAR_TYPE, _CODES, _ITEM_SIZE = _AT.scalar_type, _AT.codes, _AT.item_size


def fingerprint(known: int, args: int, count: int) -> int:
    """Returns a plan's key: the bytes of everything in the arguments that the plan depends on.

    Python passes a tuple of the arguments followed by the outputs, and an array that holds the
    number of tensors and the number of arguments. The result is None, which leaves the call to
    Python, if a tensor is not an ndarray, a number or None, or if an output is read-only or
    overlaps another array.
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
            intrinsics.new_reference(none)
            return none
        put(spans, 2 * k, low)
        put(spans, 2 * k + 1, high)
    return intrinsics.make_bytes(key, 8 * size)


def execute(array: int, args: int, count: int) -> int:
    """Runs the call that `array` describes. Python passes the arguments, and the outputs or None.

    It checks nothing, because the plan's key has fixed each array's dtype, shape and strides.
    """
    table = get(array, _DATA)
    arguments, slots = get(table, t.ARGUMENTS), get(table, t.ARGUMENTS) + get(table, t.OUTPUTS)
    request, numbers = stack(slots - t.LAUNCH) - 8 * t.LAUNCH, stack(2 * arguments)
    results = intrinsics.make_tuple(get(table, t.OUTPUTS))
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
            # The number's second word receives the overflow flag.
            number = numbers + 16 * k
            put(number, 1, 0)
            whole = intrinsics.to_integer(value, number + 8)
            put(number, 0, whole)
            if get(number, 1) == 0 and get(slot, t.LEAST) <= whole and whole <= get(slot, t.MOST):
                address = number
        if kind == t.MADE:
            value = intrinsics.call_object(get(slot, t.FUNCTION), 0, 0, 0)
        elif k >= arguments:
            intrinsics.new_reference(value)
        elif kind >= t.FLOAT32 and get(value, _TYPE) == get(table, t.FLOAT):
            address, word = numbers + 16 * k, get(value, _FLOAT_VALUE)
            put(address, 0, word if kind == t.FLOAT64 else intrinsics.to_float32(word))
        elif kind >= t.NUMBER and address == 0:
            convert = get(slot, t.FUNCTION)
            value = intrinsics.call_object(convert, get(args, 0) + 8 * (_ITEMS + k), 1, 0)
            if value != 0:
                address = numbers + 16 * k
                intrinsics.copy_bytes(address, get(value, _DATA), get(slot, t.NUMBER_BYTES))
                intrinsics.drop_reference(value)
        if value == 0:
            intrinsics.drop_reference(results)
            return 0
        if k >= arguments:
            put(results, _ITEMS + k - arguments, value)
        put(request, k, get(value, _DATA) if t.GIVEN <= kind <= t.MADE else address)
    size = get(table, t.SCRATCH_BYTES)
    scratch = intrinsics.allocate(size + 64) if size != 0 else 0
    if scratch == 0 and get(table, t.SCRATCH_BYTES) != 0:
        intrinsics.drop_reference(results)
        return intrinsics.no_memory()
    put(request, t.ZERO, 0)
    put(request, t.START, 0)
    put(request, t.SCRATCH, (scratch + 63) & -64)
    state = intrinsics.release_gil() if get(table, t.IS_LONG) != 0 else 0
    call2(get(get(table, t.STEP), t.RUN), get(table, t.STEP), request)
    if state != 0:
        intrinsics.take_gil(state)
    if scratch != 0:
        intrinsics.free(scratch)
    return results

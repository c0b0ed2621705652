"""Builds a plan's key from a call's arguments. `tables` gives the layout of the key."""

from opgen.runtime.cpu.engine import intrinsics
from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import ask, call2, call3, get, least, put, stack
from opgen.runtime.cpu.engine.objects import WRITEABLE, offsets

# Numba compiles these in as constants, so they are part of the key of the engine's cached code.
_AT = offsets()
_TYPE, _LENGTH, _ITEMS, _DATA, _RANK = _AT.type, _AT.length, _AT.items, _AT.data, _AT.rank
_SHAPE, _STRIDES, _DTYPE, _FLAGS = _AT.shape, _AT.strides, _AT.dtype, _AT.flags
_SCALAR_TYPE, _CODES, _ITEM_SIZE = _AT.scalar_type, _AT.codes, _AT.item_size

# The key has room for this many words, and more for each item of a list.
_KEY_WORDS, _ITEM_WORDS = 512, 24
# A list of this many NumPy arrays or more is left to `lists.layouts`, which makes a shorter key.
_MANY_ARRAYS = 16
# Each array has a span of memory: its first address, the one after its last, and its role.
_LOW, _HIGH, _ROLE, _SPAN = range(4)
_READ_ONLY, _READ, _WRITTEN = range(3)
# Few real addresses are below this, and every offset into a storage is.
_LOW_ADDRESS = 1 << 40
# A DLTensor has the bits per element from bit 40 of a word, and so the bytes from this one.
_BYTES_SHIFT = 43


def fingerprint(known: int, args: int, count: int) -> int:
    """Returns a plan's key: the bytes of everything in the arguments that the plan depends on.

    Python passes a tuple of the arguments followed by the outputs, and an array that holds the
    number of tensors, the number of arguments, and the positions of any attributes whose values
    belong in the key. The result is None, which leaves the call to Python, if `describe` or `spell`
    refuses a value, or if an output is read-only or overlaps another array.
    """
    kinds, values, counts = get(known, _DATA), get(args, 0), get(get(args, 1), _DATA)
    length, tensors, arguments = get(values, _LENGTH), get(counts, 0), get(counts, 1)
    items = 0
    for k in range(length):
        kind = get(get(values, _ITEMS + k), _TYPE)
        is_list = kind == get(kinds, t.LIST_TYPE) or kind == get(kinds, t.TUPLE_TYPE)
        if is_list and (k < tensors or k >= arguments):
            items += intrinsics.length(get(values, _ITEMS + k))
    room = _KEY_WORDS + 2 * length + _ITEM_WORDS * items
    size = room + _SPAN * (length + items)
    key = intrinsics.allocate(8 * size) if items != 0 else stack(size)
    if key == 0:
        return intrinsics.no_memory()
    work, starts = stack(t.WORK_WORDS), stack(length + 1)
    put(work, t.KINDS, kinds)
    put(work, t.KEY_AT, key)
    put(work, t.KEY_END, key + 8 * (room - 2 * length))
    put(work, t.SPAN_AT, key + 8 * room)
    put(work, t.RECORDS, -1)
    put(starts, 0, key + 8 * room)
    is_usable = True
    for k in range(length):
        value, at, first = get(values, _ITEMS + k), get(work, t.KEY_AT), k
        kind = get(value, _TYPE)
        for other in range(k if length > arguments else 0):
            if get(values, _ITEMS + other) == value and get(starts, other) < get(starts, other + 1):
                first = other
        put(at, t.VALUE_TYPE, kind)
        put(at, t.TAG, t.REPEATED - first if first < k else t.PLAIN)
        if first < k or tensors <= k < arguments:
            put(work, t.KEY_AT, at + 16)
        elif kind == get(kinds, t.LIST_TYPE) or kind == get(kinds, t.TUPLE_TYPE):
            listed = intrinsics.to_tuple(value)
            found = get(listed, _LENGTH) if listed != 0 else 0
            # Another thread may have made the list longer since it was counted.
            items -= found
            is_usable = listed != 0 and items >= 0
            put(at, t.TAG, found)
            put(work, t.KEY_AT, at + 16)
            for position in range(found if is_usable else 0):
                item = get(listed, _ITEMS + position)
                is_array = get(item, _TYPE) == get(kinds, t.ARRAY_TYPE)
                is_usable = is_usable and not (is_array and found >= _MANY_ARRAYS)
                is_usable = is_usable and call2(get(kinds, t.DESCRIBE), work, item) != 0
            intrinsics.drop_reference(listed)
        else:
            is_usable = call2(get(kinds, t.DESCRIBE), work, value) != 0
        put(starts, k + 1, get(work, t.SPAN_AT))
        span = get(starts, first)
        while k >= arguments and span < get(starts, first + 1):
            is_usable = is_usable and get(span, _ROLE) == _READ
            put(span, _ROLE, _WRITTEN)
            span += 8 * _SPAN
        if not is_usable:
            break
    if is_usable and length > arguments:
        is_usable = call2(get(kinds, t.ARE_APART), get(starts, 0), get(starts, length)) != 0
    # The attributes' positions follow the two counts, up to the end of that array.
    for k in range(2, get(get(get(args, 1), _SHAPE), 0)):
        value = get(values, _ITEMS + get(counts, k))
        is_usable = is_usable and call3(get(kinds, t.SPELL), work, value, length) != 0
    if is_usable:
        result = intrinsics.make_bytes(key, get(work, t.KEY_AT) - key)
    else:
        intrinsics.clear_error()
        result = get(kinds, t.NONE_OBJECT)
        intrinsics.new_reference(result)
    if room != _KEY_WORDS + 2 * length:
        intrinsics.free(key)
    return result


def are_apart(start: int, end: int) -> int:
    """Returns whether no written span overlaps another span. It sorts them by Shell's method."""
    gap = intrinsics.divide(end - start, 8 * _SPAN)
    while gap > 1:
        gap = intrinsics.divide(gap + 1, 3)
        step = 8 * _SPAN * gap
        span = start + step
        while span < end:
            at, low, high, role = span, get(span, _LOW), get(span, _HIGH), get(span, _ROLE)
            while at - step >= start and get(at - step, _LOW) > low:
                put(at, _LOW, get(at - step, _LOW))
                put(at, _HIGH, get(at - step, _HIGH))
                put(at, _ROLE, get(at - step, _ROLE))
                at -= step
            put(at, _LOW, low)
            put(at, _HIGH, high)
            put(at, _ROLE, role)
            span += 8 * _SPAN
    reach = written = 0
    while start < end:
        is_written = get(start, _ROLE) == _WRITTEN
        if get(start, _LOW) < (reach if is_written else written):
            return 0
        reach = -least(-reach, -get(start, _HIGH))
        written = -least(-written, -get(start, _HIGH)) if is_written else written
        start += 8 * _SPAN
    return 1


def describe(work: int, value: int) -> int:
    """Adds an array, a Meta, a number or None to the key. Returns 0 for any other value."""
    kinds, at, kind = get(work, t.KINDS), get(work, t.KEY_AT), get(value, _TYPE)
    most_axes = (get(work, t.KEY_END) - at - 8 * t.AXES_START) >> 4
    if most_axes < 0:
        return 0
    put(at, t.VALUE_TYPE, kind)
    if kind == get(kinds, t.ARRAY_TYPE):
        dtype, rank = get(value, _DTYPE), get(value, _RANK) & 0xFFFFFFFF
        put(at, t.DTYPE, get(dtype, _SCALAR_TYPE))
        put(at, t.DETAIL, get(dtype, _CODES))
        low, shape, strides = get(value, _DATA), get(value, _SHAPE), get(value, _STRIDES)
        item_size, unit = get(dtype, _ITEM_SIZE), 1
        role = _READ if get(value, _FLAGS) & WRITEABLE != 0 else _READ_ONLY
    elif kind == get(kinds, t.META_TYPE):
        shape = intrinsics.attribute(value, get(kinds, t.SHAPE_NAME))
        name = intrinsics.attribute(value, get(kinds, t.DTYPE_NAME))
        is_usable = shape != 0 and name != 0 and get(shape, _TYPE) == get(kinds, t.TUPLE_TYPE)
        is_usable = is_usable and get(shape, _LENGTH) <= most_axes
        if is_usable:
            put(at, t.TAG, get(shape, _LENGTH))
            put(at, t.DTYPE, intrinsics.hash_of(name))
            put(at, t.DETAIL, 0)
            at += 8 * t.AXES_START
        for axis in range(get(shape, _LENGTH) if is_usable else 0):
            size = get(shape, _ITEMS + axis)
            is_usable = is_usable and get(size, _TYPE) == get(kinds, t.INT_TYPE)
            # The stride's word stays 0 unless the size overflows.
            put(at, 1, 0)
            put(at, 0, intrinsics.to_integer(size, at + 8) if is_usable else 0)
            at += 16
        intrinsics.drop_reference(shape)
        intrinsics.drop_reference(name)
        put(work, t.KEY_AT, at)
        return 1 if is_usable else 0
    else:
        library = get(kinds, t.LIBRARIES)
        while library != 0 and kind != get(library, t.TENSOR) and kind != get(library, t.PARAMETER):
            library = get(library, t.NEXT_LIBRARY)
        if library == 0:
            put(at, t.TAG, t.PLAIN)
            put(work, t.KEY_AT, at + 16)
            is_number = kind == get(kinds, t.FLOAT_TYPE) or kind == get(kinds, t.INT_TYPE)
            return 1 if is_number or value == get(kinds, t.NONE_OBJECT) else 0
        if call3(get(library, t.INSPECT), library, work, value) == 0:
            return 0
        rank, role = get(work, t.DL_RANK_AND_DTYPE) & 0xFFFFFFFF, _READ
        low = get(work, t.DL_DATA) + get(work, t.DL_OFFSET)
        shape, strides = get(work, t.DL_SHAPE), get(work, t.DL_STRIDES)
        item_size = unit = get(work, t.DL_RANK_AND_DTYPE) >> _BYTES_SHIFT & 31
    if rank > most_axes:
        return 0
    put(at, t.TAG, rank)
    at, high, span = at + 8 * t.AXES_START, low + item_size, get(work, t.SPAN_AT)
    for axis in range(rank):
        extent, stride = get(shape, axis), get(strides, axis) * unit
        put(at, 0, extent)
        put(at, 1, stride)
        at += 16
        low += least((extent - 1) * stride, 0)
        high -= least((1 - extent) * stride, 0)
    put(span, _LOW, low)
    put(span, _HIGH, high)
    put(span, _ROLE, role)
    put(work, t.KEY_AT, at)
    put(work, t.SPAN_AT, span + 8 * _SPAN)
    return 1


def inspect(library: int, work: int, value: int) -> int:
    """Reads a framework's tensor into `work`, and puts its dtype and its detail in the key.

    It returns 0 if one of the library's gates is shut, or if the memory is not the tensor's values.
    """
    at, argument, no = get(work, t.KEY_AT), stack(2), get(library, t.FALSE)
    put(argument, 0, value)
    if get(work, t.RECORDS) < 0:
        gates = library + 8 * t.LIBRARY_HEADER
        for k in range(get(library, t.GATES)):
            if ask(get(gates, 2 * k), 0, 0) != get(gates, 2 * k + 1):
                return 0
        is_asked = get(library, t.IS_RECORDING) != 0
        put(work, t.RECORDS, 1 if is_asked and ask(get(library, t.IS_RECORDING), 0, 0) != no else 0)
        is_on = get(library, t.HAS_MODE) != 0 and ask(get(library, t.HAS_MODE), 0, 0) != no
        put(work, t.MODE, t.IS_IN_MODE if is_on else 0)
    flags = 0
    if get(library, t.FLAGS_POINTER) != 0:
        flags = get(get(value, get(library, t.FLAGS_POINTER)), get(library, t.FLAGS_OFFSET))
    if flags & get(library, t.REFUSED_FLAGS) != 0:
        return 0
    if get(library, t.IS_UNUSUAL) != 0 and ask(get(library, t.IS_UNUSUAL), argument, 1) != no:
        return 0
    if call2(get(library, t.READ_TENSOR), value, work) & 0xFFFFFFFF != 0:
        return 0
    address, dtype = get(work, t.DL_DATA) + get(work, t.DL_OFFSET), get(work, t.DL_RANK_AND_DTYPE)
    if address == 0:
        return 0
    if address < _LOW_ADDRESS and get(library, t.STORAGE_OFFSET) != 0:
        # A view of a storage that has been freed has its offset for an address.
        offset = intrinsics.call_object(get(library, t.STORAGE_OFFSET), argument, 1, 0)
        elements = intrinsics.to_integer(offset, argument + 8) if offset != 0 else 0
        intrinsics.drop_reference(offset)
        if offset == 0 or elements * (dtype >> _BYTES_SHIFT & 31) == address:
            return 0
    detail = get(work, t.DL_DEVICE)
    if detail & 0xFFFFFFFF != t.DL_CPU:
        detail |= (address & t.PHASES - 1) << t.PHASE_SHIFT
    if flags & get(library, t.KEYED_FLAGS) != 0:
        detail |= t.IS_FLAGGED
    if get(work, t.RECORDS) != 0:
        answer = intrinsics.attribute(value, get(library, t.GRADIENT_NAME))
        intrinsics.drop_reference(answer)
        if answer == 0:
            return 0
        detail |= 0 if answer == get(library, t.NO_GRADIENT) else t.IS_RECORDED
    put(at, t.DTYPE, dtype >> 32)
    put(at, t.DETAIL, detail | get(work, t.MODE))
    return 1

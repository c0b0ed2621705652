"""The native code between a Python call and a kernel: the walk over blocks, and the threads.

Numba's dispatcher takes longer than a small kernel, and its threading layers either abort under
two calling threads or die after a fork. Every argument here is an integer, most of them addresses.
A job is the address of a launch's table, followed by that of each operand's data.
"""

from opgen.runtime.cpu import frame as f
from opgen.runtime.cpu import tables as t
from opgen.runtime.cpu.intrinsics import (
    acquire,
    call1,
    call2,
    divide,
    exchange,
    get,
    give_way,
    increase,
    least,
    make_bytes,
    new_lock,
    new_reference,
    pause,
    put,
    release,
    release_gil,
    stack,
    start_thread,
    take_gil,
    watch,
)

# Where objects keep their fields, in words. The C APIs of Python and NumPy 2 fix these.
_TYPE, _LENGTH, _ITEMS = 1, 2, 3
_DATA, _RANK, _SHAPE, _STRIDES, _DTYPE, _FLAGS = 2, 3, 4, 5, 7, 8
_SCALAR_TYPE, _CODES, _ITEM_SIZE = 2, 3, 5
_WRITEABLE = 0x400
# About 100 microseconds: long enough to bridge the Python between two ops, and no longer.
_SPINS = 4000


def fingerprint(known: int, args: int, count: int) -> int:
    """A METH_FASTCALL function: all that a plan depends on in some NumPy arrays, as bytes.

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
            is_usable = is_usable and (get(value, _FLAGS) & _WRITEABLE != 0 or not is_output)
        elif is_output or k < get(counts, 0):
            is_number = kind == get(kinds, t.FLOAT_TYPE) or kind == get(kinds, t.INT_TYPE)
            is_usable = is_usable and (value == none or is_number)
        if not is_usable:
            new_reference(none)
            return none
        put(spans, 2 * k, low)
        put(spans, 2 * k + 1, high)
    return make_bytes(key, 8 * size)


def launch(array: int, args: int, count: int) -> int:
    """A METH_FASTCALL function, bound to the array that holds its table."""
    table = get(array, _DATA)
    operands, axes, tasks = get(table, t.OPERANDS), get(table, t.AXES), get(table, t.TASKS)
    job = stack(1 + operands)
    put(job, 0, table)
    for k in range(operands):
        argument = get(table, t.LAUNCH_HEADER + 2 * axes + k * (t.OPERAND_HEADER + axes))
        put(job, 1 + k, get(get(args, argument), _DATA) if argument >= 0 else 0)
    if tasks == 1:
        call2(get(table, t.RUN_TASK), job, 0)
    else:
        pool, state = get(table, t.POOL), release_gil()
        # A caller that finds the pool in use works alone: the cores are busy already.
        if get(pool, t.SHARE) != 0 and get(pool, t.THREADS) > 1 and exchange(pool, t.BUSY, 1) == 0:
            call2(get(pool, t.SHARE), pool, job)
            exchange(pool, t.BUSY, 0)
        else:
            for task in range(tasks):
                call2(get(table, t.RUN_TASK), job, task)
        take_gil(state)
    new_reference(get(table, t.NONE))
    return get(table, t.NONE)


def run_task(job: int, task: int) -> int:
    """Calls the kernel on each block of one piece of the task axis. Blocks span the last two."""
    table = get(job, 0)
    operands, axes, split = get(table, t.OPERANDS), get(table, t.AXES), get(table, t.TASK_AXIS)
    shape = table + 8 * t.LAUNCH_HEADER
    described = shape + 16 * axes
    template = described + 8 * operands * (t.OPERAND_HEADER + axes)
    frame, at, ends = stack(f.HEADER + operands * f.WORDS), stack(axes), stack(axes)
    for k in range(f.HEADER + operands * f.WORDS):
        put(frame, k, get(template, k))
    first = task * get(table, t.PIECE)
    for axis in range(axes):
        put(at, axis, 0)
        put(ends, axis, get(shape, 2 * axis))
    put(at, split, first)
    put(ends, split, least(first + get(table, t.PIECE), get(ends, split)))
    while True:
        for k in range(operands):
            operand = described + 8 * k * (t.OPERAND_HEADER + axes)
            word = f.HEADER + k * f.WORDS + f.ADDRESS
            address = get(template, word) + get(job, 1 + k) + task * get(operand, t.TASK_STRIDE)
            for axis in range(axes):
                address += get(at, axis) * get(operand, t.OPERAND_HEADER + axis)
            put(frame, word, address)
        for k in range(2):
            axis = axes - 2 + k
            put(frame, f.ROWS + k, least(get(shape, 2 * axis + 1), get(ends, axis) - get(at, axis)))
        call1(get(table, t.KERNEL), frame)
        axis = axes - 1
        while get(at, axis) + get(shape, 2 * axis + 1) >= get(ends, axis):
            if axis == 0:
                return 0
            put(at, axis, first if axis == split else 0)
            axis -= 1
        put(at, axis, get(at, axis) + get(shape, 2 * axis + 1))


def share(pool: int, job: int) -> int:
    """Runs a job with the workers. If none of them comes in time, the caller does all of it."""
    tasks = get(get(job, 0), t.TASKS)
    threads = least(get(pool, t.THREADS), tasks)
    for k in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + k * t.SEAT)
        put(seat, t.NEXT_TASK, divide(k * tasks, threads))
        if k > get(pool, t.STARTED):
            put(seat, t.SEAT_POOL, pool)
            put(seat, t.LOCK, new_lock())
            acquire(get(seat, t.LOCK), 1)
            start_thread(get(pool, t.WORKER), seat)
            put(pool, t.STARTED, k)
    put(pool, t.JOB, job)
    put(pool, t.JOB_THREADS, threads)
    exchange(pool, t.OPEN, increase(pool, t.SERIAL, 1) + 1)
    for k in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + k * t.SEAT)
        if watch(seat, t.SLEEPING) != 0 and exchange(seat, t.SLEEPING, 0) != 0:
            release(get(seat, t.LOCK))
    call2(get(pool, t.WORK), pool, 0)
    exchange(pool, t.OPEN, 0)
    spins = 0
    while watch(pool, t.ACTIVE) != 0:
        spins += 1
        pause()
        if spins > _SPINS:
            give_way()
    return 0


def work(pool: int, own: int) -> int:
    """Takes tasks from its own share, whose data its cache may still hold, then from others'."""
    job, threads = get(pool, t.JOB), get(pool, t.JOB_THREADS)
    table = get(job, 0)
    owner = own
    for _ in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + owner * t.SEAT)
        end = divide((owner + 1) * get(table, t.TASKS), threads)
        while watch(seat, t.NEXT_TASK) < end:
            task = increase(seat, t.NEXT_TASK, 1)
            if task < end:
                call2(get(table, t.RUN_TASK), job, task)
        owner = owner + 1 if owner + 1 < threads else 0
    return 0


def worker(seat: int) -> int:
    """A thread's whole life. It never holds the GIL, so Python's exit need not wait for it."""
    pool = get(seat, t.SEAT_POOL)
    own = divide(seat - pool - 8 * t.POOL_HEADER, 8 * t.SEAT)
    done = spins = 0
    while pool != 0:
        serial = watch(pool, t.OPEN)
        if serial != 0 and serial != done:
            # The job lives on its caller's stack. The caller closes it and then waits for the
            # active threads, so one that is counted and still sees it open may read it.
            increase(pool, t.ACTIVE, 1)
            if watch(pool, t.OPEN) == serial and own < get(pool, t.JOB_THREADS):
                call2(get(pool, t.WORK), pool, own)
                spins = 0
            increase(pool, t.ACTIVE, -1)
            done = serial
        elif spins < _SPINS:
            spins += 1
            pause()
        else:
            exchange(seat, t.SLEEPING, 1)
            acquire(get(seat, t.LOCK), 1)
            spins = 0
    return 0

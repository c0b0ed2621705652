"""Shares a launch's tasks among threads that never hold the GIL."""

from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import (
    acquire,
    call2,
    call3,
    copy_bytes,
    current_core,
    divide,
    exchange,
    get,
    get_cores,
    get_float_mode,
    give_way,
    increase,
    least,
    new_lock,
    pause,
    put,
    release,
    set_cores,
    set_float_mode,
    stack,
    start_thread,
    watch,
)

# About 100 microseconds: long enough to bridge the Python between two ops, and no longer.
_SPINS = 4000
# Of a set of cores.
_MASK_WORDS = 16


def share(pool: int, job: int) -> int:
    """Runs a job with the workers. If none of them comes in time, the caller does all of it."""
    tasks = get(get(job, t.LAUNCH), t.TASKS)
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
    put(pool, t.CALLER_CORE, current_core())
    get_float_mode(pool + 8 * t.FLOAT_MODE)
    put(pool, t.SERIAL, get(pool, t.SERIAL) + 1)
    exchange(pool, t.OPEN, get(pool, t.SERIAL))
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
    table = get(job, t.LAUNCH)
    owner = own
    for _ in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + owner * t.SEAT)
        end = divide((owner + 1) * get(table, t.TASKS), threads)
        left = end - watch(seat, t.NEXT_TASK)
        while left > 0:
            # Taking a task waits for all earlier stores, so many are taken while many are left.
            count = least(get(table, t.MOST_AT_ONCE), (left + 3) >> 2)
            task = increase(seat, t.NEXT_TASK, count)
            if task < end:
                call3(get(table, t.RUN_TASKS), job, task, least(count, end - task))
            left = end - task - count
        owner = owner + 1 if owner + 1 < threads else 0
    return 0


def worker(seat: int) -> int:
    """A thread's whole life. It never holds the GIL, so Python's exit need not wait for it."""
    pool = get(seat, t.SEAT_POOL)
    own = divide(seat - pool - 8 * t.POOL_HEADER, 8 * t.SEAT)
    allowed, others = stack(_MASK_WORDS), stack(_MASK_WORDS)
    done = spins = 0
    while pool != 0:
        serial, core = watch(pool, t.OPEN), current_core()
        is_in_the_way = core >= 0 and core == watch(pool, t.CALLER_CORE)
        if is_in_the_way and get_cores(0, 8 * _MASK_WORDS, allowed) == 0:
            # A thread that wakes while other cores are busy is put beside its waker, and the two
            # may then take turns there for many milliseconds.
            copy_bytes(others, allowed, 8 * _MASK_WORDS)
            put(others, core >> 6, get(others, core >> 6) & ~(1 << (core & 63)))
            if set_cores(0, 8 * _MASK_WORDS, others) == 0:
                set_cores(0, 8 * _MASK_WORDS, allowed)
                is_in_the_way = False
        if serial != 0 and serial != done:
            # The job lives on its caller's stack. The caller closes it and then waits for the
            # active threads, so one that is counted and still sees it open may read it.
            increase(pool, t.ACTIVE, 1)
            if watch(pool, t.OPEN) == serial and own < get(pool, t.JOB_THREADS):
                # Each thread has its own rounding mode, and its own way with subnormals.
                set_float_mode(pool + 8 * t.FLOAT_MODE)
                call2(get(pool, t.WORK), pool, own)
                spins = 0
            increase(pool, t.ACTIVE, -1)
            done = serial
        elif spins < _SPINS and not is_in_the_way:
            spins += 1
            pause()
        else:
            exchange(seat, t.SLEEPING, 1)
            acquire(get(seat, t.LOCK), 1)
            spins = 0
    return 0

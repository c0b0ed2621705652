"""Shares a launch's tasks among threads that never hold the GIL."""

from opgen.runtime.cpu.engine import intrinsics
from opgen.runtime.cpu.engine import tables as t
from opgen.runtime.cpu.engine.intrinsics import call2, call3, divide, get, least, put, stack, watch

# This many spins take about 100 microseconds, just enough to bridge the Python between two ops.
_SPINS = 4000
# A bit mask of cores has this many words.
_MASK_WORDS = 16


def share(pool: int, request: int) -> int:
    """Runs a launch with the workers. If no worker arrives in time, the caller runs every task."""
    tasks = get(get(request, t.LAUNCH), t.TASKS)
    threads = least(get(pool, t.THREADS), tasks)
    for k in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + k * t.SEAT)
        put(seat, t.NEXT_TASK, divide(k * tasks, threads))
        if k > get(pool, t.STARTED):
            put(seat, t.SEAT_POOL, pool)
            put(seat, t.LOCK, intrinsics.new_lock())
            intrinsics.acquire(get(seat, t.LOCK), 1)
            intrinsics.start_thread(get(pool, t.WORKER), seat)
            put(pool, t.STARTED, k)
    put(pool, t.REQUEST, request)
    put(pool, t.REQUEST_THREADS, threads)
    put(pool, t.CALLER_CORE, intrinsics.current_core())
    intrinsics.get_float_mode(pool + 8 * t.FLOAT_MODE)
    put(pool, t.SERIAL, get(pool, t.SERIAL) + 1)
    intrinsics.exchange(pool, t.OPEN, get(pool, t.SERIAL))
    for k in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + k * t.SEAT)
        if watch(seat, t.SLEEPING) != 0 and intrinsics.exchange(seat, t.SLEEPING, 0) != 0:
            intrinsics.release(get(seat, t.LOCK))
    call2(get(pool, t.WORK), pool, 0)
    intrinsics.exchange(pool, t.OPEN, 0)
    spins = 0
    while watch(pool, t.ACTIVE) != 0:
        spins += 1
        intrinsics.pause()
        if spins > _SPINS:
            intrinsics.give_way()
    return 0


def work(pool: int, own: int) -> int:
    """Runs the thread's own tasks, whose data may still be in its cache, and then steals others."""
    request, threads = get(pool, t.REQUEST), get(pool, t.REQUEST_THREADS)
    table = get(request, t.LAUNCH)
    owner = own
    for _ in range(threads):
        seat = pool + 8 * (t.POOL_HEADER + owner * t.SEAT)
        end = divide((owner + 1) * get(table, t.TASKS), threads)
        left = end - watch(seat, t.NEXT_TASK)
        while left > 0:
            # A claim waits for all earlier stores, so a thread claims many tasks while it can.
            count = least(get(table, t.MOST_AT_ONCE), (left + 3) >> 2)
            task = intrinsics.increase(seat, t.NEXT_TASK, count)
            if task < end:
                call3(get(table, t.RUN_TASKS), request, task, least(count, end - task))
            left = end - task - count
        owner = owner + 1 if owner + 1 < threads else 0
    return 0


def worker(seat: int) -> int:
    """Runs a worker forever. It never holds the GIL, so Python's exit need not wait for it."""
    pool = get(seat, t.SEAT_POOL)
    own = divide(seat - pool - 8 * t.POOL_HEADER, 8 * t.SEAT)
    allowed, others = stack(_MASK_WORDS), stack(_MASK_WORDS)
    done = spins = 0
    while pool != 0:
        serial, core = watch(pool, t.OPEN), intrinsics.current_core()
        is_in_the_way = core >= 0 and core == watch(pool, t.CALLER_CORE)
        if is_in_the_way and intrinsics.get_cores(0, 8 * _MASK_WORDS, allowed) == 0:
            # A thread that wakes while other cores are busy is put beside its waker, and the two
            # may then take turns there for many milliseconds.
            intrinsics.copy_bytes(others, allowed, 8 * _MASK_WORDS)
            put(others, core >> 6, get(others, core >> 6) & ~(1 << (core & 63)))
            if intrinsics.set_cores(0, 8 * _MASK_WORDS, others) == 0:
                intrinsics.set_cores(0, 8 * _MASK_WORDS, allowed)
                is_in_the_way = False
        if serial != 0 and serial != done:
            # The request is on the caller's stack. The caller closes it and then waits for the
            # active threads, so a thread may read it if it is active and still sees it open.
            intrinsics.increase(pool, t.ACTIVE, 1)
            if watch(pool, t.OPEN) == serial and own < get(pool, t.REQUEST_THREADS):
                # Each thread has its own rounding mode and its own handling of subnormals.
                intrinsics.set_float_mode(pool + 8 * t.FLOAT_MODE)
                call2(get(pool, t.WORK), pool, own)
                spins = 0
            intrinsics.increase(pool, t.ACTIVE, -1)
            done = serial
        elif spins < _SPINS and not is_in_the_way:
            spins += 1
            intrinsics.pause()
        else:
            intrinsics.exchange(seat, t.SLEEPING, 1)
            intrinsics.acquire(get(seat, t.LOCK), 1)
            spins = 0
    return 0

"""The native code between a Python call and a kernel: the walk over blocks, and the threads.

Numba's dispatcher takes longer than a small kernel, and its threading layers either abort under
two calling threads or die after a fork. Every argument here is an integer, most of them addresses.
A job is the address of a launch's table, followed by that of each operand's data.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opgen.runtime.cpu import frame as f
from opgen.runtime.cpu import tables as t
from opgen.runtime.jit.value import I64

# Where an ndarray object keeps its data pointer, in words. NumPy's C API fixes this.
_DATA = 2
# About 100 microseconds: long enough to bridge the Python between two ops, and no longer.
_SPINS = 4000


def _builtin(arity: int, emit: Callable[..., Any]) -> Any:
    """An intrinsic from integers to an integer."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        result = emit(builder, *args)
        return result if result.type == I64 else I64(0)

    typed = types.int64(*[types.int64] * arity), lower
    by_arity = (
        lambda _: typed,
        lambda _, a: typed,
        lambda _, a, b: typed,
        lambda _, a, b, c: typed,
    )
    return intrinsic(by_arity[arity])


def _word(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, I64.as_pointer()), [index])


def _call(builder: ir.IRBuilder, address: ir.Value, *args: ir.Value) -> ir.Value:
    pointer = builder.inttoptr(address, ir.FunctionType(I64, [I64] * len(args)).as_pointer())
    return builder.call(pointer, args)


def _external(name: str, arity: int) -> Any:
    def emit(builder: ir.IRBuilder, *args: ir.Value) -> ir.Value:
        declared = builder.module.globals.get(name) or ir.Function(
            builder.module, ir.FunctionType(I64, [I64] * arity), name
        )
        return builder.call(declared, args)

    return _builtin(arity, emit)


def _pause(builder: ir.IRBuilder) -> ir.Value:
    if not builder.module.triple.startswith("x86_64"):
        return builder.asm(ir.FunctionType(ir.VoidType(), []), "yield", "", [], side_effect=True)
    void = ir.FunctionType(ir.VoidType(), [])
    return builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", fnty=void), [])


get = _builtin(2, lambda b, address, index: b.load(_word(b, address, index)))
put = _builtin(3, lambda b, address, index, value: b.store(value, _word(b, address, index)))
stack = _builtin(1, lambda b, count: b.ptrtoint(b.alloca(I64, count), I64))
call1, call2 = _builtin(2, _call), _builtin(3, _call)
watch = _builtin(2, lambda b, at, k: b.load_atomic(_word(b, at, k), "seq_cst", 8))
exchange = _builtin(3, lambda b, at, k, new: b.atomic_rmw("xchg", _word(b, at, k), new, "seq_cst"))
increase = _builtin(3, lambda b, at, k, by: b.atomic_rmw("add", _word(b, at, k), by, "seq_cst"))
least = _builtin(2, lambda b, x, y: b.select(b.icmp_signed("<", x, y), x, y))
divide = _builtin(2, lambda b, x, y: b.udiv(x, y))
pause = _builtin(0, _pause)
give_way = _external("sched_yield", 0)
release_gil, take_gil = _external("PyEval_SaveThread", 0), _external("PyEval_RestoreThread", 1)
new_reference = _external("Py_IncRef", 1)
start_thread = _external("PyThread_start_new_thread", 2)
new_lock = _external("PyThread_allocate_lock", 0)
acquire, release = _external("PyThread_acquire_lock", 2), _external("PyThread_release_lock", 1)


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

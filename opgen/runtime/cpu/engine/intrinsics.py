"""Numba intrinsics on integers, through which the engine uses memory, atomics and C functions."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opgen.runtime.lower.value import I32, I64
from opgen.runtime.lower.value import least as emit_least


def _builtin(arity: int, emit: Callable[..., Any]) -> Any:
    """Returns an intrinsic that takes `arity` integers and gives an integer."""

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        result = emit(builder, *args)
        return result if result.type == I64 else I64(0)

    typed = types.int64(*[types.int64] * arity), lower
    by_arity = (
        lambda _: typed,
        lambda _, a: typed,
        lambda _, a, b: typed,
        lambda _, a, b, c: typed,
        lambda _, a, b, c, d: typed,
        lambda _, a, b, c, d, e: typed,
    )
    return intrinsic(by_arity[arity])


def _word(builder: ir.IRBuilder, address: ir.Value, index: ir.Value) -> ir.Value:
    return builder.gep(builder.inttoptr(address, I64.as_pointer()), [index])


def _call(builder: ir.IRBuilder, address: ir.Value, *args: ir.Value) -> ir.Value:
    pointer = builder.inttoptr(address, ir.FunctionType(I64, [I64] * len(args)).as_pointer())
    return builder.call(pointer, args)


def _call_named(name: str, result: ir.Type, builder: ir.IRBuilder, *args: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [I64] * len(args))
    declared = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return builder.sext(builder.call(declared, args), I64)


def _external(name: str, arity: int, result: ir.Type = I64) -> Any:
    return _builtin(arity, partial(_call_named, name, result))


def _ask(builder: ir.IRBuilder, *call: ir.Value) -> ir.Value:
    """Calls a Python function, and keeps no reference to the result, which may only be compared."""
    answer = _call_named("PyObject_Vectorcall", I64, builder, *call, I64(0))
    _call_named("Py_DecRef", I64, builder, answer)
    return answer


def _of_linux(name: str, arity: int) -> Any:
    """Returns an intrinsic for a Linux function with an int result. Elsewhere it gives -1."""
    is_there = sys.platform == "linux"
    return _external(name, arity, I32) if is_there else _builtin(arity, lambda *_: I64(-1))


def _to_float32(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    narrow = builder.fptrunc(builder.bitcast(word, ir.DoubleType()), ir.FloatType())
    return builder.zext(builder.bitcast(narrow, I32), I64)


def _pause(builder: ir.IRBuilder) -> ir.Value:
    if not builder.module.triple.startswith("x86_64"):
        return builder.asm(ir.FunctionType(ir.VoidType(), []), "yield", "", [], side_effect=True)
    void = ir.FunctionType(ir.VoidType(), [])
    return builder.call(builder.module.declare_intrinsic("llvm.x86.sse2.pause", fnty=void), [])


get = _builtin(2, lambda b, address, index: b.load(_word(b, address, index)))
put = _builtin(3, lambda b, address, index, value: b.store(value, _word(b, address, index)))
stack = _builtin(1, lambda b, count: b.ptrtoint(b.alloca(I64, count), I64))
call1, call2, call3, call4 = (_builtin(1 + arity, _call) for arity in (1, 2, 3, 4))
watch = _builtin(2, lambda b, at, k: b.load_atomic(_word(b, at, k), "seq_cst", 8))
exchange = _builtin(3, lambda b, at, k, new: b.atomic_rmw("xchg", _word(b, at, k), new, "seq_cst"))
increase = _builtin(3, lambda b, at, k, by: b.atomic_rmw("add", _word(b, at, k), by, "seq_cst"))
least = _builtin(2, emit_least)
divide = _builtin(2, lambda b, x, y: b.udiv(x, y))
to_float32 = _builtin(1, _to_float32)
pause = _builtin(0, _pause)
copy_bytes = _external("memmove", 3)
give_way = _external("sched_yield", 0)
get_float_mode, set_float_mode = _external("fegetenv", 1, I32), _external("fesetenv", 1, I32)
current_core = _of_linux("sched_getcpu", 0)
get_cores, set_cores = _of_linux("sched_getaffinity", 3), _of_linux("sched_setaffinity", 3)
allocate, free = _external("PyMem_RawMalloc", 1), _external("PyMem_RawFree", 1)
no_memory = _external("PyErr_NoMemory", 0)
to_integer = _external("PyLong_AsLongLongAndOverflow", 2)
make_integer = _external("PyLong_FromLongLong", 1)
call_object, ask = _external("PyObject_Vectorcall", 4), _builtin(3, _ask)
attribute, hash_of = _external("PyObject_GetAttr", 2), _external("PyObject_Hash", 1)
length, to_tuple = _external("PyObject_Size", 1), _external("PySequence_Tuple", 1)
clear_error, bytes_of = _external("PyErr_Clear", 0), _external("PyBytes_AsString", 1)
text_of = _external("PyUnicode_AsUTF8AndSize", 2)
release_gil, take_gil = _external("PyEval_SaveThread", 0), _external("PyEval_RestoreThread", 1)
ensure_gil, restore_gil = _external("PyGILState_Ensure", 0, I32), _external("PyGILState_Release", 1)
new_reference, drop_reference = _external("Py_IncRef", 1), _external("Py_DecRef", 1)
start_thread = _external("PyThread_start_new_thread", 2)
new_lock = _external("PyThread_allocate_lock", 0)
acquire, release = _external("PyThread_acquire_lock", 2), _external("PyThread_release_lock", 1)
make_bytes, make_tuple = _external("PyBytes_FromStringAndSize", 2), _external("PyTuple_New", 1)

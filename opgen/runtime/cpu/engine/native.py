"""Loads compiled kernels and engine functions, and makes the Python callables that run them."""

import ctypes
import importlib
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.language.meta import Meta
from opgen.runtime.call.source import Snapshot
from opgen.runtime.cpu import host
from opgen.runtime.cpu.engine import tables
from opgen.runtime.cpu.engine.objects import offsets
from opgen.runtime.cpu.frame import CpuVariant

_METH_FASTCALL = 0x80
_OBJECTS = np.ndarray, float, int, None, list, tuple, Meta, bool, str, "shape", "dtype_name"


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def kernel_function(source: Snapshot, name: str, variant: CpuVariant) -> int:
    def build(symbol: str) -> bytes:
        from opgen.runtime.cpu.emit import compiler
        from opgen.runtime.cpu.emit.staging import Frame, staged

        return compiler.to_code(staged(source.module, name), [Frame(variant)], symbol)

    return host.load("cpu", (source.texts, name, variant), build)


@cache
def engine_function(module: str, name: str) -> int:
    def build(symbol: str) -> bytes:
        from opgen.runtime.cpu.emit import compiler

        function = getattr(importlib.import_module(f"opgen.runtime.cpu.engine.{module}"), name)
        return compiler.to_code(function, compiler.words(function.__code__.co_argcount), symbol)

    ingredients = name, sys.implementation.cache_tag, sys.abiflags, offsets()
    return host.load("cpu-engine", ingredients, build)


@cache
def _method(module: str, name: bytes) -> _MethodDef:
    method = _MethodDef(name, engine_function(module, name.decode()), _METH_FASTCALL, None)
    # The definition is never freed, since functions that point to it may outlive this module.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
    return method


_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_MethodDef), ctypes.py_object, ctypes.py_object
)(("PyCFunction_NewEx", ctypes.pythonapi))


def executor(table: NDArray[Any], keeps: object) -> Callable[..., Any]:
    """Returns `calls.execute` as a built-in function bound to `table`. It keeps `keeps` alive."""
    return _new_function(_method("calls", b"execute"), table, keeps)


def follower(recipe: NDArray[Any], keeps: object) -> Callable[[bytes], Any]:
    """Returns `recipes.follow` as a built-in function bound to `recipe`."""
    return _new_function(_method("recipes", b"follow"), recipe, keeps)


def fingerprint() -> Callable[[tuple[Any, ...], NDArray[Any]], bytes | None]:
    return reader("keys", "fingerprint")


@cache
def reader(module: str, name: str) -> Callable[..., Any]:
    """Returns an engine function that reads arrays' fields, as a built-in function."""
    return _new_function(_method(module, name.encode()), _known(), None)


@cache
def _known() -> NDArray[np.int64]:
    functions = engine_function("keys", "describe"), engine_function("keys", "are_apart")
    spell = engine_function("attributes", "spell")
    return np.array([*map(id, _OBJECTS), *functions, spell, 0], np.int64)


def add_library(library: NDArray[np.int64], keeps: object) -> None:
    """Makes `fingerprint` read a framework's tensors. It keeps the table and `keeps` for good."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((library, keeps)))
    library[tables.NEXT_LIBRARY] = _known()[tables.LIBRARIES]
    _known()[tables.LIBRARIES] = library.ctypes.data


def fingerprint_for(library: NDArray[np.int64]) -> Callable[..., bytes | None]:
    """Returns a separate `fingerprint`, which knows only this framework."""
    known = np.array([*_known()[: tables.LIBRARIES], library.ctypes.data], np.int64)
    return _new_function(_method("keys", b"fingerprint"), known, library)

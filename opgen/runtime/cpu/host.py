"""Describes the CPU that kernels are compiled for, and loads their machine code."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from opgen.runtime.lower import cache as disk
from opgen.undisturbed import LOCK, signals_held


@dataclass(frozen=True)
class Host:
    name: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @cached_property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw") else 32 if self.has("avx2") else 16

    @property
    def has_half(self) -> bool:
        return self.has("f16c") or llvm.get_process_triple().startswith(("aarch64", "arm64"))

    def machine(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        return target.create_target_machine(
            cpu=self.name, features=self.features, opt=2, codemodel="jitdefault", jit=True
        )


@cache
def host() -> Host:
    """Returns this machine's CPU, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES names another."""
    name = os.getenv("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = "" if name.lower() == "generic" else llvm.get_host_cpu_features().flatten()
    return Host(name, os.getenv("NUMBA_CPU_FEATURES", features))


@cache
def _linker() -> Any:
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host().machine())
    # Worker threads spin in this code until the process ends, so it is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(linker))
    return linker


_ADDRESSES: dict[str, int] = {}


def load(device: str, ingredients: object, build: Callable[[str], bytes]) -> int:
    """Returns a function's address. On a cache miss, `build(symbol)` makes its object file."""
    key = disk.key_of(device, llvmlite.__version__, llvm.get_process_triple(), host(), ingredients)
    if key in _ADDRESSES:
        return _ADDRESSES[key]
    with LOCK, signals_held():
        if key not in _ADDRESSES:
            symbol = f"opgen_{key}".replace("-", "_")
            code = disk.fetch(key, lambda: build(symbol))
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
            _linker().finalize_object()
            _ADDRESSES[key] = _linker().get_function_address(symbol)
        return _ADDRESSES[key]

"""Compiles LLVM IR for the host and loads it into the process."""

import ctypes
import threading
from functools import cache
from itertools import count
from typing import Any

import llvmlite.binding as llvm

from opgen.runtime.emulator.ptx.ir import Unit
from opgen.runtime.emulator.ptx.runtime import build_runtime
from opgen.runtime.emulator.ptx.runtime.scheduler import RUN_GRID

_lock = threading.Lock()
_RunGrid = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


class MachineCode:
    """A kernel's machine code, which stays loaded for as long as this object lives."""

    def __init__(self, unit: Unit, function: str) -> None:
        with _lock:
            engine = _engine()
            self._library = engine.load_kernel(unit, function)
        self.address: int = self._library[function]
        self.run_grid = engine.run_grid


class _Engine:
    """Optimises only the runtime. To optimise a kernel would take longer than to run it."""

    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        self._jit = llvm.create_lljit_compiler(_host(0), use_jit_link=True)
        self._quick = _host(0)
        self._numbers = count()
        self._runtime = self._link(_compile(build_runtime(), _host(2), level=2), RUN_GRID)
        self.run_grid = _RunGrid(self._runtime[RUN_GRID])

    def load_kernel(self, unit: Unit, function: str) -> Any:
        return self._link(_compile(unit, self._quick, level=0), function, self._runtime.name)

    def _link(self, image: bytes, export: str, *libraries: str) -> Any:
        builder = llvm.JITLibraryBuilder().add_object_img(image).export_symbol(export)
        for library in libraries:
            builder.add_jit_library(library)
        # The process supplies the C library's mathematics.
        return builder.add_current_process().link(self._jit, f"ptx{next(self._numbers)}")


_engine = cache(_Engine)


def _host(level: int) -> Any:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=level,
        reloc="pic",
        codemodel="small",
    )


def _compile(unit: Unit, machine: Any, level: int) -> bytes:
    with llvm.create_context() as context, llvm.parse_assembly(str(unit), context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if level:
            passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(level))
            passes.getModulePassManager().run(module, passes)
        image: bytes = machine.emit_object(module)
    return image

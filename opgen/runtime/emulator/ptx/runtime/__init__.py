"""The native routines that all kernels share, written with the IR builder and compiled once."""

from opgen.runtime.emulator.ptx.ir import Unit
from opgen.runtime.emulator.ptx.runtime import floats, memory, scheduler


def build_runtime() -> Unit:
    unit = Unit()
    floats.define(unit)
    memory.define(unit)
    scheduler.define(unit)
    return unit

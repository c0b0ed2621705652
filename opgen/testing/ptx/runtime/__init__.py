"""The native routines that all kernels share, written with the IR builder and compiled once."""

from opgen.testing.ptx.ir import Unit
from opgen.testing.ptx.runtime import floats, memory, scheduler


def build_runtime() -> Unit:
    unit = Unit()
    floats.define(unit)
    memory.define(unit)
    scheduler.define(unit)
    return unit

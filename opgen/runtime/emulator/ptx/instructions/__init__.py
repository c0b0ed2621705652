"""The meaning of each PTX instruction, as the LLVM IR that it becomes.

Importing a module of this package enters its instructions in the table.
"""

from opgen.runtime.emulator.ptx.instructions import (  # noqa: F401
    bitwise,
    compare,
    control,
    convert,
    floating,
    integer,
    movement,
)
from opgen.runtime.emulator.ptx.instructions.table import TABLE

__all__ = ["TABLE"]

"""Keeps a thread's registers in SSA values where it can, and in its frame where it must."""

from collections.abc import Iterator
from contextlib import contextmanager

from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.layout import MemoryMap
from opgen.runtime.emulator.ptx.model import Register


class Registers:
    """Forwards writes to reads along straight-line code.

    Most PTX registers are never read outside such code. They get no slot and no store, which leaves
    LLVM far less to compile.
    """

    def __init__(self, frame: SsaValue, layout: MemoryMap) -> None:
        self._frame = frame
        self._layout = layout
        self._known: dict[Register, SsaValue] = {}
        self._loaded: set[Register] = set()
        self._writes: list[tuple[Register, SsaValue, list[str]]] = []

    def read(self, register: Register, type: str) -> SsaValue:
        if register not in self._known:
            self._loaded.add(register)
            self._known[register] = self._slot(register).load(type)
        return self._known[register].view(type)

    def write(self, register: Register, value: SsaValue) -> None:
        self._known[register] = value
        self._writes.append((register, value, self._frame.code.reserve()))

    def forget(self) -> None:
        """Marks a point that control can reach from elsewhere."""
        self._known = {}

    @contextmanager
    def when(self, condition: SsaValue) -> Iterator[None]:
        """Emits conditional code. A value stays known afterwards only if both paths agree on it."""
        before = dict(self._known)
        with self._frame.code.when(condition):
            yield
        self._known = dict(before.items() & self._known.items())

    def finish(self) -> None:
        """Emits the stores that some load depends on."""
        for register, value, gap in self._writes:
            if register in self._loaded:
                with self._frame.code.filling(gap):
                    self._slot(register).store(value)

    def _slot(self, register: Register) -> SsaValue:
        return self._frame.offset(self._layout.slot(register))

"""Gives variables their addresses, as a kernel sees them, and their storage."""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from opgen.runtime.emulator.ptx.abi import WINDOWS, Span, Thread
from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.model import PtxVariable, Register, StateSpace

# This many unmapped bytes lie between variables, so that running off one does not reach the next.
_GUARD = 1 << 20
# Global variables share their space with host pointers, and so start above any of those.
_FIRST_GLOBAL = 0xB0 << 56


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


@dataclass(frozen=True)
class _Placement:
    """`offset` is into the frame if local, into shared memory if shared, else into the image."""

    address: int
    offset: int


class MemoryMap:
    """Places each variable when it is first used, so that unused ones cost nothing."""

    def __init__(self, parameters: Sequence[PtxVariable]) -> None:
        self.parameters: dict[PtxVariable, int] = {}  # These are offsets in the packed arguments.
        self._placements: dict[PtxVariable, _Placement] = {}
        self.image = bytearray()  # This has the initial contents of global and constant variables.
        self.shared_size = 0
        self.frame_size = ctypes.sizeof(Thread)
        self._slots: dict[Register | PtxVariable, int] = {}
        self._ends = dict.fromkeys((StateSpace.CONST, StateSpace.SHARED, StateSpace.LOCAL), 0)
        self._ends[StateSpace.GLOBAL] = _FIRST_GLOBAL
        offset = 0
        for parameter in parameters:
            self.parameters[parameter] = offset
            offset += parameter.size

    def slot(self, owner: Register | PtxVariable) -> int:
        """Returns the frame offset of a register, a local variable or a parameter of a call."""
        if owner not in self._slots:
            self._slots[owner] = self.frame_size
            self.frame_size += round_up(owner.size, 8) if isinstance(owner, PtxVariable) else 8
        return self._slots[owner]

    def address(self, variable: PtxVariable) -> int:
        """Returns a variable's address in its own space, aligned no better than it declares."""
        if variable in self.parameters:
            return self.parameters[variable]
        if variable.space is StateSpace.PARAM:
            raise Refusal("the address of a function's parameter is taken")
        if variable not in self._placements:
            address = round_up(self._ends[variable.space], _GUARD) + _GUARD + variable.alignment
            self._ends[variable.space] = address + variable.size
            self._placements[variable] = _Placement(address, self._allocate(variable))
        return self._placements[variable].address

    def spans(self, image: int) -> Iterator[Span]:
        """Yields the memory of each variable, given the host address of a copy of the image."""
        for variable, placement in self._placements.items():
            space = variable.space
            start = WINDOWS[space] + placement.address
            is_in_image = space in (StateSpace.GLOBAL, StateSpace.CONST)
            storage = placement.offset + (image if is_in_image else 0)
            yield Span(start, start + variable.size, space, space is not StateSpace.CONST, storage)

    def _allocate(self, variable: PtxVariable) -> int:
        if variable.space is StateSpace.LOCAL:
            return self.slot(variable)
        if variable.space is StateSpace.SHARED:
            self.shared_size += variable.size
            return self.shared_size - variable.size
        self.image += variable.initial.ljust(variable.size, b"\0")
        return len(self.image) - variable.size

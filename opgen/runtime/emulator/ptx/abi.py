"""The records that Python, the runtime and translated code share. Every field is 64 bits wide."""

import ctypes
from ctypes import c_uint64, c_void_p
from enum import IntEnum, auto

from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import StateSpace

WARP_SIZE = 32

# A generic address is a window plus an address in a state space. No host pointer is this high.
WINDOWS = {
    StateSpace.GENERIC: 0,
    StateSpace.GLOBAL: 0,
    StateSpace.PARAM: 0xA0 << 56,
    StateSpace.CONST: 0xC0 << 56,
    StateSpace.SHARED: 0xD0 << 56,
    StateSpace.LOCAL: 0xE0 << 56,
}


class State(IntEnum):
    """The reason that a thread is not running. The states from `TRAPPED` on are faults."""

    EXITED = 0  # This is zero so that the lanes which a block's last warp lacks count as exited.
    READY = auto()
    AT_BARRIER = auto()
    AT_SHUFFLE = auto()
    TRAPPED = auto()
    DIVERGED_BARRIER = auto()
    DIVERGED_SHUFFLE = auto()
    MISALIGNED = auto()
    OUT_OF_BOUNDS = auto()
    READ_ONLY = auto()
    UNWRITTEN = auto()
    RACE = auto()

    @property
    def is_bad_access(self) -> bool:
        return self >= State.MISALIGNED


def _words(names: str) -> list[tuple[str, type[c_uint64]]]:
    return [(name, c_uint64) for name in names.split()]


class LaunchState(ctypes.Structure):
    _fields_ = (
        ("resume", c_void_p),  # This is the translated kernel, void(LaunchState*, Thread*).
        ("parameters", c_void_p),
        ("spans", c_void_p),
        ("frames", c_void_p),  # Each thread of a block has a frame, rounded up to whole warps.
        ("shared", c_void_p),
        ("history", c_void_p),  # Each byte of shared memory has a History.
        ("blocks", c_void_p),  # This lists the linear indices of the blocks, or is null for all.
        # Only a kernel that counts has these: each thread's counters, and a log of `Touch`es.
        ("visits", c_void_p),
        ("touches", c_void_p),
        *_words("touch_count touch_capacity"),
        *_words("span_count frame_size block_count thread_count"),
        *_words("nctaid_x nctaid_y nctaid_z ntid_x ntid_y ntid_z ctaid_x ctaid_y ctaid_z"),
        # An epoch is the time between two barriers. The running block began with `first_epoch`.
        *_words("epoch first_epoch"),
    )


class Thread(ctypes.Structure):
    """The head of a frame. The thread's registers and local variables follow it."""

    _fields_ = (
        *_words("state site"),  # `site` numbers the place to resume from; 0 is the start.
        *_words("line address space"),  # These say where it stopped, and which access faulted.
        *_words("tid_x tid_y tid_z laneid"),
        *_words("mode mask source offered received"),  # These describe the shuffle it waits at.
    )


class Span(ctypes.Structure):
    """A range of generic addresses.

    `storage` is where it starts: an offset into the frame if it is local, an offset into the
    block's memory if it is shared, and otherwise a host address.
    """

    _fields_ = _words("start stop space writable storage")


class History(ctypes.Structure):
    """Records the epoch and the thread of the last write and the last read of a shared byte."""

    _fields_ = _words("written writer read reader")


class Record:
    """Gives generated code access to one of the structures above, through a pointer."""

    def __init__(self, structure: type[ctypes.Structure], pointer: SsaValue) -> None:
        self._structure = structure
        fields = structure._fields_
        self._types = {field[0]: "ptr" if field[1] is c_void_p else "i64" for field in fields}
        self.pointer = pointer

    @classmethod
    def element(
        cls, structure: type[ctypes.Structure], array: SsaValue, index: SsaValue
    ) -> "Record":
        return cls(structure, array.offset(index * ctypes.sizeof(structure)))

    def __getitem__(self, field: str) -> SsaValue:
        return self._locate(field).load(self._types[field])

    def __setitem__(self, field: str, value: SsaValue | int) -> None:
        if isinstance(value, int):
            value = self.pointer.code.constant("i64", value)
        self._locate(field).store(value.resize(64))

    def _locate(self, field: str) -> SsaValue:
        return self.pointer.offset(getattr(self._structure, field).offset)

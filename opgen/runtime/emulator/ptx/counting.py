"""Counts what a launch executes: the instructions that its warps issue, and the memory they touch.

The emulator runs the threads of a warp one after another, where a device runs them together. The
nth time that each thread reaches an instruction is therefore taken as one issue of it to the warp.
"""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from opgen.runtime.emulator.ptx.abi import WARP_SIZE, LaunchState, Record
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import Identifier, Instruction, OperandList

SECTOR_BYTES = 32


class Touch(ctypes.Structure):
    """One thread's access to global memory. `site` and `visit` tell which issue it was part of."""

    _fields_ = [(name, ctypes.c_uint64) for name in ("thread", "site", "visit", "address")]


@dataclass
class Counts:
    # An instruction that a warp issues counts once for each of the warp's 32 lanes, idle or not.
    instructions: int = 0
    # Each array has the numbers of the sectors that a block touched, once per load or store issued.
    sectors: list[NDArray[np.uint64]] = field(default_factory=list)


class Counters:
    """Adds the code that counts to a kernel, as it is translated.

    A stretch is a run of instructions with no label or branch inside. Each thread has a counter of
    its visits to each stretch.
    """

    def __init__(self, launch: Record, thread: Record) -> None:
        self._launch, self._thread = launch, thread
        self.lengths: list[int] = []
        self._sites = 0
        self._is_open = False

    def _counter(self) -> SsaValue:
        stretch = self._launch["thread_count"] * (len(self.lengths) - 1)
        return self._launch["visits"].offset((stretch + self._number()) * 8)

    def _number(self) -> SsaValue:
        pointers = self._thread.pointer, self._launch["frames"]
        frame, first = (pointer.cast("ptrtoint", "i64") for pointer in pointers)
        return (frame - first) // self._launch["frame_size"]

    def end_stretch(self) -> None:
        self._is_open = False

    def count(self, instruction: Instruction) -> None:
        """Counts an instruction, unless it is a plain `mov`, for which ptxas emits nothing."""
        if not self._is_open:
            self._is_open = True
            self.lengths.append(0)
            counter = self._counter()
            counter.store(counter.load("i64") + 1)
        is_copy = not any(isinstance(o, OperandList | Identifier) for o in instruction.operands)
        self.lengths[-1] += not (instruction.name == "mov" and is_copy)

    def note_access(self, address: SsaValue) -> None:
        """Logs an access. A full log still counts accesses, so that its overflow is reported."""
        launch, self._sites = self._launch, self._sites + 1
        count = launch["touch_count"]
        with address.code.when(count.test("ult", launch["touch_capacity"])):
            touch = Record.element(Touch, launch["touches"], count)
            touch["thread"], touch["site"] = self._number(), self._sites
            touch["visit"], touch["address"] = self._counter().load("i64"), address
        launch["touch_count"] = count + 1


class Tally:
    """Reads the counters and the log after each block."""

    # The log holds this many accesses of one block. Its unused pages are never touched.
    CAPACITY = 1 << 24

    def __init__(self, launch: LaunchState, lengths: Sequence[int]) -> None:
        self._launch, self._lengths = launch, np.array(lengths, np.int64)
        self._visits = np.zeros((len(lengths), launch.thread_count), np.int64)
        self._touches = np.empty((self.CAPACITY, len(Touch._fields_)), np.uint64)
        launch.visits, launch.touches = self._visits.ctypes.data, self._touches.ctypes.data
        launch.touch_capacity = self.CAPACITY
        self.counts = Counts()

    def add_block(self) -> None:
        launch = self._launch
        if launch.touch_count > self.CAPACITY:
            raise ValueError(
                f"a block makes more than {self.CAPACITY:,} accesses: too many to count"
            )
        starts = range(0, launch.thread_count, WARP_SIZE)
        issues = np.maximum.reduceat(self._visits, starts, axis=1).sum(axis=1)
        self.counts.instructions += WARP_SIZE * int(issues @ self._lengths)
        thread, site, visit, address = self._touches[: launch.touch_count].T
        issue = (visit << 32 | site << 8) | thread // WARP_SIZE
        sector = address // SECTOR_BYTES
        order = np.lexsort((sector, issue))
        issue, sector = issue[order], sector[order]
        is_new = np.r_[True, (issue[1:] != issue[:-1]) | (sector[1:] != sector[:-1])]
        self.counts.sectors.append(sector[is_new[: sector.size]])
        self._visits[...], launch.touch_count = 0, 0

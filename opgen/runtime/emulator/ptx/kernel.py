"""A translated kernel, and its launches."""

import ctypes
from array import array
from collections.abc import Iterable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

from opgen.runtime.emulator.ptx import abi, geometry
from opgen.runtime.emulator.ptx.abi import History, LaunchState, Span, State, Thread
from opgen.runtime.emulator.ptx.coroutine import RESUME
from opgen.runtime.emulator.ptx.counting import Counts, Tally
from opgen.runtime.emulator.ptx.errors import Fault, StatementText
from opgen.runtime.emulator.ptx.jit import MachineCode
from opgen.runtime.emulator.ptx.layout import round_up
from opgen.runtime.emulator.ptx.model import StateSpace
from opgen.runtime.emulator.ptx.parse import parse
from opgen.runtime.emulator.ptx.translate import translate

_REASONS = {
    State.TRAPPED: "trap",
    State.DIVERGED_BARRIER: "barrier that not all threads of the block reach",
    State.DIVERGED_SHUFFLE: "shuffle that is not reached by exactly the lanes of its mask",
    State.MISALIGNED: "misaligned {space} access",
    State.OUT_OF_BOUNDS: "{space} access out of bounds",
    State.READ_ONLY: "store to read-only memory",
    State.UNWRITTEN: "read of shared memory that no thread has written",
    State.RACE: "race on shared memory with no barrier between the threads",
}


class Region(NamedTuple):
    """Host addresses from `start` up to `stop` that stand for global memory."""

    start: int
    stop: int
    writable: bool


class EmulatedKernel:
    """The one `.entry` of a PTX module, ready to run. It may be launched from several threads."""

    def __init__(self, ptx: str, counts: bool = False, perturbs: bool = False) -> None:
        """With `counts`, the kernel runs more slowly, and `launch` returns what it has executed.

        With `perturbs`, a float32 `.approx` instruction is as wrong as PTX allows. Otherwise it is
        correctly rounded, which is better than any device does.
        """
        module = parse(ptx)
        unit, coroutine = translate(module, counts, perturbs)
        layout = coroutine.layout
        self._lengths = coroutine.counters.lengths if coroutine.counters else None
        geometry.check_shared_memory(layout.shared_size)
        self._entry = module.entry
        self._program = MachineCode(unit, RESUME)
        self._frame_size, self._shared_size = layout.frame_size, layout.shared_size
        self._ptx = ptx
        self._image = array("B", layout.image)  # As on a device, it lasts from launch to launch.
        self._variables = list(layout.spans(_address(self._image)))

    def launch(
        self,
        grid: Sequence[int],
        block: Sequence[int],
        args: Sequence[Any],
        memory: Sequence[Region],
        blocks: Iterable[Sequence[int]] | None = None,
    ) -> Counts:
        """Runs the grid, or only the listed blocks of it, and raises the first `Fault`.

        `args` holds a ctypes value for each parameter; a wrong count or size is a TypeError. A
        grid or block that a device would refuse is a ValueError.
        """
        grid, block = geometry.check_grid(grid), geometry.check_block(block, self._entry)
        indices = None if blocks is None else (geometry.linear_index(b, grid) for b in blocks)
        chosen = None if indices is None else array("Q", indices)
        parameters, start = array("B", b"".join(self._pack(args))), abi.WINDOWS[StateSpace.PARAM]
        own = Span(start, start + len(parameters), StateSpace.PARAM, False, _address(parameters))
        spans = [*map(_span, memory), *self._variables, own]
        buffers = {
            "parameters": parameters,
            "spans": array("B", b"".join(map(bytes, spans))),
            "frames": _zeros(round_up(prod(block), abi.WARP_SIZE) * self._frame_size),
            "shared": _zeros(self._shared_size),
            "history": _zeros(self._shared_size * ctypes.sizeof(History)),
        }
        launch = LaunchState(
            resume=self._program.address,
            blocks=_address(chosen) if chosen else None,
            block_count=prod(grid) if chosen is None else len(chosen),
            thread_count=prod(block),
            span_count=len(spans),
            frame_size=self._frame_size,
            **{field: _address(buffer) for field, buffer in buffers.items()},
        )
        launch.nctaid_x, launch.nctaid_y, launch.nctaid_z = grid
        launch.ntid_x, launch.ntid_y, launch.ntid_z = block
        if self._lengths is None:
            self._run(launch)
            return Counts()
        tally, block_number = Tally(launch, self._lengths), array("Q", [0])
        launch.blocks, launch.block_count = _address(block_number), 1
        for block_number[0] in range(prod(grid)) if chosen is None else chosen:
            self._run(launch)
            tally.add_block()
        return tally.counts

    def _run(self, launch: LaunchState) -> None:
        if faulted := self._program.run_grid(ctypes.addressof(launch)):
            raise self._fault(launch, Thread.from_address(faulted))

    def _pack(self, args: Sequence[Any]) -> Iterator[bytes]:
        parameters = self._entry.parameters
        if len(args) != len(parameters):
            raise TypeError(f"the kernel takes {len(parameters)} arguments, got {len(args)}")
        for position, (argument, parameter) in enumerate(zip(args, parameters, strict=True)):
            try:
                size = ctypes.sizeof(argument)
            except TypeError:
                raise TypeError(f"argument {position} is not a ctypes value") from None
            if size != parameter.size:
                raise TypeError(f"argument {position} has {size} bytes, expected {parameter.size}")
            yield bytes(argument)

    def _fault(self, launch: LaunchState, thread: Thread) -> Fault:
        state, space = State(thread.state), StateSpace(thread.space)
        text = " ".join(self._ptx.split("\n")[thread.line - 1].split())
        return Fault(
            _REASONS[state].format(space=space.name.lower()),
            StatementText(thread.line, text),
            block=(launch.ctaid_x, launch.ctaid_y, launch.ctaid_z),
            thread=(thread.tid_x, thread.tid_y, thread.tid_z),
            address=(thread.address - abi.WINDOWS[space]) % 2**64 if state.is_bad_access else None,
        )


def _span(region: Region) -> Span:
    if not 0 <= region.start <= region.stop:
        raise ValueError(f"{region} is not a range of addresses")
    return Span(region.start, region.stop, StateSpace.GLOBAL, bool(region.writable), region.start)


def _zeros(size: int) -> "array[int]":
    return array("B", [0]) * size


def _address(buffer: "array[int]") -> int:
    return buffer.buffer_info()[0]

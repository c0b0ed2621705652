"""The `cuda-emulated` back end: a GPU's launches, run by the PTX emulator on host memory."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.language.views import Step
from opgen.runtime.call import strided
from opgen.runtime.call.arrays import Run
from opgen.runtime.call.keys import PLAN_KEYS
from opgen.runtime.call.resolve import Call
from opgen.runtime.cuda.emit import compiler
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.engine.view import View
from opgen.runtime.cuda.frame import PACK_BYTES
from opgen.runtime.cuda.gpu import Gpu
from opgen.runtime.schedule.job import dense_strides
from opgen.undisturbed import LOCK, import_whole

if TYPE_CHECKING:
    from opgen.runtime.emulator import ptx

ARCH = "sm_90"
# New memory is filled with this byte, so that an element which no thread writes stands out.
_LITTER = 0xA5
# The driver aligns its allocations to this many bytes.
_ALIGNMENT = 256
_COUNTS: ContextVar[list["ptx.Counts"] | None] = ContextVar("counts", default=None)


class EmulatedArray(np.ndarray[Any, Any]):
    """An array that counts as being on a GPU. Its views do too."""


PLAN_KEYS[EmulatedArray] = lambda array: (
    EmulatedArray,
    *(array.dtype, array.shape, array.strides, array.ctypes.data % PACK_BYTES),
    array.flags.writeable,
)


def _address(array: EmulatedArray) -> int:
    return array.ctypes.data


def _allocate(size: int) -> NDArray[np.uint8]:
    memory = np.full(size + _ALIGNMENT, _LITTER, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(EmulatedArray)


def _emulator() -> Any:
    """Imports the emulator on first use, since every lookup of a back end imports this module."""
    return import_whole("opgen.runtime.emulator.ptx")


@cache
def _translated(kernel: compiler.CudaKernel, counts: bool) -> "ptx.EmulatedKernel":
    with LOCK:
        return _emulator().EmulatedKernel(kernel.ptx(ARCH), counts, perturbs=True)


class EmulatedCuda(Gpu):
    def owns(self, array: Any) -> bool:
        return isinstance(array, EmulatedArray)

    def why_unavailable(self) -> str | None:
        return compiler.why_missing()

    def view(self, array: Any) -> View:
        if not array.dtype.isnative:
            raise TypeError("a GPU has no arrays of the other byte order")
        meta = Meta(array.shape, array.dtype)
        return View(array.ctypes.data, meta, array.strides, not array.flags.writeable)

    def locator(self, like: Any) -> Callable[[Any], int]:
        return _address

    def allocator(self, meta: Meta, order: tuple[int, ...], like: Any) -> Callable[[], Any]:
        size = dtypes.itemsize(meta.dtype_name)
        strides, length = dense_strides(meta.shape, order, size), meta.size * size
        return lambda: EmulatedArray(meta.shape, meta.dtype, _allocate(length), 0, strides)

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        moved = self.empty(Meta(array.shape, array.dtype), like)
        moved[...] = array
        return moved

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.array(array)

    def viewer(self, step: Step, metas: Sequence[Meta]) -> Callable[[Any], Sequence[Any]]:
        return strided.viewer(np, step, metas)

    def plan_on_host(self, call: Call, reason: str) -> Run:
        return self.through_numpy(call)

    def placed(self, like: Any, place: str) -> Any:
        return like if place in ("gpu", "gpu:0") else None

    def executor(
        self, launches: Sequence[CudaLaunch], temporaries: Sequence[int], arrays: Sequence[Any]
    ) -> Callable[..., None]:
        for launch in launches:
            launch.kernel.ptx(ARCH)

        def execute(*given: Any) -> None:
            values = [*given, *map(_allocate, temporaries)]
            for launch in launches:
                self.run(launch, values)

        return execute

    def run(self, launch: CudaLaunch, values: Sequence[Any], blocks: Any = None) -> None:
        """Runs the whole grid, or just `blocks`. The kernel can reach only its own operands."""
        found = _COUNTS.get()
        kernel = _translated(launch.kernel, found is not None)
        counts = kernel.launch(*self._arguments(launch, values), blocks=blocks)
        if found is not None:
            found.append(counts)

    @contextmanager
    def counting(self) -> Iterator[list["ptx.Counts"]]:
        """Yields a list that collects the counts of each launch that this thread makes."""
        token = _COUNTS.set(found := list["ptx.Counts"]())
        try:
            yield found
        finally:
            _COUNTS.reset(token)

    def _arguments(self, launch: CudaLaunch, values: Sequence[Any]) -> tuple[Any, Any, Any, Any]:
        """Returns the grid, block, parameters and memory, as the PTX emulator takes them."""
        words = launch.arguments(values, _address)
        regions = [
            _emulator().Region(*self.view(values[slot]).bounds, writable=slot in launch.written)
            for _, slot in launch.addresses
        ]
        if launch.kernel.variant.table:
            return launch.grid, (launch.threads,), [(ctypes.c_int64 * len(words))(*words)], regions
        return launch.grid, (launch.threads,), list(map(ctypes.c_int64, words)), regions

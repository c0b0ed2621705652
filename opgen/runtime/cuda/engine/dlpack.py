"""Borrows other libraries' arrays through DLPack, which can locate an array but not make one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.language import dtypes
from opgen.language.meta import Meta, Shape
from opgen.language.views import Step
from opgen.runtime.call import strided
from opgen.runtime.call.keys import PLAN_KEYS
from opgen.runtime.cuda.engine import driver
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.engine.libraries import Library
from opgen.runtime.cuda.engine.view import View
from opgen.runtime.cuda.frame import PACK_BYTES
from opgen.runtime.schedule.job import dense_strides
from opgen.undisturbed import import_whole

# These are DLPack's device types for a GPU's own memory and for managed memory.
_ON_GPU = (2, 13)


@dataclass(frozen=True, eq=False)
class Borrowed:
    """An exported array, or a temporary beside it. It lasts for one call, and is never returned."""

    view: View
    device: int
    # This reference keeps the memory alive.
    owner: Any

    @property
    def shape(self) -> Shape:
        return self.view.meta.shape

    @property
    def ndim(self) -> int:
        return self.view.meta.ndim

    @property
    def dtype(self) -> Any:
        return self.view.meta.dtype


PLAN_KEYS[Borrowed] = lambda array: (
    array.view._replace(address=array.view.address % PACK_BYTES),
    array.device,
)


def views(array: Borrowed, step: Step, metas: Sequence[Meta]) -> list[Borrowed]:
    """Returns a step's views. The array must be contiguous if NumPy might copy it for this step."""
    view, first = array.view, metas[0]
    # A stand-in's items are bare bytes, since NumPy's tricks with strides do not take bfloat16.
    bare: Any = SimpleNamespace(shape=first.shape, dtype=np.dtype(f"V{first.dtype.itemsize}"))
    found = strided.viewer(np, step, [bare])(view.stand_in())
    return [
        replace(array, view=View(part.ctypes.data, meta, part.strides, view.is_read_only))
        for part, meta in zip(found, metas, strict=True)
    ]


def is_exported(array: Any) -> bool:
    exports = hasattr(type(array), "__dlpack_device__")
    return exports and array.__dlpack_device__()[0] in _ON_GPU


def borrow(array: Any) -> Borrowed:
    """Exports an array. Its library makes the legacy default stream wait for its queued work."""
    view_of = import_whole("cuda.core.utils").StridedMemoryView.from_dlpack
    exported = view_of(array, stream_ptr=driver.LEGACY_STREAM)
    try:
        meta = Meta(exported.shape, exported.dtype)
    except TypeError:
        # cuda.core does not know DLPack's codes for float8.
        meta = Meta(exported.shape, getattr(array, "dtype", None))
    steps = exported.strides or dense_strides(meta.shape, range(meta.ndim), 1)
    strides = tuple(step * dtypes.itemsize(meta.dtype_name) for step in steps)
    view = View(exported.ptr, meta, strides, exported.readonly)
    return Borrowed(view, exported.device_id, exported)


class DLPack(Library):
    def __init__(self) -> None:
        self.address = attrgetter("view.address")
        self.stream = lambda device: driver.LEGACY_STREAM

    def view(self, array: Any) -> View:
        return _borrowed(array).view

    def device(self, array: Any) -> int:
        return _borrowed(array).device

    def allocator(self, meta: Meta, order: tuple[int, ...], device: int) -> Callable[[], Any]:
        size = dtypes.itemsize(meta.dtype_name)
        strides = dense_strides(meta.shape, order, size)

        def allocate() -> Borrowed:
            memory = driver.Memory(device, meta.size * size)
            return Borrowed(View(memory.address, meta, strides), device, memory)

        return allocate

    def from_numpy(self, array: NDArray[Any], device: Any) -> Any:
        moved = self.allocator(Meta(array.shape, array.dtype), tuple(range(array.ndim)), device)()
        driver.copy(device, moved.view.address, array.ctypes.data, array.nbytes)
        return moved

    def to_numpy(self, array: Any) -> NDArray[Any]:
        array = _borrowed(array)
        view, (low, high) = array.view, array.view.bounds
        host = np.empty(high - low, np.uint8)
        driver.copy(array.device, host.ctypes.data, low, host.size)
        return np.ndarray(array.shape, array.dtype, host, view.address - low, view.strides)

    def _launcher(self, launches: Sequence[CudaLaunch], device: int) -> Callable[..., None]:
        """Returns a launcher that waits for the GPU, since the arrays' own stream is unknown."""
        enqueue = super()._launcher(launches, device)

        def execute(*values: Any) -> None:
            enqueue(*values)
            driver.synchronize(device)

        return execute


def _borrowed(array: Any) -> Borrowed:
    return array if isinstance(array, Borrowed) else borrow(array)

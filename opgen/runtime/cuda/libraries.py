"""The libraries that own arrays on a GPU: where an array is, its stream, and new arrays."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opgen.runtime import dtypes
from opgen.runtime.cuda.gpu import View
from opgen.runtime.cuda.launch import PACK_BYTES
from opgen.runtime.job import dense_strides
from opgen.runtime.meta import Meta

# DLPack's device types for a GPU's own memory and for managed memory.
_DLPACK_CUDA = (2, 13)
# The legacy default stream, as DLPack and the driver both spell it.
_LEGACY_STREAM = 1


class Library(ABC):
    # Whether the library's later work might not wait for a launch on `stream`.
    must_synchronize = False

    @abstractmethod
    def view(self, array: Any) -> View: ...

    @abstractmethod
    def device(self, array: Any) -> int: ...

    @abstractmethod
    def stream(self, device: int) -> int:
        """The handle of the library's current stream on a device."""

    @abstractmethod
    def allocator(self, meta: Meta, order: tuple[int, ...], device: int) -> Callable[[], Any]: ...

    @abstractmethod
    def from_numpy(self, array: NDArray[Any], device: int | None) -> Any: ...

    @abstractmethod
    def to_numpy(self, array: Any) -> NDArray[Any]: ...

    def address(self, array: Any) -> int:
        return self.view(array).address

    def scratch(self, size: int, device: int) -> Callable[[], Any]:
        """Makes memory that may be dropped once the launches that use it are on the stream."""
        return self.allocator(Meta((size,), "uint8"), (0,), device)


class Torch(Library):
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.address = torch.Tensor.data_ptr  # type: ignore[method-assign]

    @staticmethod
    def key(tensor: Any) -> Any:
        place = tensor.device, tensor.data_ptr() % PACK_BYTES, tensor.is_conj(), tensor.is_neg()
        return tensor.dtype, tensor.shape, tensor.stride(), place

    def view(self, array: Any) -> View:
        if array.layout != self.torch.strided:
            raise TypeError(f"a tensor must be dense, not {array.layout}")
        strides = tuple(stride * array.element_size() for stride in array.stride())
        is_lazy = array.is_conj() or array.is_neg()
        return View(array.data_ptr(), Meta(array.shape, array.dtype), strides, is_read_only=is_lazy)

    def device(self, array: Any) -> int:
        return array.get_device()

    def stream(self, device: int) -> int:
        # What torch.cuda.current_stream(device).cuda_stream gives, without building a Stream.
        return self.torch._C._cuda_getCurrentRawStream(device)

    def allocator(self, meta: Meta, order: tuple[int, ...], device: int) -> Callable[[], Any]:
        options = {
            "dtype": getattr(self.torch, meta.dtype_name),
            "device": self.torch.device("cuda", device),
        }
        if order == tuple(sorted(order)):
            return partial(self.torch.empty, meta.shape, **options)
        return partial(self.torch.empty_permuted, meta.shape, order, **options)

    def from_numpy(self, array: NDArray[Any], device: int | None) -> Any:
        # torch.from_numpy knows no bfloat16, so every dtype crosses as its bytes.
        name, flat = (
            dtypes.name_of(array.dtype),
            np.array(array, dtypes.numpy_dtype(dtypes.name_of(array.dtype)), order="C").reshape(-1),
        )
        moved = self.torch.empty(
            array.shape, dtype=getattr(self.torch, name), device=self.torch.device("cuda", device)
        )
        if array.size:
            moved.view(-1).view(self.torch.uint8).copy_(self.torch.from_numpy(flat.view(np.uint8)))
        return moved

    def to_numpy(self, array: Any) -> NDArray[Any]:
        host = array.detach().resolve_conj().resolve_neg().cpu()
        if host.dtype == self.torch.bfloat16:
            return host.view(self.torch.int16).numpy().view(dtypes.numpy_dtype("bfloat16"))
        return host.numpy()


class CuPy(Library):
    def __init__(self) -> None:
        import cupy

        self.cupy = cupy
        self.address = attrgetter("data.ptr")  # type: ignore[method-assign, assignment]

    @staticmethod
    def key(array: Any) -> Any:
        return (
            array.dtype,
            array.shape,
            array.strides,
            array.data.device_id,
            array.data.ptr % PACK_BYTES,
        )

    def view(self, array: Any) -> View:
        return View(array.data.ptr, Meta(array.shape, array.dtype), array.strides)

    def device(self, array: Any) -> int:
        return array.device.id

    def stream(self, device: int) -> int:
        return self.cupy.cuda.get_current_stream(device).ptr

    def allocator(self, meta: Meta, order: tuple[int, ...], device: int) -> Callable[[], Any]:
        stored, axes = (
            tuple(meta.shape[axis] for axis in order),
            tuple(map(order.index, range(meta.ndim))),
        )
        cupy, dtype, is_plain = self.cupy, meta.dtype, order == tuple(sorted(order))

        def allocate() -> Any:
            with cupy.cuda.Device(device):
                array = cupy.empty(stored, dtype)
            return array if is_plain else array.transpose(axes)

        return allocate

    def from_numpy(self, array: NDArray[Any], device: int | None) -> Any:
        with self.cupy.cuda.Device(device):
            return self.cupy.array(array)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return array.get()


class DLPack(Library):
    """Any other producer, or a mix. Nothing says how to allocate for it, or what its stream is."""

    must_synchronize = True

    def view(self, array: Any) -> View:
        from cuda.core import Buffer
        from cuda.core.utils import StridedMemoryView

        if isinstance(array, Buffer):
            return View(int(array.handle), Meta((array.size,), "uint8"), (1,))
        # The producer makes that stream wait for the work that it has queued on the array.
        view = StridedMemoryView.from_dlpack(array, stream_ptr=_LEGACY_STREAM)
        meta = Meta(view.shape, view.dtype)
        size = dtypes.itemsize(meta.dtype_name)
        if view.strides is None:
            return View(
                view.ptr, meta, dense_strides(meta.shape, range(meta.ndim), size), view.readonly
            )
        return View(view.ptr, meta, tuple(stride * size for stride in view.strides), view.readonly)

    def device(self, array: Any) -> int:
        return array.__dlpack_device__()[1]

    def stream(self, device: int) -> int:
        return _LEGACY_STREAM

    def scratch(self, size: int, device: int) -> Callable[[], Any]:
        from cuda.core import LEGACY_DEFAULT_STREAM, Device

        return lambda: Device(device).allocate(size, stream=LEGACY_DEFAULT_STREAM)

    def allocator(self, meta: Meta, order: tuple[int, ...], device: int) -> Callable[[], Any]:
        raise TypeError(
            "new arrays are made only by PyTorch or by CuPy, whichever owns all the arguments: "
            "pass out=, or convert them with torch.from_dlpack or cupy.from_dlpack"
        )

    def from_numpy(self, array: NDArray[Any], device: int | None) -> Any:
        return self.allocator(Meta(array.shape, array.dtype), (), device or 0)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.from_dlpack(array, device="cpu")


def kind_of(array: Any) -> type[Library] | None:
    """The library of an array on a GPU. One that has not been imported has made no arrays."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(array, torch.Tensor):
        return Torch if array.is_cuda else None
    if cupy and isinstance(array, cupy.ndarray):
        return CuPy
    is_exported = hasattr(array, "__dlpack_device__") and not isinstance(array, type)
    return DLPack if is_exported and array.__dlpack_device__()[0] in _DLPACK_CUDA else None

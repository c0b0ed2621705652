"""Arrays on an NVIDIA GPU as a back end."""

import importlib.util
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from opgen.runtime.arguments import each
from opgen.runtime.backend import Outs, Run
from opgen.runtime.backends import BackendError
from opgen.runtime.cuda import driver
from opgen.runtime.cuda.gpu import Gpu, View
from opgen.runtime.cuda.launch import Launch
from opgen.runtime.cuda.libraries import CuPy, DLPack, Library, Torch, kind_of
from opgen.runtime.layouts import LAYOUTS
from opgen.runtime.meta import Meta

if TYPE_CHECKING:
    from opgen.runtime.op import Op


@cache
def _instance(kind: type[Library]) -> Library:
    return kind()


def _library(*arrays: Any) -> Library:
    kinds = {kind_of(array) or DLPack for array in arrays}
    return _instance(kinds.pop() if len(kinds) == 1 else DLPack)


class Cuda(Gpu):
    def owns(self, array: Any) -> bool:
        return kind_of(array) is not None

    def why_unavailable(self) -> str | None:
        return driver.why_unavailable()

    def view(self, array: Any) -> View:
        return _library(array).view(array)

    def as_array(self, array: Any) -> Any:
        is_lazy = kind_of(array) is Torch and (array.is_conj() or array.is_neg())
        return array.resolve_conj().resolve_neg() if is_lazy else array

    def plan(
        self, op: "Op", args: tuple[Any, ...], outs: Outs, needs: Sequence[bool] | None
    ) -> Run:
        if reason := self.why_unavailable():
            raise BackendError(f"{op.name} cannot run on a GPU: {reason}")
        named = [
            *zip((arg.name for arg in op.args), args, strict=True),
            *(("out", out) for out in outs or ()),
        ]
        arrays = [(name, item) for name, value in named for item in each(value) if self.owns(item)]
        devices = {_library(array).device(array): name for name, array in reversed(arrays)}
        if len(devices) > 1:
            places = " and ".join(
                f"{name} is on cuda:{device}" for device, name in sorted(devices.items())
            )
            raise ValueError(f"{op.name}: {places}; move them to one device")
        for _, array in arrays:
            if (kind := kind_of(array)) in (Torch, CuPy):
                LAYOUTS.setdefault(type(array), getattr(kind, "key"))  # noqa: B009
        return super().plan(op, args, outs, needs)

    def allocator(self, meta: Meta, order: tuple[int, ...], like: Any) -> Callable[[], Any]:
        library = _library(like)
        return library.allocator(meta, order, library.device(like))

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        if like is not None:
            return _library(like).from_numpy(array, _library(like).device(like))
        for module, kind in (("torch", Torch), ("cupy", CuPy)):
            if importlib.util.find_spec(module):
                return _instance(kind).from_numpy(array, None)
        raise BackendError("arrays on a GPU are made by PyTorch or CuPy: install one of them")

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return _library(array).to_numpy(array)

    def executor(
        self, launches: Sequence[Launch], temporaries: Sequence[int], arrays: Sequence[Any]
    ) -> Callable[..., None]:
        device = _library(arrays[0]).device(arrays[0])
        return driver.executor(_library(*arrays), device, launches, temporaries)

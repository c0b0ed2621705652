"""PyTorch's tensors as a back end.

A call on real tensors runs its kernel directly, inside an autograd Function if it must be
recorded. A call that PyTorch traces or transforms goes through the op's `torch.library` operator.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from opgen.language import seeds
from opgen.language.meta import Meta
from opgen.language.views import Step
from opgen.runtime.call import registry
from opgen.runtime.call.arguments import each, map_tensors
from opgen.runtime.call.arrays import LIKE, Arrays, Needs, Outs, Run
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.delivery import write_outs
from opgen.runtime.call.keys import PLAN_KEYS
from opgen.runtime.call.link import is_transparent
from opgen.runtime.call.package import BaseOp
from opgen.runtime.cuda.engine import libraries
from opgen.runtime.frameworks.tape import Compute, Differentiable, Tape
from opgen.runtime.frameworks.torch import eager, library, lists, views
from opgen.runtime.frameworks.torch.autograd import (
    is_recorded,
    is_transformed,
    record,
    record_transformed,
)
from opgen.runtime.spec import Composite, Invoke

# Up to this many tensors, asking PyTorch about each pair is quicker than sorting them by address.
_FEW = 8
_OWNED = (Tensor, *library.SYMBOLS)


def _layout(tensor: Any) -> Any:
    """Returns a tensor's plan key. On the CPU, shapes and strides are in its NumPy view's key."""
    if tensor.is_cuda:
        # A sparse tensor has no address, and nor has one that `torch.vmap` has wrapped.
        try:
            return libraries.TorchArrays.key(tensor), _is_hollow(tensor)
        except RuntimeError:
            return []
    place = tensor.device, tensor.layout, tensor.is_nested
    return tensor.dtype, place, tensor.is_conj(), tensor.is_neg(), _is_hollow(tensor)


def _is_hollow(tensor: Any) -> bool:
    """Returns whether a tensor has no memory: it is empty, freed, or an autograd ZeroTensor."""
    try:
        return not tensor.untyped_storage().data_ptr()
    except RuntimeError:
        return tensor._is_zerotensor()


PLAN_KEYS[Tensor] = PLAN_KEYS[torch.nn.Parameter] = _layout
PLAN_KEYS[torch.dtype] = str


def _is_intercepted() -> bool:
    """Returns whether a tracer, a mode or a transform expects to see every operator."""
    return (
        torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _is_tracked(tensors: Sequence[Any]) -> bool:
    return is_recorded(tensors) or is_transformed(tensors)


def _has_memory(tensor: Any) -> bool:
    if not isinstance(tensor, Tensor) or tensor.is_meta:
        return False
    return not torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)


class Torch(Differentiable):
    has_views = has_namespace = True
    shape_key = staticmethod(attrgetter("shape"))  # type: ignore[assignment]

    def owns(self, array: Any) -> bool:
        return isinstance(array, _OWNED)

    def tensors_in(self, values: Any) -> list[Any]:
        tensors = []
        for value in values:
            if isinstance(value, Tensor):
                tensors.append(value)
            elif isinstance(value, list | tuple):
                tensors += value if lists.is_long(value) else self.tensors_in(value)
        return tensors

    def empty(self, meta: Meta, like: Any) -> Any:
        return like.new_empty(meta.shape, dtype=getattr(torch, meta.dtype_name))

    def full(self, meta: Meta, number: Any, like: Any) -> Any:
        value = number.item() if isinstance(number, np.ndarray) else number
        return like.new_full(meta.shape, value, dtype=getattr(torch, meta.dtype_name))

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        tensor = eager.from_numpy(np.array(array, order="C"))
        return tensor if like is None else tensor.to(like.device)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return eager.to_numpy(array.cpu())

    def copy(self, target: Any, source: Any) -> None:
        target.copy_(source)

    def fill(self, target: Any, number: NDArray[Any]) -> None:
        target.fill_(number.item())

    def viewer(self, step: Step, metas: Sequence[Meta]) -> Callable[[Any], Sequence[Any]]:
        return views.viewer(step)

    def is_at_hand(self, like: Any) -> bool:
        return _has_memory(like) and like.is_cpu and not _is_intercepted()

    def new_seed(self, like: Any) -> Any:
        if seeds.SOURCE.get():
            return super().new_seed(like)
        return torch.randint(2**63 - 1, (), device=like.device)

    def placed(self, like: Any, place: str) -> Any:
        if place != "cpu" and not torch.cuda.is_available():
            return None
        return torch.empty(0, device=place.replace("gpu", "cuda"))

    def moved(self, array: Any, owner: Arrays, like: Any) -> Any:
        if owner is self:
            return array.to(like.device)
        if owner is registry.get("cuda"):
            return torch.from_dlpack(array).to(like.device)
        return super().moved(array, owner, like)

    def item(self, array: Any) -> Any:
        return array.item()

    def first_array(self, values: Sequence[Any]) -> Any:
        first = super().first_array(values)
        if not torch._C._are_functorch_transforms_active():
            return first
        # Under `torch.vmap`, a new tensor must have the batch axes of all that is written into it.
        blanks = [tensor.new_zeros((), dtype=torch.bool) for tensor in self.tensors_in(values)]
        return reduce(torch.logical_or, blanks) if blanks else first

    def together(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        """Lets the CUDA back end join launches, unless autograd or a tracer copies each result."""
        if torch.is_grad_enabled() or _is_intercepted() or not torch.cuda.is_initialized():
            return super().together(calls)
        return registry.get("cuda").together(calls)

    def may_overlap(self, first: Any, second: Any) -> bool:
        return torch._C._is_alias_of(first, second)

    def spans(self, arrays: Sequence[Any]) -> NDArray[np.int64] | None:
        if len(arrays) <= _FEW or _is_intercepted() or not all(map(_has_memory, arrays)):
            return None
        blocks = [x if x.is_contiguous() else x.untyped_storage() for x in arrays]
        sizes = [block.nbytes if isinstance(block, Tensor) else block.nbytes() for block in blocks]
        starts = np.array([block.data_ptr() for block in blocks], np.int64)
        return np.stack([starts, starts + sizes], 1)

    def overlap(self, first: Any, second: Any) -> bool:
        if all(_has_memory(tensor) and tensor.is_cpu for tensor in (first, second)):
            return np.shares_memory(eager.to_numpy(first), eager.to_numpy(second))
        return first is second

    def derive(
        self, op: BaseOp, args: Sequence[Any], incoming: Sequence[Any], wanted: Sequence[bool]
    ) -> Sequence[Any]:
        # This module imports the code that differentiates formulas, which few programs need.
        from opgen.runtime.frameworks.torch.derivation import derive_gradients

        return derive_gradients(op, args, incoming, wanted)

    def plan(self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        device = _device_of(op, args, outs)
        call = library.infer(op, args)
        if _takes_tensors(op):
            on_tensors = self._plan_on_tensors(op, needs)
            if not lists.is_update(call, self.tensors_in((args, outs)), outs):
                return on_tensors
            return self._plan_update(op, needs, device, on_tensors)
        arrays = [array for _, array in registry.named_arrays(op, args, outs)]
        has_memory = all(map(_has_memory, arrays or [LIKE.get()]))
        direct = _direct(device) if has_memory else None
        is_hollow = has_memory and any(map(_is_hollow, self.tensors_in(args + (outs or ()))))
        is_lazy = any(out.is_conj() or out.is_neg() for out in self.tensors_in(outs or ()))

        def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            if direct is None or _is_intercepted():
                return self._functionally(op, args, outs, needs, None)
            if is_hollow and (filled := _with_memory(op, args, outs)):
                return op.run(filled, outs, needs)
            targets = [] if outs is None else self.tensors_in(outs)
            if is_lazy or is_recorded(self.tensors_in(args) + targets):
                return self._functionally(op, args, outs, needs, direct)
            results = direct(op, args, outs, needs)
            if targets:
                torch.autograd.graph.increment_version(targets)
            return results

        return run

    def _plan_update(self, op: BaseOp, needs: Needs, device: Any, on_tensors: Run) -> Run:
        """Plans a composite that the device runs as a whole, unless PyTorch must see its steps."""
        on_cpu = partial(eager.run_on_cpu, view=lists.to_numpy)
        direct = on_cpu if device.type == "cpu" else _direct(device)

        def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            targets = self.tensors_in(outs)
            if _is_intercepted() or _is_tracked(self.tensors_in(args) + targets):
                return on_tensors(args, outs)
            results = direct(op, args, outs, needs)
            torch.autograd.graph.increment_version(targets)
            return results

        return run

    def _plan_on_tensors(self, op: BaseOp, needs: Needs) -> Run:
        """Plans a composite that runs on the tensors themselves, so that PyTorch sees each step."""
        planned, count = self.on_tensors(), len(op.tensors)

        def compute(op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Sequence[Any]:
            if _is_intercepted():
                return Backend.plan(self, op, op.check(args), outs, needs)(args, outs)
            return planned(op, args, outs, needs)

        def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            tensors = self.tensors_in(args[:count] + (outs or ()))
            if _is_tracked(tensors):
                return self._functionally(op, args, outs, needs, partial(_detached, compute))
            if _is_intercepted():
                return compute(op, args, outs, needs)
            return planned(op, args, outs, needs, tensors)

        def run_openly(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            if outs is None or not _is_tracked(self.tensors_in(args + outs)):
                return compute(op, args, outs, needs)
            # Any of the composite's calls may have saved an argument that is now overwritten.
            self._check_outs(library.infer(op, args), args, outs)
            args = self.spare(op, args, self.tensors_in(outs))
            return write_outs(self, op, compute(op, args, None, needs), outs)

        return run_openly if is_transparent(op) else run

    def _functionally(
        self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs, direct: Compute | None
    ) -> Sequence[Any]:
        """Computes new results, and copies them to `outs` so that PyTorch sees the write."""
        if outs is not None:
            targets = self.tensors_in(outs)
            self._check_outs(library.infer(op, args), args, outs)
            self.check_targets(op, targets)
            if _is_tracked(self.tensors_in(args)):
                args = self.spare(op, args, targets)
                # A copy has its own strides and alignment, so it needs its own plan.
                direct = direct if _takes_tensors(op) else direct and type(op).run
        if is_transformed(self.tensors_in(args)):
            results = record_transformed(
                Tape(self, op, partial(_detached, type(op).run), needs), args
            )
        elif direct is None:
            results = library.dispatch(op, args, needs)
        else:
            results = record(Tape(self, op, direct, needs), args)
        return results if outs is None else self.write(outs, results)


def _detached(compute: Compute, *call: Any) -> Sequence[Any]:
    """Returns aliases of the results. A Function must return neither views nor its own inputs."""
    return [map_tensors(Tensor.detach, result) for result in compute(*call)]


def _takes_tensors(op: BaseOp) -> bool:
    """Returns whether an op's kernel gets tensors, and not NumPy views of their memory."""
    kernel = op.kernel
    if isinstance(kernel, Invoke):
        return _takes_tensors(op.package.ops[kernel.name])
    return isinstance(kernel, Composite) and (kernel.is_traced or kernel.uses_namespace)


def _device_of(op: BaseOp, args: tuple[Any, ...], outs: Outs) -> Any:
    """Returns the call's one device, or raises an error for a tensor that no kernel can read."""
    devices: dict[Any, str] = {}
    for name, tensor in registry.named_arrays(op, args, outs):
        if not isinstance(tensor, Tensor):
            continue
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise TypeError(f"{op.name}: {name} must be a dense tensor, not sparse or nested")
        if tensor.device.type not in ("cpu", "cuda", "meta"):
            raise TypeError(f"{op.name}: {name} must be on cpu or cuda, not {tensor.device}")
        devices.setdefault(tensor.device, name)
    if len(devices) > 1:
        places = " and ".join(f"{name} is on {device}" for device, name in devices.items())
        raise ValueError(f"{op.name}: {places}; move them to one device")
    return next(iter(devices), getattr(LIKE.get(), "device", torch.device("cpu")))


def _with_memory(op: BaseOp, args: tuple[Any, ...], outs: Outs) -> tuple[Any, ...] | None:
    """Returns the arguments with real zeros in place of ZeroTensors, or None if there are none."""
    hollow = [
        (name, tensor)
        for name, tensor in registry.named_arrays(op, args, outs)
        if _is_hollow(tensor) and tensor.numel()
    ]
    if not hollow:
        return None
    written = [id(tensor) for out in outs or () for tensor in each(out)]
    for name, tensor in hollow:
        if not tensor._is_zerotensor():
            raise ValueError(f"{op.name}: {name} has no memory, as its storage has been freed")
        if id(tensor) in written:
            raise ValueError(f"{op.name}: {name} is a ZeroTensor, which cannot be written")

    def filled(item: Any) -> Any:
        return item.clone() if any(item is tensor for _, tensor in hollow) else item

    pairs = zip(op.args, args, strict=True)
    return tuple(map_tensors(filled, v) if arg.is_tensor else v for arg, v in pairs)


def _direct(device: Any) -> Compute:
    """Returns a function that runs the op on tensors with the layouts of one plan."""
    if device.type == "cpu":
        return eager.run_on_cpu
    runs: dict[tuple[bool, Needs], Run] = {}

    def run_on_cuda(op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Sequence[Any]:
        key = outs is None, needs
        if key not in runs:
            runs[key] = registry.get("cuda").plan_to_keep(op, op.check(args), outs, needs)
        return runs[key](args, outs)

    return run_on_cuda

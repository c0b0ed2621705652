"""The back end that runs ops on NumPy arrays."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from opgen.language.meta import Meta
from opgen.language.views import Step
from opgen.runtime.call import strided, tracing
from opgen.runtime.call.arrays import Linkage, Needs, Outs, Run, WriteCheck, spans_are_apart
from opgen.runtime.call.backend import Recipe
from opgen.runtime.call.catalogue import catalogue_ops
from opgen.runtime.call.keys import MANY
from opgen.runtime.call.package import BaseOp
from opgen.runtime.cpu import views
from opgen.runtime.cpu.engine import buffers
from opgen.runtime.schedule.device import Device, Program, Slots
from opgen.runtime.schedule.job import Job, Storage
from opgen.runtime.schedule.overlap import overlaps_itself
from opgen.runtime.spec import Composite
from opgen.undisturbed import import_whole

# A copy of fewer elements than this is as quick in NumPy, which needs no compilation.
LEAST_FOR_KERNEL = 1 << 14
_LEAST_TO_SORT = 8


class Cpu(Device):
    folder = "cpu"
    has_views = has_namespace = True

    def owns(self, array: Any) -> bool:
        return isinstance(array, np.ndarray | np.generic)

    def meta(self, array: Any) -> Meta:
        if _is_masked(array):
            raise TypeError("a masked array would lose its mask; pass its .filled() values")
        return Meta(array.shape, array.dtype)

    def is_at_hand(self, like: Any) -> bool:
        return True

    def as_array(self, array: Any) -> Any:
        return np.asarray(array) if self.owns(array) and not _is_masked(array) else array

    def empty(self, meta: Meta, like: Any) -> NDArray[Any]:
        size = meta.size * meta.dtype.itemsize
        if size >= buffers.LEAST_BYTES:
            return buffers.empty(meta.shape, meta.dtype, size)
        return np.empty(meta.shape, meta.dtype)

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> NDArray[Any]:
        return array

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def copy(self, target: Any, source: Any) -> None:
        with np.errstate(all="ignore"):
            is_dropping = source.dtype.kind == "c" and target.dtype.kind not in "bc"
            np.copyto(target, source.real if is_dropping else source, casting="unsafe")

    def copier(self, meta: Meta) -> Callable[[Any, Any], None]:
        """Returns the kernel of `cast`, which has threads and tiles, unless the copy is small."""
        cast, dtype = catalogue_ops()["cast"].run, meta.dtype_name

        def by_kernel(target: Any, source: Any) -> None:
            cast((source, dtype), (target,))

        def copy_small(target: Any, source: Any) -> None:
            if target.dtype == source.dtype:
                target[...] = source
            else:
                cast((source, dtype), (target,))

        return by_kernel if meta.size >= LEAST_FOR_KERNEL else copy_small

    def fill(self, target: Any, number: NDArray[Any]) -> None:
        target[...] = number

    def viewer(self, step: Step, metas: Sequence[Meta]) -> Callable[[Any], Sequence[Any]]:
        return strided.viewer(np, step, metas)

    def run_and_link(self, *trace: Any) -> Linkage | None:
        return _imported("linking").run_and_link(self, *trace)

    def spans(self, arrays: Sequence[Any]) -> NDArray[np.int64] | None:
        if len(arrays) < _LEAST_TO_SORT:
            return None
        return np.array([byte_bounds(np.asarray(array)) for array in arrays], np.int64)

    def write_check(self, targets: Sequence[Any], others: Sequence[Any]) -> WriteCheck:
        arrays = [*targets, *filter(self.owns, others)]
        if len(arrays) < MANY or {*map(type, arrays)} != {np.ndarray}:
            return super().write_check(targets, others)
        bounds, count = _imported("engine.native").reader("lists", "bounds"), len(targets)

        passed = b""

        def check(targets: Sequence[Any], others: Sequence[Any]) -> bool:
            nonlocal passed
            items = (*targets, *others)
            table = bounds(items, np.zeros((3, len(items)), np.int64))
            # A training loop passes the same arrays at each step, and they need no second sort.
            if (found := table.tobytes()) != passed:
                # Planning has shown that no target overlaps itself.
                if not (table[2, :count].all() and spans_are_apart(table[:2].T, count)):
                    return False
                passed = found
            return True

        return check

    def placed(self, like: Any, place: str) -> Any:
        return np.empty(0) if place == "cpu" else None

    def plan_to_keep(self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        run = super().plan_to_keep(op, args, outs, needs)
        is_view = isinstance(op.kernel, Composite) and op.kernel.is_view and len(op.outputs) == 1
        return views.shortened(run, args) if is_view and outs is None and needs is None else run

    def specialize(
        self, op: BaseOp, plan: Run, args: tuple[Any, ...], outs: Outs, needs: Needs
    ) -> Run:
        if outs and isinstance(op.kernel, Composite) and op.kernel.is_traced:
            return tracing.load("running").settled(plan, args, outs)
        return super().specialize(op, plan, args, outs, needs)

    may_overlap = staticmethod(np.may_share_memory)  # type: ignore[assignment]

    def overlap(self, first: Any, second: Any) -> bool:
        return np.may_share_memory(first, second) and np.shares_memory(first, second)

    def same_start(self, first: Any, second: Any) -> bool:
        return first.ctypes.data == second.ctypes.data

    def why_read_only(self, array: Any) -> str | None:
        flags = array.flags
        if not flags.writeable:
            return "is read-only"
        if not flags.forc and overlaps_itself(array.shape, array.strides, array.itemsize):
            return "has elements that share memory"
        return None

    def layout(self, array: Any) -> Storage:
        # NumPy lets a float8 have a byte order, though it has only one byte.
        return Storage(array.strides, swapped=not array.dtype.isnative and array.itemsize > 1)

    def allocator(self, meta: Meta, order: tuple[int, ...], like: Any) -> Callable[[], Any]:
        stored, size = tuple(meta.shape[axis] for axis in order), meta.size * meta.dtype.itemsize
        if size >= buffers.LEAST_BYTES:
            allocate = partial(buffers.empty, stored, meta.dtype, size)
        elif order == tuple(sorted(order, reverse=True)) and meta.ndim > 1:
            return partial(np.empty, meta.shape, meta.dtype, "F")
        else:
            allocate = partial(np.empty, stored, meta.dtype)
        axes = tuple(map(order.index, range(meta.ndim)))
        return allocate if order == tuple(sorted(order)) else lambda: allocate().transpose(axes)

    def fingerprint(self) -> Callable[[tuple[Any, ...], Any], bytes | None]:
        return _imported("engine.native").fingerprint()

    def recipe(
        self, op: BaseOp, key: bytes, args: tuple[Any, ...], outs: Outs, needs: Needs, general: Run
    ) -> Recipe | None:
        allocator = partial(self.allocator, like=None)
        return _imported("plan.recipes").record(op, key, (args, outs, needs), general, allocator)

    @property
    def width(self) -> int:
        return _imported("host").host().vector_bytes // 4

    def nest_runner(self, call: Any, like: Any) -> Run:
        return _imported("plan.nests").runner(call, partial(self.allocator, order=(0,), like=like))

    def program(self, job: Job, slots: Slots) -> Program:
        program, steps = _imported("plan.program"), _imported("plan.steps")
        planned = program.plan(job)
        return Program(steps.bind(job, slots, planned.steps, planned.scratch), planned.stages)


def _imported(name: str) -> Any:
    """Imports a module late, because it loads LLVM, which shape inference alone never needs."""
    return import_whole(f"opgen.runtime.cpu.{name}")


def _is_masked(array: Any) -> bool:
    masked = sys.modules.get("numpy.ma")
    return masked is not None and isinstance(array, masked.MaskedArray)

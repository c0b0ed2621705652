"""What running CUDA kernels takes, on a real GPU or an emulated one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import combinations
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from opgen.runtime import dtypes
from opgen.runtime.backend import Outs, Run
from opgen.runtime.call import Call
from opgen.runtime.cuda.launch import PACK_BYTES, Launch
from opgen.runtime.cuda.program import Schedule
from opgen.runtime.device import Device, Program, Slots
from opgen.runtime.job import Job, Layout, Operand, aligned_strides
from opgen.runtime.meta import Meta, Shape
from opgen.runtime.overlap import Guarded, overlaps_itself


class View(NamedTuple):
    address: int
    meta: Meta
    # In bytes.
    strides: Shape
    is_read_only: bool = False

    @property
    def bounds(self) -> tuple[int, int]:
        """The first byte of the array, and the one after its last."""
        if math.prod(self.meta.shape) == 0:
            return self.address, self.address
        spans = [
            stride * (size - 1) for size, stride in zip(self.meta.shape, self.strides, strict=True)
        ]
        low, high = (sum(span for span in spans if (span < 0) == side) for side in (True, False))
        return self.address + low, self.address + high + dtypes.itemsize(self.meta.dtype_name)


class Gpu(Device, ABC):
    """Plans launches. Whoever runs them gets the same kernels, grids and parameters."""

    folder = "cuda"

    @abstractmethod
    def view(self, array: Any) -> View: ...

    def locator(self, like: Any) -> Callable[[Any], int]:
        """The quickest way to the address of an array of this kind."""
        return lambda array: self.view(array).address

    @abstractmethod
    def executor(
        self, launches: Sequence[Launch], temporaries: Sequence[int], arrays: Sequence[Any]
    ) -> Callable[..., None]:
        """A function of a call's values that makes these temporaries and runs these launches.

        `arrays` are those of the call being planned. Temporaries are aligned to 16 bytes.
        """

    def meta(self, array: Any) -> Meta:
        return self.view(array).meta

    def layout(self, array: Any) -> Layout:
        view = self.view(array)
        name = view.meta.dtype_name
        word = dtypes.itemsize(dtypes.REAL_PART.get(name, name))
        steps = (
            stride for size, stride in zip(view.meta.shape, view.strides, strict=True) if size > 1
        )
        if any(step % word for step in (view.address, *steps)):
            raise ValueError(f"a {name} array on a GPU must be aligned to {word} bytes")
        return Layout(view.strides)

    def empty(self, meta: Meta, like: Any) -> Any:
        return self.allocator(meta, tuple(range(meta.ndim)), like)()

    def may_overlap(self, first: Any, second: Any) -> bool:
        if not (self.owns(first) and self.owns(second)):
            return False
        (low, high), (start, stop) = self.view(first).bounds, self.view(second).bounds
        return max(low, start) < min(high, stop)

    def overlap(self, first: Any, second: Any) -> bool:
        if not self.may_overlap(first, second):
            return False
        return _shares_memory(self.view(first), self.view(second))

    def same_start(self, first: Any, second: Any) -> bool:
        return self.view(first).address == self.view(second).address

    def why_read_only(self, array: Any) -> str | None:
        view = self.view(array)
        if view.is_read_only:
            return "is read-only"
        if overlaps_itself(view.meta.shape, view.strides, dtypes.itemsize(view.meta.dtype_name)):
            return "has elements that share memory"
        return None

    def plan_formula(self, call: Call, args: tuple[Any, ...], outs: Outs) -> Run:
        run = super().plan_formula(call, args, outs)
        return self._skip_guard(run, args, outs) if outs and isinstance(run, Guarded) else run

    def _skip_guard(self, guarded: Guarded, args: tuple[Any, ...], outs: tuple[Any, ...]) -> Run:
        """A plan's key fixes all but the addresses, so a subtraction shows that two lie apart."""
        values, count = args + outs, len(args)
        pairs = [(slot, count + position, is_safe) for slot, position, is_safe in guarded.hazards]
        pairs += [(count + a, count + b, False) for a, b in combinations(guarded.positions, 2)]
        tests = [
            (first, second, is_safe, *_gaps(self.view(values[first]), self.view(values[second])))
            for first, second, is_safe in pairs
        ]
        address, unguarded = self.locator(self.first_array(values)), guarded.run

        def run(args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
            values = args + outs
            for first, second, is_safe, low, high in tests:
                gap = address(values[first]) - address(values[second])
                if low < gap < high and (gap or not is_safe):
                    return guarded(args, outs)
            return unguarded(args, outs)

        return run

    def _schedule(self, values: Sequence[Any]) -> Schedule:
        phases = {
            k: self.view(v).address % PACK_BYTES for k, v in enumerate(values) if self.owns(v)
        }
        return Schedule(len(values), phases)

    def program(self, job: Job, slots: Slots) -> Program:
        schedule = self._schedule(slots.values)
        schedule.add_job(job)
        arrays = [value for value in slots.values if self.owns(value)]
        execute = self.executor(schedule.launches, schedule.temporaries, arrays)
        return Program(_runner(execute, job, slots), schedule.stages)

    def copy(self, target: Any, source: Any) -> None:
        def operand(slot: int, array: Any) -> Operand:
            meta = self.meta(array)
            strides = aligned_strides(meta.shape, self.layout(array).strides, meta.shape)
            name = meta.dtype_name
            return Operand("tensor", slot, name, dtypes.computed_as(name), meta.shape, strides)

        schedule = self._schedule((source, target))
        schedule.add_copy(operand(0, source), operand(1, target))
        self.executor(schedule.launches, schedule.temporaries, (source, target))(source, target)


def _runner(execute: Callable[..., None], job: Job, slots: Slots) -> Run:
    wanted = {job.operands[key].slot for key in job.outputs}
    makers = [
        slots.makers.get(slot) if slot in wanted else lambda: None
        for slot in range(slots.arguments, len(slots.values))
    ]
    converters = list(slots.converters.items())

    def run(args: Any, outs: Any) -> Sequence[Any]:
        if converters:
            args = list(args)
            for slot, convert in converters:
                args[slot] = convert(args[slot])
        results = [make() if make else outs[k] for k, make in enumerate(makers)]
        execute(*args, *results)
        return results

    def run_into(args: Any, outs: Any) -> Sequence[Any]:
        execute(*args, *outs)
        return outs

    if not converters and not any(makers):
        return run_into
    if converters or len(makers) > 1 or not (make_only := makers[0]):
        return run

    def run_commonest(args: Any, outs: Any) -> Sequence[Any]:
        result = make_only()
        execute(*args, result)
        return (result,)

    return run_commonest


def _gaps(first: View, second: View) -> tuple[int, int]:
    """The arrays' bounds overlap when the first address less the second is between these."""
    (low, high), (start, stop) = (view._replace(address=0).bounds for view in (first, second))
    return start - high, stop - low


def _shares_memory(first: View, second: View) -> bool:
    """NumPy's exact test, on arrays that have these addresses and are never read."""

    def stand_in(view: View) -> Any:
        interface = {
            "version": 3,
            "data": (view.address, True),
            "shape": view.meta.shape,
            "strides": view.strides,
            "typestr": f"|V{dtypes.itemsize(view.meta.dtype_name)}",
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    return np.shares_memory(stand_in(first), stand_in(second))

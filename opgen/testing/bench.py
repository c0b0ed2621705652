"""Times an entry, its reference and a plain copy. On the emulator, it also counts GPU costs."""

import inspect
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opgen.formula.evaluate import Evaluation
from opgen.language import dtypes
from opgen.language.meta import UNKNOWN, Shape
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.resolve import Call
from opgen.runtime.emulator.backend import EmulatedCuda
from opgen.runtime.schedule.device import Device
from opgen.testing.costs import Costs, costs_of
from opgen.testing.verify import oracle
from opgen.testing.verify.layouts import CONTIGUOUS, place
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, arrays_in, flatten, map_arrays
from opgen.testing.workloads import fitted, full_sized

_ROW = 1024
_BATCHES = 5


@dataclass(frozen=True)
class Timing:
    name: str
    dtype: str
    shape: tuple[int, ...]
    # This counts the bytes that are read and written, each array once. A view moves none.
    bytes: int
    seconds: float
    # This times the reference on the host, or if there is none, the formula evaluated by NumPy.
    reference_seconds: float | None
    # Only the emulator counts costs.
    costs: Costs | None = None


class Bench:
    def __init__(
        self,
        backend: Backend,
        size: int,
        seconds: float,
        shape: Shape = (),
        layout: str = CONTIGUOUS,
    ) -> None:
        """Spends `seconds` on each measurement, and gives the first input the layout `layout`.

        A `shape` of one number is the length of a row, and there are as many rows as fill `size`.
        """
        length = shape[0] if shape else min(size, _ROW)
        self.shape = shape if len(shape) > 1 else (max(size // length, 1), length)
        self.backend, self.seconds, self.layout = backend, seconds, layout
        self._marker = place(backend, np.zeros(1, "float32"))

    def copy_bandwidth(self, dtype: str) -> float:
        """Returns the bytes that a plain copy reads and writes per second."""
        array = np.ones(math.prod(self.shape), dtypes.numpy_dtype(dtype))
        source, target = place(self.backend, array), place(self.backend, array)
        # On a device, time the array library's own copy, which leaves out opgen's planning.
        if isinstance(self.backend, Device):
            return 2 * array.nbytes / self._time(lambda: target.__setitem__(..., source))
        return 2 * array.nbytes / self._time(lambda: self.backend.copy(target, source))

    def measure(self, subject: Subject, wanted: tuple[str, ...]) -> list[Timing]:
        """Times the entry in each wanted dtype, or else in float32 or the nearest that it has."""
        recipes = Recipes(subject)
        usual = recipes.by_dtype(self.backend.dtypes_of(subject.op), wanted)
        ranked = sorted(usual, key=lambda name: (name != "float32", name != "float64"))
        timings = []
        for dtype in usual if wanted else ranked[:1]:
            recipe = fitted(recipes, usual[dtype], self.shape)
            args = full_sized(recipes, recipe, math.prod(self.shape))
            timings.append(self._measure(subject, dtype, recipe.shape, args))
        return timings

    def _measure(self, subject: Subject, dtype: str, shape: Shape, args: Args) -> Timing:
        call, first = subject.infer(args), next((array for _, array in arrays_in(args)), None)
        placed = map_arrays(
            lambda array: place(self.backend, array, self.layout if array is first else CONTIGUOUS),
            args,
        )
        function = partial(subject.function(), *placed.values())
        if "like" in inspect.signature(function).parameters:
            function = partial(function, like=self._marker)
        names = {*subject.bound.tensor_names} - subject.bound.shape_only
        outputs = call.outputs
        if any(UNKNOWN in meta.shape for _, meta in flatten(outputs)):
            outputs = dict(zip(outputs, subject.op.run(tuple(args.values())), strict=True))
        read, written = _bytes({name: call.args[name] for name in names}), _bytes(outputs)
        if not subject.bound.formula:
            shape = _main_shape(args, outputs)
        if subject.bound.is_view:
            read = written = 0
        costs = None
        if isinstance(self.backend, EmulatedCuda):
            inputs = dict(arrays_in(placed))
            shared = [inputs[name] for name in inputs if _is_shared(call, name)]
            elements = math.prod(shape)
            costs = costs_of(self.backend, function, elements, [*inputs.values()], written, shared)
        # The emulator's own speed says nothing of a GPU's, so one call is enough there.
        timed = partial(self._batch, count=1) if costs else self._time
        with np.errstate(all="ignore"):
            seconds, theirs = timed(function), (ref := _reference(subject, args)) and timed(ref)
        return Timing(subject.name, dtype, shape, read + written, seconds, theirs, costs)

    def _time(self, function: Callable[[], Any]) -> float:
        """Returns the seconds per call in the best of several batches."""
        self._batch(function, 1)
        count = math.ceil(self.seconds / _BATCHES / self._batch(function, 1))
        return min(self._batch(function, count) for _ in range(_BATCHES))

    def _batch(self, function: Callable[[], Any], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            function()
        # A device's calls return before they finish, so read from it to wait for them.
        self.backend.to_numpy(self._marker)
        return (time.perf_counter() - start) / count


def _main_shape(args: Args, outputs: Args) -> Shape:
    """Returns the largest input's shape, or the largest output's if the inputs are numbers."""
    shapes = [array.shape for _, array in arrays_in(args) if array.size != 1]
    shapes = shapes or [output.shape for _, output in flatten(outputs)]
    return max(shapes, key=math.prod, default=())


def _bytes(metas: Args) -> int:
    return sum(meta.size * meta.dtype.itemsize for _, meta in flatten(metas))


def _is_shared(call: Call, name: str) -> bool:
    """Returns whether every row of the call reads the same elements of this input."""
    if call.space is None or name not in call.space.inputs:
        return False
    own, whole = call.space.inputs[name], call.space.shape
    rows = call.space.row_axes if len(call.space.row_axes) < len(whole) else (len(whole) - 1,)
    across = [axis for axis in range(len(whole)) if axis not in rows and whole[axis] > 1]
    return math.prod(own) == 1 or (bool(across) and all(own[axis] == 1 for axis in across))


def _reference(subject: Subject, args: Args) -> Callable[[], Any] | None:
    call = subject.infer(args)
    given = call.args | {name: args[name] for name in subject.bound.tensor_names}
    if reference := subject.option("reference"):
        params = subject.op.kernel_args(tuple(given.values()))
        asks = (
            inspect.isfunction(reference)
            and "call_dtype" in inspect.signature(reference).parameters
        )
        return partial(reference, *params, **({"call_dtype": call.dtype} if asks else {}))
    if subject.bound.formula is None:
        return None
    outputs = subject.traced(call).outputs.values()
    return lambda: oracle.evaluation(Evaluation, subject, call, given).run(outputs)

"""Times an entry beside its reference, and beside a plain copy."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgen.formula.evaluate import Evaluation
from opgen.runtime import dtypes
from opgen.runtime.backend import Backend
from opgen.runtime.device import Device
from opgen.testing.verify import oracle
from opgen.testing.verify.draw import draw
from opgen.testing.verify.layouts import place
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, flatten, map_arrays

_ROW = 1024
_BATCHES = 5


@dataclass(frozen=True)
class Timing:
    name: str
    dtype: str
    shape: tuple[int, ...]
    # Read and written, each array counted once.
    bytes: int
    seconds: float
    # Of the reference on the host, or with none, of the formula run step by step by NumPy.
    reference_seconds: float | None


class Bench:
    def __init__(self, backend: Backend, size: int, seconds: float) -> None:
        """`size` is the number of elements, and `seconds` what to spend on each measurement."""
        self.backend, self.size, self.seconds = backend, size, seconds
        self._marker = place(backend, np.zeros(1, "float32"))

    def copy_bandwidth(self, dtype: str) -> float:
        """Bytes read and written per second."""
        array = np.ones(self.size, dtypes.numpy_dtype(dtype))
        source, target = place(self.backend, array), place(self.backend, array)
        # The array library's own copy, which has no planning of ours in it.
        if isinstance(self.backend, Device):
            return 2 * array.nbytes / self._time(lambda: target.__setitem__(..., source))
        return 2 * array.nbytes / self._time(lambda: self.backend.copy(target, source))

    def measure(self, subject: Subject, wanted: tuple[str, ...]) -> list[Timing]:
        """In the dtypes wanted, or else in float32 or the nearest that the op has."""
        recipes = Recipes(subject)
        usual = recipes.by_dtype(self.backend.dtypes_of(subject.op), wanted)
        ranked = sorted(usual, key=lambda name: (name != "float32", name != "float64"))
        shape = (max(self.size // _ROW, 1), min(self.size, _ROW))
        timings = []
        for dtype in usual if wanted else ranked[:1]:
            recipe = recipes.resized(usual[dtype], shape)
            args = draw(subject, recipe, recipes.rng(), _computed)[-1]
            timings.append(Timing(subject.name, dtype, recipe.shape, *self._measure(subject, args)))
        return timings

    def _measure(self, subject: Subject, args: Args) -> tuple[int, float, float | None]:
        given = tuple(map_arrays(lambda array: place(self.backend, array), args).values())
        function, reference = subject.function(), _reference(subject, args)
        call = subject.infer(args)
        read = {k: call.args[k] for k in {*subject.bound.tensor_names} - subject.bound.shape_only}
        metas = (meta for _, meta in (*flatten(read), *flatten(call.outputs)))
        moved = sum(meta.size * meta.dtype.itemsize for meta in metas)
        with np.errstate(all="ignore"):
            return moved, self._time(lambda: function(*given)), reference and self._time(reference)

    def _time(self, function: Callable[[], Any]) -> float:
        """The best of several batches, after a call that compiles and one that sizes them."""
        self._batch(function, 1)
        count = math.ceil(self.seconds / _BATCHES / self._batch(function, 1))
        return min(self._batch(function, count) for _ in range(_BATCHES))

    def _batch(self, function: Callable[[], Any], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            function()
        # A device's calls return before they are done, and reading from it waits for them.
        self.backend.to_numpy(self._marker)
        return (time.perf_counter() - start) / count


def _computed(subject: Subject, args: Args) -> Args:
    return dict(zip(subject.bound.output_names, subject.op.run(tuple(args.values())), strict=True))


def _reference(subject: Subject, args: Args) -> Callable[[], Any] | None:
    call = subject.infer(args)
    given = call.args | {name: args[name] for name in subject.bound.tensor_names}
    if reference := subject.option("reference"):
        params = subject.op.kernel_args(tuple(given.values()))
        return lambda: reference(*params)
    if subject.bound.formula is None:
        return None
    outputs = subject.traced(call).outputs.values()
    return lambda: oracle.evaluation(Evaluation, subject, call, given).run(outputs)

import numpy as np
import pytest

from opgen.runtime import backends
from opgen.runtime.emulator.backend import EmulatedArray
from support import make_project

OPS = """
    - op: axpy
      args: (Tensor x, Tensor y, float a = 0.3)
      output: Tensor(out)
      infer_meta: {func: ElementwiseInferMeta, param: [x, y]}
      kernel: {func: axpy}
    - op: pick
      args: (Tensor x, Tensor y)
      output: Tensor(out)
      infer_meta: {func: UnchangedInferMeta, param: [x]}
      kernel: {func: pick}
    - op: centre
      args: (Tensor x, int axis = -1)
      output: Tensor(out)
      infer_meta: {func: UnchangedInferMeta, param: [x]}
      kernel: {func: centre}
"""
KERNELS = """
    @opgen.elementwise
    def axpy(x, y, a):
        return a * x + 0.7 * y

    @opgen.elementwise(dtypes=opgen.ALL)
    def pick(x, y):
        return m.where(x == x, y, x)

    @opgen.rowwise(axes="axis")
    def centre(x, axis):
        return x - m.max(x) + m.sum(x)
"""


@pytest.fixture(scope="session", autouse=True)
def gpu():
    backend = backends.get("cuda-emulated")
    if reason := backend.why_unavailable():
        pytest.skip(reason)
    return backend


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """Ops with a float attribute, with every dtype and no arithmetic, and with rows."""
    return make_project(tmp_path_factory.mktemp("own"), OPS, kernels=KERNELS)


@pytest.fixture
def launches(gpu, monkeypatch):
    """Every launch that is run."""
    seen, run = [], gpu.run

    def record(launch, values):
        seen.append(launch)
        run(launch, values)

    monkeypatch.setattr(gpu, "run", record)
    return seen


@pytest.fixture
def planned(gpu, monkeypatch):
    """The launches of a call on arrays of these shapes. None is run, so no memory is touched."""

    def plan(function, *shapes, dtype="float32"):
        seen = []
        monkeypatch.setattr(gpu, "executor", lambda launches, *_: seen.extend(launches) or ignore)
        monkeypatch.setattr(gpu, "allocator", lambda *_: ignore)
        # A subclass has no key, so no plan is looked up or kept.
        function(*(np.empty(shape, dtype).view(Unplanned) for shape in shapes))
        return seen

    return plan


class Unplanned(EmulatedArray):
    pass


def ignore(*args):
    return None

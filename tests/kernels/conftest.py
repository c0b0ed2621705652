"""The CUDA kernels' results: on the emulator, or with OPGEN_TEST_BACKENDS=cuda on a GPU."""

import os

import numpy as np
import pytest

from opgen.runtime import backends
from support import make_project

OPS = "".join(
    f"""
    - op: {name}
      args: (Tensor x)
      output: Tensor(out)
      infer_meta: {{func: UnchangedInferMeta, param: [x]}}
      kernel: {{func: {name}}}
    """
    for name in ("swish", "complement", "chain", "standardise", "last_minimum", "two_copies")
)
KERNELS = """
    @opgen.elementwise
    def swish(x):
        return x * m.sigmoid(x)

    @opgen.elementwise
    def complement(x):
        return m.exp(x) - 1

    @opgen.elementwise
    def chain(x):
        return m.exp(x) * m.exp(-x / 2) * m.exp(-x / 4) * m.exp(-x / 8) * m.exp(-x / 16)

    @opgen.rowwise
    def standardise(x):
        centred = x - m.mean(x)
        return centred / m.sqrt(m.mean(centred**2))

    @opgen.rowwise
    def last_minimum(x):
        return x * 0 + m.max(m.where(x == m.min(x), m.index(), -1))

    @opgen.elementwise
    def scaled(x, y, factor: float):
        return x * factor, x + y

    @opgen.composite
    def two_copies(ops, x):
        products, sums = scaled([x[:3], x[3:1000], x[1000:]], 1.0, 2.0)
        out = ops.add(x, 0.0)
        for start, stop, product, total in zip((0, 3, 1000), (3, 1000, None), products, sums):
            ops.add(product, total, out=out[start:stop])
        return out
"""


@pytest.fixture(scope="session")
def gpu():
    is_real = "cuda" in os.getenv("OPGEN_TEST_BACKENDS", "").split(",")
    backend = backends.get("cuda" if is_real else "cuda-emulated")
    if reason := backend.why_unavailable():
        (pytest.fail if is_real else pytest.skip)(reason)
    return backend


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """Formulas as a user would write them."""
    return make_project(tmp_path_factory.mktemp("kernels"), OPS, kernels=KERNELS)


@pytest.fixture
def on(gpu):
    """Calls a function with NumPy arrays moved to the GPU, and moves its results back."""

    def call(function, *args):
        results = function(*(gpu.from_numpy(a) if isinstance(a, np.ndarray) else a for a in args))
        if isinstance(results, tuple):
            return tuple(None if result is None else gpu.to_numpy(result) for result in results)
        return gpu.to_numpy(results)

    return call


@pytest.fixture(autouse=True)
def quiet_references():
    with np.errstate(all="ignore"):
        yield

"""A user's project whose formulas draw random numbers, with the entries that `opgen new` prints."""

from contextlib import chdir

import pytest

from opgen.codegen import drafts, kernel_files
from support import make_project, write_project

KERNELS = """
    SEEDED = {"x": opgen.FLOATS, "seed": "int64"}

    @opgen.elementwise
    def flat(x, seed: int):
        return m.uniform(seed)

    @opgen.elementwise
    def bell(x, seed: int):
        return m.normal(seed)

    @opgen.elementwise(dtypes=SEEDED)
    def streams(x, seed):
        return m.uniform(seed), m.uniform(seed), m.cast(m.uniform(seed + 1), "float16")

    @opgen.elementwise
    def noisy(x, y, sigma: float, seed: int):
        return m.tanh(x * m.uniform(seed) + y * sigma * m.normal(seed))

    @opgen.elementwise
    def written(x, seed: int):
        return m.uniform(seed) + x * x * m.uniform(seed)

    @opgen.elementwise
    def written_grad(x, out_grad, seed: int):
        m.uniform(seed)
        return 2 * x * m.uniform(seed) * out_grad

    @opgen.reduction(axes="axis")
    def weighed(x, seed: int, axis: tuple):
        return m.sum(x * x * m.uniform(seed))

    @opgen.rowwise(axes="axis")
    def shares(x, seed: int, axis: int):
        weight = m.exp(x) * m.uniform(seed)
        return weight / m.sum(weight)

    @opgen.rowwise(axes="axis")
    def swapped(x, seed: int, axis: tuple):
        return m.take(x * x * m.uniform(seed), m.index() ^ 1)

    @opgen.rowwise
    def striped(x, seed: int):
        return x * m.uniform_at(seed, m.index(), 7, x.dtype)
"""
NAMES = ["flat", "bell", "streams", "noisy", "written", "weighed", "shares", "swapped", "striped"]


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("draws")


@pytest.fixture(scope="session")
def own(folder):
    write_project(folder, "", kernels=KERNELS)
    with chdir(folder):
        declared = kernel_files.load([folder / "kernels.py"])
    entries = [drafts.draft(name, declared) for name in NAMES]
    forward, backward = ("".join(e.forward for e in entries), "".join(e.backward for e in entries))
    return make_project(folder, forward, backward, KERNELS, "draw_ops")


@pytest.fixture
def on(backend):
    """Calls a function on the back end's copies of NumPy arrays, and returns NumPy arrays."""

    def call(function, *args):
        moved = (backend.from_numpy(a) if hasattr(a, "shape") else a for a in args)
        results = function(*moved)
        is_one = not isinstance(results, tuple)
        return backend.to_numpy(results) if is_one else tuple(map(backend.to_numpy, results))

    return call

"""The project in `release/`, and the package that commit ee73890 generated from it.

Never edit or regenerate that folder: it stands for what users have stored.
"""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import run_cli

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(2, 3, 6))
LABEL, WEIGHT, SCALE = np.array([5, 0, 2]), RNG.normal(size=6), np.array([0.5])
ROWS, SWAPPED = [0, 1, 2], [1, 0, 3, 2, 5, 4]


def _gate(xp, x, y, beta=1.0):
    return x / (1 + xp.exp(-beta * y))


# Each op's arguments, the positions of those that have a gradient, and its value by NumPy or torch.
CASES = {
    "gate": ((X, WEIGHT, 2.0), (0, 1), _gate),
    "cube": ((X, SCALE), (0,), lambda xp, x, scale: scale * x**3),
    "surprise": ((X, LABEL), (0,), lambda xp, x, at: xp.log(xp.exp(x).sum(1)) - x[ROWS, at]),
    "centroid": ((X, 0), (0,), lambda xp, x, axis: (x[1] + 2 * x[2]) / 3),
    "normalize": ((X, WEIGHT), (0, 1), lambda xp, x, w: w * x / xp.sqrt((x**2).mean(1))[:, None]),
    "swap_pairs": ((X,), (0,), lambda xp, x: x[:, SWAPPED]),
    "softmax": ((X, 0), (0,), lambda xp, x, axis: xp.exp(x) / xp.exp(x).sum(axis)),
    "gated_product": ((X, Y), (0, 1), lambda xp, x, y: _gate(xp, x, y) * y),
}


@pytest.fixture(scope="module", params=["as released", "regenerated"])
def ops(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    shutil.copytree(Path(__file__).with_name("release"), folder, dirs_exist_ok=True)
    if request.param == "regenerated":
        for command in ("generate", "check"):
            result = run_cli(folder, command)
            assert (result.exit_code, result.stderr) == (0, "")
    sys.path.insert(0, str(folder))
    yield importlib.import_module("frozen_ops")
    sys.path.remove(str(folder))
    for name in [name for name in sys.modules if name.startswith("frozen_ops")]:
        del sys.modules[name]


def _each_array(function, args):
    return [function(arg) if isinstance(arg, np.ndarray) else arg for arg in args]


def _slopes(function, args, position):
    """Central differences of a scalar function, in each element of one argument."""
    array = args[position]

    def at(step):
        return function(*args[:position], array + step, *args[position + 1 :])

    steps = 1e-6 * np.eye(array.size).reshape(-1, *array.shape)
    return np.reshape([(at(step) - at(-step)) / 2e-6 for step in steps], array.shape)


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(ops, backend, name):
    args, positions, reference = CASES[name]
    out, pullback = ops.vjp(getattr(ops, name), *_each_array(backend.from_numpy, args))
    assert_allclose(backend.to_numpy(out), reference(np, *args), rtol=1e-12)
    incoming = np.random.default_rng(1).normal(size=out.shape)
    gradients = pullback(backend.from_numpy(incoming))
    for position in positions:
        expected = _slopes(lambda *a: (reference(np, *a) * incoming).sum(), args, position)
        assert_allclose(backend.to_numpy(gradients[position]), expected, atol=1e-7)


@pytest.mark.parametrize("name", CASES)
def test_two_orders_of_autograd(ops, name):
    torch = pytest.importorskip("torch")
    args, positions, reference = CASES[name]

    def orders(function):
        tensors = _each_array(torch.tensor, args)
        leaves = [tensors[position].requires_grad_() for position in positions]
        out = function(*tensors)
        first = torch.autograd.grad(out.sin().sum(), leaves, create_graph=True)
        return out, first, torch.autograd.grad(sum((g**2).sum() for g in first), leaves)

    torch.testing.assert_close(orders(getattr(ops, name)), orders(lambda *a: reference(torch, *a)))


@pytest.mark.parametrize("name", CASES)
def test_rows_that_span_dask_chunks(ops, name):
    da = pytest.importorskip("dask.array")
    args, _, reference = CASES[name]
    lazy = getattr(ops, name)(*_each_array(lambda array: da.from_array(array, chunks=2), args))
    assert_allclose(lazy.compute(scheduler="sync"), reference(np, *args), rtol=1e-12)


def test_in_place_absent_tensors_and_shapes(ops, backend):
    x = backend.from_numpy(X.copy())
    assert ops.gate_(x, 1.0) is x
    assert_allclose(backend.to_numpy(x), _gate(np, X, 1.0))
    unweighted = backend.to_numpy(ops.normalize(backend.from_numpy(X)))
    assert_allclose((unweighted**2).mean(1), 1)
    assert ops.infer_meta.surprise(X, LABEL).shape == (3,)
    with pytest.raises(ValueError, match=r"weight must have shape \(6,\)"):
        ops.normalize(X, np.ones(3))

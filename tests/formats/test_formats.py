"""What users stored with each released format. Never edit or regenerate the format_* folders."""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from opgen.runtime import spec
from support import run_cli


@pytest.fixture(params=["as stored", "regenerated"])
def ops(request, number, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name(f"format_{number}"), tmp_path, dirs_exist_ok=True)
    if request.param == "regenerated":
        assert run_cli(tmp_path, "generate").exit_code == 0
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("stored_ops")
    for name in [name for name in sys.modules if name.startswith("stored_ops")]:
        del sys.modules[name]


def test_every_format_has_a_stored_project():
    stored = sorted(path.name for path in Path(__file__).parent.glob("format_*"))
    assert stored == [f"format_{number}" for number in range(1, spec.FORMAT + 1)]


@pytest.mark.parametrize("number", range(1, spec.FORMAT + 1))
def test_a_stored_project(ops, backend):
    put, get = backend.from_numpy, backend.to_numpy
    x, label, weight = np.array([[1.0, -2], [3, 4]]), np.array([1, 0]), np.array([2.0, 4])
    assert_allclose(get(ops.gate(put(x), 1.0, beta=2)), x / (1 + np.exp(-2)))
    assert_allclose(get(ops.gate_(put(x.copy()), mode="hard")), [[1, 0], [3, 4]])
    assert_allclose(get(ops.swish(put(x))), x / (1 + np.exp(-x)))
    assert_allclose(get(ops.blend([put(x), put(x)])), [[1, -1], [3, 4]])
    out, pullback = ops.vjp(ops.margin, put(x), put(label), put(weight))
    x_grad, label_grad, weight_grad = pullback(put(np.ones(2)))
    assert_allclose(get(out), [-1, 8])
    assert_allclose(get(x_grad), [[1, 1], [0, 2]])
    assert_allclose(get(weight_grad), [2, 1])
    assert label_grad is None

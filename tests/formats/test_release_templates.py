"""A project that replaced a template with a copy of the release's, kept in `release_templates/`."""

import importlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import run_cli

HERE = Path(__file__).parent
KERNELS = ["cpu_kernel.py.j2", "cuda_kernel.py.j2"]


def generate(folder, templates):
    shutil.copytree(HERE / "format_1", folder, dirs_exist_ok=True)
    (folder / "own").mkdir()
    for name in templates:
        shutil.copy(HERE / "release_templates" / name, folder / "own")
    return run_cli(folder, "generate", "--templates", "own", "--out", folder.name)


@pytest.mark.parametrize(
    "templates",
    [KERNELS, ["_formulas.j2"], [*KERNELS, "_formulas.j2", "api.py.j2", "infer_meta.py.j2"]],
)
def test_the_package_still_works(tmp_path, monkeypatch, backend, templates):
    assert generate(tmp_path, templates).exit_code == 0
    monkeypatch.syspath_prepend(tmp_path)
    ops = importlib.import_module(tmp_path.name)
    args = np.array([[1.0, -2], [3, 4]]), np.array([1, 0]), np.array([2.0, 4])
    assert_allclose(backend.to_numpy(ops.margin(*map(backend.from_numpy, args))), [-1, 8])


def test_a_copy_of_the_specs_template_is_refused_with_its_remedy(tmp_path):
    result = generate(tmp_path, ["specs.py.j2"])
    assert result.exit_code == 2
    assert "specs.py.j2" in result.stderr
    assert "copied from an earlier opgen" in result.stderr
    assert not (tmp_path / tmp_path.name).exists()

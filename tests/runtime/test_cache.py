import ast
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import opgen
from opgen.runtime.lower import cache
from support import ROOT, make_project

CALL = """
    import sys
    print(ops.maximum(np.float32([1, 5]), np.float32([3, 3])).tolist(), "numba" in sys.modules)
"""
COMPILED, LOADED = "[3.0, 5.0] True", "[3.0, 5.0] False"
ENTRY = """
    - op : shift
      args : (Tensor x)
      output : Tensor
      infer_meta : {func : UnchangedInferMeta}
      kernel : {func : shift}
"""


def test_six_processes_fill_one_cache_and_a_damaged_file_is_made_again(python, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        printed = set(pool.map(lambda _: python(CALL, OPGEN_CACHE_DIR=tmp_path), range(6)))
    assert COMPILED in printed
    assert printed <= {COMPILED, LOADED}
    assert python(CALL, OPGEN_CACHE_DIR=tmp_path) == LOADED
    tally, *files = sorted(tmp_path.iterdir())
    assert tally.name.startswith(".written-")
    assert not [file for file in files if file.name.startswith(".")]
    files[0].write_bytes(files[0].read_bytes()[:100])
    files[1].write_bytes(b"")
    files[2].write_bytes(files[3].read_bytes())
    assert python(CALL, OPGEN_CACHE_DIR=tmp_path) == COMPILED
    assert python(CALL, OPGEN_CACHE_DIR=tmp_path) == LOADED


def test_an_edited_formula_never_runs_the_old_code(tmp_path):
    for step in (1, 2):
        kernels = f"@opgen.elementwise\ndef shift(x): return x + {step}"
        ops = make_project(tmp_path, ENTRY, kernels=kernels, name="edited")
        assert ops.shift(np.zeros(1, np.float32)) == step


@pytest.fixture
def install(tmp_path):
    """A copy of opgen and of its ops, which a process started in that folder imports."""
    for package in (Path(opgen.__file__).parent, ROOT / "generated" / "opgen_ops"):
        shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("*.pyc"))
    return tmp_path


def test_an_edited_primitive_never_runs_the_old_code(python, install):
    variables = {"cwd": install, "OPGEN_CACHE_DIR": install / "cache"}
    assert python(CALL, **variables) == COMPILED
    file = install / "opgen" / "runtime" / "lower" / "arithmetic.py"
    file.write_text(file.read_text().replace("m.where(x > y, x, y)", "m.where(x > y, x, -y)"))
    assert python(CALL, **variables) == "[-3.0, 5.0] True"


def test_a_read_only_install_with_nowhere_to_cache(python, install):
    (install / "file").touch()
    before = sorted(install.rglob("*"))
    for path in before:
        path.chmod(0o555)
    variables = {"OPGEN_CACHE_DIR": install / "file" / "cache", "PYTHONDONTWRITEBYTECODE": 1}
    try:
        assert python(CALL, cwd=install, **variables) == COMPILED
        assert sorted(install.rglob("*")) == before
    finally:
        for path in before:
            path.chmod(0o755)


def _imported_files(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("opgen"):
            base = ROOT / node.module.replace(".", os.sep)
            files = [base.with_suffix(".py"), *(base / f"{name.name}.py" for name in node.names)]
            yield from filter(Path.exists, files)


@pytest.mark.parametrize(
    ("device", "starts"),
    [
        ("cpu", ["cpu/kernel", "cpu/emit/loop", "cpu/emit/compiler"]),
        (
            "cpu-engine",
            ["cpu/engine/calls", "cpu/engine/steps", "cpu/engine/pool", "cpu/emit/compiler"],
        ),
        (
            "cuda",
            ["cuda/kernel", "cuda/emit/function", "cuda/emit/accumulators", "cuda/emit/compiler"],
        ),
    ],
)
def test_the_key_covers_every_file_that_the_compiler_imports(device, starts):
    # These only describe calls and keep files, and nothing of them is compiled.
    reached = {ROOT / "opgen" / "runtime" / name for name in ("spec.py", "store.py")}
    pending = [ROOT / "opgen" / "runtime" / f"{name}.py" for name in starts]
    missing = []
    while pending:
        if (path := pending.pop()) not in reached:
            reached.add(path)
            pending += _imported_files(path)
            missing += [] if path in cache.compiler_files(device) else [path]
    assert not missing

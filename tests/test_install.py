"""opgen as users install it: from a wheel or a git URL, and far from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT

USE = """
import numpy as np, opgen, opgen_ops, mine_ops
assert "site" in opgen.__file__ and "site" in opgen_ops.__file__
x = np.float32([1, -2])
print(opgen_ops.copysign(x, -1.0).tolist(), mine_ops.triple(x).tolist())
"""
ENTRY = """
- op : triple
  args : (Tensor x)
  output : Tensor
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : triple}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(folder):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def as_git_url(folder):
    ignored = shutil.ignore_patterns(".*", "__pycache__", "tests", "docs", "benchmarks", "examples")
    shutil.copytree(ROOT, folder, ignore=ignored)
    git = ["git", "-C", folder, "-c", "user.name=opgen", "-c", "user.email=opgen@localhost"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        run(*git, *step)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_generate_and_import_work_from_an_install(tmp_path, package):
    site, project = tmp_path / "site", tmp_path / "project"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    run(sys.executable, "-m", "pip", "install", *options, package(tmp_path / "source"))
    project.mkdir()
    (project / "ops.yaml").write_text(ENTRY)
    (project / "opgen_kernels.py").write_text(
        "import opgen\n@opgen.elementwise\ndef triple(x): return 3 * x"
    )
    away = {"cwd": project, "env": os.environ | {"PYTHONPATH": str(site)}}
    run(site / "bin" / "opgen", "generate", "--out", "mine_ops", **away)
    assert run(sys.executable, "-c", USE, **away) == "[-1.0, -2.0] [3.0, -6.0]\n"
    run(site / "bin" / "opgen", "init", "fresh", **away)
    run(site / "bin" / "opgen", "generate", **away | {"cwd": project / "fresh"})

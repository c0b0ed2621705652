"""Runs the tests of PyTorch's unusual tensors on the stand-ins, as if they were on a GPU."""

import os
import shutil
import subprocess
import sys

import pytest

from opgen.runtime import backends
from support import ROOT


def test_unusual_tensors_on_the_stand_ins():
    pytest.importorskip("torch", reason="PyTorch is not installed")
    if not shutil.which("cc") or backends.get("cuda").why_unavailable() is None:
        pytest.skip("the stand-ins need a C compiler, and a machine with no driver")
    path = os.pathsep.join([str(ROOT / "tests" / "cuda"), os.getenv("PYTHONPATH", "")])
    options = "-q", "-p", "standins", "-p", "no:cacheprovider"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "tests/frameworks/test_torch_memory.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout

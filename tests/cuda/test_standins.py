"""Runs what needs a GPU on the stand-ins, which is how the launch code runs without one."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opgen.runtime import backends
from support import ROOT

HERE = Path(__file__).parent


def run_python(*args):
    if not importlib.util.find_spec("torch") or not shutil.which("cc"):
        pytest.skip("the stand-ins need PyTorch and a C compiler")
    if backends.get("cuda").why_unavailable() is None:
        pytest.skip("the real driver is here: tests/gpu uses it")
    environment = {**os.environ, "PYTHONPATH": str(HERE), "OPGEN_TEST_BACKENDS": "cuda"}
    done = subprocess.run(
        [sys.executable, *args], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_gpu_tests_pass():
    files = HERE / "standins" / "driver_calls.py", ROOT / "tests" / "gpu"
    options = "-q", "-p", "standins", "-p", "no:cacheprovider", "-k", "not sanitizer"
    report = run_python("-m", "pytest", *options, *files)
    assert "skipped" not in report


def test_the_benchmark_checks_its_results_and_judges_each_target():
    script = "import runpy, standins; runpy.run_path('benchmarks/gpu.py', run_name='__main__')"
    lines = run_python("-c", script, "--log-size", "10", "--repeats", "1").splitlines()
    assert len([line for line in lines if line.startswith(("met", "MISSED"))]) == 4

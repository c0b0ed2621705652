"""The other GPU tests again, under NVIDIA's checkers of memory, races and barriers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(sanitizer, tool):
    # The libraries probe the driver with calls that are meant to fail.
    options = "--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no"
    # Outside its pool a tensor has bounds of its own, but then freeing one waits for the GPU.
    environment = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    tests = HERE / "test_arrays.py", HERE / "test_bits.py", "-k", "not does_not_wait and not graph"
    command = [sanitizer, *options, sys.executable, "-m", "pytest", "-q", *tests]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

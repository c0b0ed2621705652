import os
import subprocess
import sys
import textwrap

import pytest

import opgen_ops as ops

_PRELUDE = "import numpy as np, opgen_ops as ops\n"


@pytest.fixture
def python():
    """Runs a script in a new process, and returns what it printed."""

    def run(script, prelude=_PRELUDE, cwd=None, **variables):
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(script)],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def threads():
    """Sets the number of threads, until the test ends."""
    before = ops.get_num_threads()
    yield ops.set_num_threads
    ops.set_num_threads(before)

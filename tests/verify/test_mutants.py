"""The mutation test, on a few ops. `python -m tools.mutants` runs it on the whole catalogue."""

import re
import subprocess
import sys

from support import ROOT


def test_verify_catches_the_mutants_of_a_few_ops():
    command = [sys.executable, "-m", "tools.mutants", "relu6", "huber_loss", "softmax"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for kind in "constant", "comparison", "sign", "swapped operand", "dropped term", "gradients":
        assert int(re.search(rf"^{kind} +(\d+)", result.stdout, re.M)[1]) > 0

import shutil
import subprocess
import sys

import pytest

from support import ROOT


def test_the_example_trains_like_plain_pytorch(tmp_path):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    folder = shutil.copytree(ROOT / "examples" / "train_torch", tmp_path / "example")
    command = [sys.executable, folder / "train.py", "--steps", "20"]
    assert "The loss curves agree" in subprocess.check_output(command, text=True)

"""tools/gpu_report.py and the benchmark's workers, with stand-ins for their work."""

import importlib
import operator
import runpy
import sys
from types import SimpleNamespace

import pytest

from support import ROOT


@pytest.fixture(scope="module")
def script():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "tools" / "gpu_report.py")))


def test_a_step_that_fails_or_hangs_stops_no_other(script, tmp_path):
    def python(title, code, seconds=60):
        return script.Step(title, [sys.executable, "-c", code], seconds)

    stages = [
        [python("Crash", "import os; print('before'); os.abort()")],
        [
            python("Hang", "import time; time.sleep(600)", 0.2),
            script.Step("Tool", ["no"], 1, "no-such-tool"),
        ],
        [python("Last", "import os; print(os.environ['PYTHONPATH'])")],
    ]
    assert not script.report(stages, tmp_path / "site", tmp_path / "report.md")
    text = (tmp_path / "report.md").read_text()
    for line in ("Crash | FAILED", "before", "Hang | STOPPED", "Tool | skipped", "Last | passed"):
        assert line in text
    assert str(ROOT / "generated") in text


def test_the_limits_add_up_to_under_eight_minutes(script, tmp_path):
    stages = script.stages(tmp_path, tmp_path)
    assert sum(max(step.seconds for step in stage) for stage in stages) < 480
    paths = [
        word
        for stage in stages
        for step in stage
        for word in step.command
        if word.startswith("tests/")
    ]
    assert paths
    assert all((ROOT / path).exists() for path in paths)


def test_the_benchmarks_workers_report_each_item_and_its_error(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    workers = importlib.import_module("benchmarks.gpu.workers")
    (_, first), (_, error), (_, last) = workers.each(operator.truediv, [3, "text", 5], jobs=2)
    assert (first, last) == (3, 5)
    assert error.startswith("TypeError")

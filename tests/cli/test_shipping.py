"""A project from `opgen init`, compiled, built as a wheel, and used where its sources are not."""

import importlib.metadata
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from packaging.requirements import Requirement

import opgen_ops
from opgen.codegen.embedded import add
from opgen.runtime import store
from opgen.runtime.cuda.emit import compiler
from opgen.testing.precompile import CubinBuilder
from support import ROOT, run_cli

COMPOSITE = """
@opgen.composite(reference=lambda x: (x / (1 + 2.718281828459045**-x)).sum(-1))
def gated_sum(ops, x):
    return ops.sum(ops.gate(x, x), -1)

@opgen.indexed("(n),(k)->(k)", dtypes={"x": opgen.FLOATS, "ids": "int64"})
def pick(x, ids):
    return x[ids[m.index("k")]]
"""
VALUES = "--check", "values", "--dtype", "float32"
CALLS = """
import sys
import numpy as np, shipped_ops as ops
for shape in (3, 64), (600, 1000):
    x = np.ones(shape, "float32")
    for _ in range(3):
        out, pullback = ops.vjp(ops.gate, x, x - 1)
        results = out, *pullback(x), ops.gated_sum(x - 1)
print(*(result.max() for result in results), "numba" in sys.modules)
"""
PICKS = """
import os, sys
import numpy as np, shipped_ops as ops
for shape in (7, 256), (600, 1000), (5,):
    x, ids = np.ones(shape, "float32"), np.full(shape, 4)
    out, pullback = ops.vjp(ops.pick, x, ids)
    print(out.min(), pullback(out)[0].max(), os.path.exists(os.environ["OPGEN_CACHE_DIR"]))
try:
    ops.pick(x, ids + 1)
except IndexError:
    print("numba" in sys.modules)
"""
ONE_CALL = """
import sys
import numpy as np, shipped_ops as ops
print(*ops.gate(np.ones(64, "float32"), np.zeros(64, "float32"))[:1], "numba" in sys.modules)
"""


def python(folder, *args, **variables):
    """Runs Python in a folder, from which it can import."""
    paths = os.pathsep.join(map(str, (folder, ROOT, ROOT / "generated")))
    env = os.environ | {"PYTHONPATH": paths} | {k: str(v) for k, v in variables.items()}
    command = [sys.executable, *map(str, args)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def embedded(folder):
    return {path.name for path in folder.glob("shipped_ops/_compiled/*_*")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project") / "shipped"
    run_cli(folder.parent, "init", folder.name)
    with (folder / "opgen_kernels.py").open("a") as file:
        file.write(COMPOSITE)
    (folder / ".gitignore").write_text("_compiled/\n")
    for command in (["new", "--write"], ["generate"]):
        assert run_cli(folder, *command).exit_code == 0
    printed = python(folder, "-m", "opgen", "compile", "--embed", "--dtype", "float32")
    assert f"shipped_ops: embedded {len(embedded(folder))} files" in printed
    return folder


@pytest.fixture(scope="module")
def site(project, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    python(project, "-m", "build", "--no-isolation", "--outdir", folder)
    options = "--no-deps", "--no-index", "--no-compile", "--target", folder / "site"
    python(folder, "-m", "pip", "install", *options, *folder.glob("*.whl"))
    return folder / "site"


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project, tmp_path / "copy")


@pytest.fixture
def elsewhere(site, tmp_path, monkeypatch):
    """Runs `opgen` in an empty folder, with the wheel installed."""
    monkeypatch.syspath_prepend(site)
    yield lambda *args: run_cli(tmp_path, *args)
    for name in [name for name in sys.modules if name.startswith("shipped_ops")]:
        del sys.modules[name]


def test_the_wheel_pins_opgen(site):
    (distribution,) = importlib.metadata.distributions(path=[str(site)])
    (pin,) = map(Requirement, distribution.requires)
    assert pin.name == "opgen" and importlib.metadata.version("opgen") in pin.specifier
    assert "0.0.1" not in pin.specifier and "99" not in pin.specifier


def test_the_wheel_runs_with_no_cache_and_no_numba(site, tmp_path):
    variables = {"OPGEN_CACHE_DIR": tmp_path / "cache", "OPGEN_NUM_THREADS": 2}
    assert python(site, "-c", CALLS, **variables) == "0.5 0.5 0.25 0.0 False"
    assert not (tmp_path / "cache").exists()


def test_an_indexed_op_needs_no_numba(site, tmp_path):
    """The last call has another rank, so its kernels are not embedded."""
    printed = python(site, "-c", PICKS, OPGEN_CACHE_DIR=tmp_path / "cache").splitlines()
    assert printed == ["1.0 256.0 False", "1.0 1000.0 False", "1.0 5.0 True", "False"]


def test_all_of_the_engine_is_embedded(project):
    """A rehearsed call does not reach every part that a real call may."""
    texts = "".join(path.read_text() for path in (ROOT / "opgen" / "runtime").rglob("*.py"))
    found = re.findall(r'(?:engine_function|reader|_method)\("(\w+)", b?"(\w+)"', texts)
    steps = (ROOT / "opgen/runtime/cpu/engine/steps.py").read_text()
    found += [("steps", name) for name in re.findall(r"^def ([a-z]\w+)", steps, re.MULTILINE)]
    script = f"""
import sys, shipped_ops
from opgen.runtime.cpu.engine import native
print(len({{native.engine_function(*names) for names in {found}}}) > 9, "numba" in sys.modules)
"""
    assert python(project, "-c", script, OPGEN_CACHE_DIR=os.devnull) == "True False"


def test_another_cpu_gets_none_of_the_code(project):
    script = """
import shipped_ops
from opgen.runtime import store
from opgen.runtime.cpu.engine import native
from opgen.runtime.lower import cache
cache.fetch = lambda key, build: exit(print(store.read(key) is not None))
native.fingerprint()
"""
    for cpu, is_found in ("", "True"), ("generic", "False"):
        variables = {"NUMBA_CPU_NAME": cpu, "OPGEN_CACHE_DIR": os.devnull}
        assert python(project, "-c", script, **variables) == is_found


def test_stale_code_is_reported_never_run_and_then_replaced(copy, tmp_path):
    result = run_cli(copy, "check")
    assert (result.exit_code, result.stderr) == (0, "")
    kernels, before = copy / "opgen_kernels.py", embedded(copy)
    kernels.write_text(kernels.read_text().replace("return x * m.", "return 4 * x * m."))
    result = run_cli(copy, "compile", "--embed")
    assert result.exit_code == 2 and "out of date: run `opgen generate`" in result.stderr
    for command in ("generate", "check"):
        result = run_cli(copy, command)
        assert result.exit_code == 0 and "run `opgen compile --embed`" in result.stderr
    assert python(copy, "-c", ONE_CALL, OPGEN_CACHE_DIR=tmp_path / "cache") == "2.0 True"
    assert len(store.files_in(tmp_path / "cache")) == 1
    # The engine is read from the stale folder itself. No kernel has this dtype.
    python(copy, "-m", "opgen", "compile", "gate", "--embed", "--dtype", "int8", OPGEN_CACHE_MB=0)
    assert embedded(copy) == {name for name in before if name.startswith("cpu-engine")}
    assert run_cli(copy, "check").stderr == ""


@pytest.mark.skipif(bool(compiler.why_missing()), reason="the cuda extra is not installed")
def test_a_second_run_adds_all_that_the_cuda_driver_reads(copy):
    x, before = np.ones(64, "float32"), embedded(copy)
    # The cubin is in the cache by the second turn, so no PTX is compiled for it.
    for builder in (CubinBuilder("sm_90"), CubinBuilder("sm_90")):
        with store.recording() as files:
            builder.plan(opgen_ops._specs.package.ops["multiply"], (x, x), None, None)
    add(copy / "shipped_ops", files)
    (kernel,) = builder.cubins
    assert embedded(copy) >= before | {kernel._key(form, "sm_90") for form in ("ptx", "cubin")}


def test_commands_work_on_an_installed_package(elsewhere):
    def run(*args):
        result = elsewhere(*args, "--package", "shipped_ops")
        assert (result.exit_code, result.stderr) == (0, ""), result.output
        return result.stdout

    single = "--dtype", "float32"
    assert "2 passed, 0 failed" in run("verify", "gate", *VALUES)
    assert "gated_sum_grad " in run(
        "bench", "gated_sum", "--size", 2048, "--seconds", 1e-3, *single
    )
    assert "2 ops and the thread pool" in run("compile", "gate", *single)
    printed = run("explain", "gated_sum", "--shape", "4x8")
    assert "return ops.sum(ops.gate(x, x), -1)" in printed and "Plan on cpu" in printed
    assert "2 passed, 0 failed" in run("verify", "pick", *VALUES)
    assert "Plan on cpu" in run("explain", "pick", "--shape", "4x8")


def test_verify_tests_the_installed_code_itself(elsewhere, copy, monkeypatch):
    monkeypatch.syspath_prepend(copy)
    formula = copy / "shipped_ops" / "formulas" / "gate.py"
    formula.write_text(formula.read_text().replace("beta * y", "beta + y"))
    result = elsewhere("verify", "--package", "shipped_ops", "gate", *VALUES)
    assert result.exit_code == 1 and "FAILED  gate:" in result.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--package", "shipped-ops"], "no package called 'shipped-ops' is installed"),
        (["--package", "absent.ops"], "no package called 'absent.ops' is installed"),
        (["--package", "json"], "json is not a package that opgen generated"),
        (["--package", "sys"], "sys is not a package that opgen generated"),
        (["--package", "frozen_ops"], "an earlier opgen generated it"),
        (["--package", "shipped_ops", "--out", "x"], "--package and --out exclude each other"),
        (["--package", "shipped_ops", "gat"], "did you mean 'gate'"),
    ],
)
def test_a_wrong_package_is_named(elsewhere, monkeypatch, args, message):
    monkeypatch.syspath_prepend(ROOT / "tests" / "formats" / "release")
    monkeypatch.delitem(sys.modules, "frozen_ops", raising=False)
    result = elsewhere("verify", *args)
    assert result.exit_code == 2 and message in result.stderr

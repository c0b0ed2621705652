"""`opgen verify`, `list`, `compile` and `bench`, as commands, and on plug-in back ends."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from opgen.runtime import backends
from opgen.runtime.call import registry
from opgen.runtime.call.backend import Backend
from opgen.runtime.cuda.emit import compiler
from support import run_cli

PRODUCT = "@opgen.elementwise(reference=np.multiply, tolerance=0)\ndef f(x, y): return x * y"
COMPOSITE = """
    @opgen.elementwise
    def product(x, y): return x * y

    @opgen.composite
    def f(ops, x, y): return product(x, y)
    """
needs_compiler = pytest.mark.skipif(bool(compiler.why_missing()), reason="needs the cuda extra")


class Box:
    """An array with no views and no arithmetic."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype


def multiply(x, y, out):
    out.values[...] = x.values * y.values


class Boxes(Backend):
    def __init__(self, kernel):
        self.kernels = {"f": {"float32": kernel}}

    def owns(self, array):
        return isinstance(array, Box)

    def empty(self, meta, like):
        return Box(np.zeros(meta.shape, meta.dtype))

    def from_numpy(self, array, like=None):
        return Box(np.array(array))

    def to_numpy(self, array):
        return array.values.copy()

    def copy(self, target, source):
        target.values[...] = source.values


@pytest.fixture
def install(monkeypatch):
    """Registers `boxes` with a kernel for f, and `faulty`, which cannot be loaded."""

    def register(kernel=multiply):
        points = {"boxes": lambda: Boxes(kernel), "faulty": lambda: 1 / 0}
        plugins = {name: SimpleNamespace(load=load, value=name) for name, load in points.items()}
        load, built_in = registry._load.__wrapped__, registry._load
        monkeypatch.setattr(registry, "_plugins", lambda: plugins)
        loaded = {name: load(name) for name in plugins}
        monkeypatch.setattr(registry, "_load", lambda name: loaded.get(name) or built_in(name))

    return register


def test_verify_uses_a_fresh_copy_of_a_missing_or_stale_package(one_op, tmp_path):
    words = ("verify", "--quick", "--dtype", "float32")
    run = one_op(PRODUCT)
    result = run(*words)
    assert (result.exit_code, "is missing" in result.stderr) == (0, True)
    assert "[1/1] ok" in result.stdout
    assert not (tmp_path / "scratch_verified").exists()
    run("generate")
    assert not run(*words).stderr
    result = one_op(PRODUCT.replace("x * y", "x + y"))(*words)
    assert (result.exit_code, "is out of date" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("verify", "g"), "no op is called 'g'"),
        (("verify", "--backend", "tpu"), "no back end is called 'tpu'"),
        (("verify", "--dtype", "int8"), "nothing was verified"),
        (("verify", "--quick", "--full"), "exclude each other"),
        (("bench", "--dtype", "int8"), "nothing was timed"),
        (("compile", "--arch", "sm_90"), "go with --backend cuda"),
        (("compile", "--backend", "cuda", "--arch", "sm_52"), "sm_80 or later"),
    ],
)
def test_unusable_input(one_op, words, message):
    result = one_op(PRODUCT)(*words)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("command", [("verify",), ("bench", "--size", 8, "--seconds", 0.001)])
def test_a_reference_that_lacks_its_library(one_op, command):
    kernels = PRODUCT.replace("np.multiply", "lambda x, y: __import__('not_installed')")
    result = one_op(kernels)(*command, "--dtype", "float32")
    assert result.exit_code == 2
    assert "No module named 'not_installed'" in result.stderr


def test_full_runs_every_check_in_every_dtype(one_op):
    run = one_op(PRODUCT.replace("tolerance=0", "tolerance=0, dtypes=('float32', 'float64')"))
    counts = [
        int(run("verify", *words).stdout.split()[3]) for words in (["--quick"], [], ["--full"])
    ]
    assert counts[0] < counts[1] < counts[2]


def test_verify_on_cuda_never_falls_back(one_op):
    if not backends.get("cuda").why_unavailable():
        pytest.skip("this machine has a GPU")
    result = one_op(PRODUCT)("verify", "--backend", "cuda")
    assert result.exit_code == 2
    assert "the cuda back end cannot run here" in result.stderr


def test_quick_samples_dtypes_and_jobs_change_nothing(one_op):
    run = one_op(PRODUCT, grad="x, y")
    alone = run("verify", "--quick")
    assert alone.stdout.count("2 dtypes") == 2
    assert run("verify", "--quick", "--jobs", 2).stdout == alone.stdout


def test_a_plugin_is_verified_on_what_it_has(one_op, install):
    install()
    result = one_op(PRODUCT, grad="x, y")("verify", "--backend", "boxes")
    assert result.exit_code == 0, result.output
    assert "1 dtype, reference" in result.stdout
    assert "skipped f_grad" in result.stdout


def test_a_plugin_that_drops_its_tail_is_caught(one_op, install):
    def whole_vectors(x, y, out):
        multiply(x, y, out)
        out.values.reshape(-1)[out.values.size // 4 * 4 :] = 0

    install(whole_vectors)
    result = one_op(PRODUCT)("verify", "--backend", "boxes")
    assert result.exit_code == 1
    assert "x = float32[1, 1]" in result.stdout


def test_a_plugin_whose_tail_mishandles_nan_is_caught(one_op, install):
    def careless_tail(x, y, out):
        multiply(x, y, out)
        tail = out.values.reshape(-1)[out.values.size // 4 * 4 :]
        tail[np.isnan(tail)] = 0

    install(careless_tail)
    result = one_op(PRODUCT)("verify", "--backend", "boxes")
    assert result.exit_code == 1
    assert "should be nan" in result.stdout


def test_list_shows_every_back_end(one_op, install):
    install()
    run = one_op(PRODUCT, grad="x, y")
    header, forward, gradient, *notes = run("list").stdout.splitlines()
    assert header.split() == ["op", "dtypes", "cpu", "cuda", "cuda-emulated", "boxes"]
    assert forward.split() == ["f", "floats", "all", "all", "all", "float32"]
    assert gradient.split()[-1] == "-"
    assert notes[-2].startswith("faulty is broken")
    assert notes[-1] == "1 of 1 op generates, and 0 do not"
    listing = json.loads(run("list", "--json").stdout)
    assert listing["ops"]["f"]["backends"]["boxes"] == ["float32"]
    assert listing["ops"]["f"]["backward"] == "f_grad"
    assert "ZeroDivisionError" in listing["backends"]["faulty"]["reason"]


def test_list_of_rules_needs_no_project(tmp_path):
    assert "ElementwiseInferMeta(*tensors)" in run_cli(tmp_path, "list", "--infer-meta").stdout
    rules = json.loads(run_cli(tmp_path, "list", "--infer-meta", "--json").stdout)
    assert rules["UnchangedInferMeta"]["params"] == ["x"]


def test_after_compile_common_calls_compile_nothing(one_op, tmp_path):
    one_op(PRODUCT, grad="x, y")("generate")
    cache = tmp_path / "cache"
    env = os.environ | {"OPGEN_CACHE_DIR": str(cache), "OPGEN_NUM_THREADS": "2"}

    def files_after(*words):
        subprocess.run([sys.executable, *words], cwd=tmp_path, env=env, check=True)
        return {path for path in cache.rglob("*") if path.is_file()}

    words = ("compile", "--dtype", "float32", "--out", "scratch_verified")
    compiled = files_after("-m", "opgen", *words)
    calls = (
        "import numpy as np, scratch_verified as ops\n"
        "for shape in (3, 100), (600, 1000):\n"
        "    x = np.ones(shape, 'float32')\n"
        "    ops.f(x, x), ops.f(x, x[0]), ops.f(x, 2.0), ops.f(x, x, out=x), ops.f_grad(x, x, x)"
    )
    assert compiled
    assert files_after("-c", calls) == compiled


@needs_compiler
def test_compile_builds_cubins_with_no_gpu(one_op, tmp_path):
    words = ("--backend", "cuda", "--arch", "sm_90", "--dtype", "bfloat16", "--output", "cubins")
    result = one_op(COMPOSITE)("compile", "f", *words)
    cubins = list((tmp_path / "cubins").glob("*.sm_90.cubin"))
    assert any(path.name.startswith("_product.") for path in cubins)
    assert f"sm_90: {len(cubins)} cubins" in result.stdout
    assert {path.read_bytes()[:4] for path in cubins} == {b"\x7fELF"}


def test_bench_counts_bytes_and_times_references(one_op):
    run = one_op(PRODUCT, grad="x, y")
    words = ("bench", "--size", 2048, "--seconds", 0.001)
    found = json.loads(run(*words, "--json").stdout)
    assert [(op["name"], op["shape"], op["bytes"]) for op in found["ops"]] == [
        ("f", [2, 1024], 3 * 4 * 2048),
        ("f_grad", [2, 1024], 5 * 4 * 2048),
    ]
    assert all(op["reference_seconds"] for op in found["ops"])
    header, forward, _, copy = run(*words).stdout.splitlines()
    assert header.split()[-1] == "speed-up"
    assert forward.split()[:3] == ["f", "float32", "2x1024"]
    assert "a copy" in copy

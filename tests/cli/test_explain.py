"""`opgen explain`."""

import re

import numpy as np
import pytest

from opgen.runtime import backends
from support import ROOT, make_project, run_cli, write_project

OPS = """
- op : spread
  args : (Tensor x, int axis = -1)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : spread}
  backward : spread_grad

- op : twice
  args : (Tensor x)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {func : twice}
"""
BACKWARD = """
- backward_op : spread_grad
  forward : spread (Tensor x, int axis) -> Tensor(out)
  args : (Tensor x, Tensor out_grad, int axis)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {func : spread_grad}
"""
KERNELS = """
@opgen.rowwise(axes="axis")
def spread(x, axis):
    return m.sin(x) / m.sum(x)

@opgen.composite
def twice(ops, x):
    return ops.spread(ops.spread(x))
"""
needs_cuda = pytest.mark.skipif(
    bool(backends.get("cuda-emulated").why_unavailable()), reason="needs the cuda extra"
)


@pytest.fixture
def explain(tmp_path):
    write_project(tmp_path, OPS, BACKWARD, KERNELS)

    def run(*args, exit_code=0):
        result = run_cli(tmp_path, "explain", *args, "--out", "explained")
        assert result.exit_code == exit_code, result.output
        return result.stderr if exit_code else result.stdout

    return run


def test_the_formula_its_derived_gradient_and_their_passes(explain):
    forward, gradient = explain("spread").split("\n\n")
    assert [line.strip() for line in forward.splitlines()] == [
        "spread(x, axis) -> out",
        "# Pass 1 of 2, over the elements, reads x.",
        "row_sum = m.sum(x)",
        "# Pass 2 of 2, over the elements, reads x, row_sum.",
        "out = m.sin(x) / row_sum",
    ]
    assert "gradient of spread, which opgen derived" in gradient
    assert "m.cos(x)" in gradient


def test_a_composite_shows_its_code_and_the_formulas_that_it_calls(explain):
    text = explain("twice", "--shape", "8x64")
    assert "ops.spread(ops.spread(x))" in text
    assert "It has no gradient" in text
    assert "Plan on cpu for x: float32[8, 64], axis: -1" in text


def test_the_plan_on_the_cpu_follows_the_shape_and_the_attributes(explain):
    rows = explain("spread", "--shape", "300000x512", "--dtype", "float64").split("\n\n")[0]
    assert "x: float64[300000, 512]" in rows
    assert "launch 1 of 1: all passes on one row" in rows
    assert "loops, outermost first: 300,000; 512 along the row by packs" in rows
    assert re.search(r"vector width: \d+ per pack", rows)
    assert re.search(r"threads: \d+, tasks: 2\d\d", rows)
    assert "scratch: 0 bytes" in rows
    columns = explain("spread", "--shape", "3000x512", "--set", "axis=0").split("\n\n")[0]
    assert "one pass" in columns
    assert "scratch: 0 bytes" not in columns


@needs_cuda
@pytest.mark.parametrize("shape", [(64, 256), (2, 300_000)])
def test_the_plan_on_a_gpu_is_the_one_that_runs(explain, tmp_path, shape):
    text = explain("spread", "--backend", "cuda", "--shape", shape).split("\n\n")[0]
    ops, gpu = make_project(tmp_path, OPS, BACKWARD, KERNELS), backends.get("cuda-emulated")
    with gpu.counting() as launches:
        ops.spread(gpu.from_numpy(np.ones(shape, "float32")))
    assert text.count("blocks of") == len(launches)
    assert ("scratch: 0 bytes" in text) == (len(launches) == 1)


def test_asm_adds_machine_code(explain):
    assert "kernel:" not in explain("spread", "--shape", "8x64")
    assert "kernel:" in explain("spread", "--shape", "8x64", "--asm")


@needs_cuda
def test_asm_adds_ptx(explain):
    assert ".entry opgen_spread" in explain("spread", "--backend", "cuda", "--asm")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["sprad"], "did you mean 'spread'"),
        (["spread", "--set", "axes=0"], "no attribute 'axes' (did you mean 'axis'?)"),
        (["spread", "--set", "axis"], "a name and a Python literal"),
        (["spread", "--set", "axis=5"], "spread cannot take this call"),
        (["spread", "--dtype", "int8"], "its dtypes are"),
        (["spread", "--shape", "0x3"], "give positive sizes"),
    ],
)
def test_a_mistake_gets_a_message(explain, args, message):
    assert message in explain(*args, exit_code=2)


@pytest.mark.parametrize(
    "name", ["sum", "cross_entropy_with_softmax", "adamw_", "add_n", "rms_norm"]
)
def test_each_kind_of_op_in_the_catalogue(name):
    result = run_cli(ROOT, "explain", name, "--shape", "40x32")
    assert result.exit_code == 0, result.output
    assert "Plan on cpu" in result.stdout

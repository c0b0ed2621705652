"""The limits that docs/cuda-kernels.md states, counted as `opgen bench` counts them."""

import json

import numpy as np
import pytest

import opgen_ops as ops
from opgen.testing.bench import Bench
from opgen.testing.costs import costs_of
from opgen.testing.verify import subjects
from support import ROOT, run_cli

DTYPES = ("bfloat16", "float32")
SHAPES = [(512, 128), (128, 768), (64, 4096), (24, 50257), (8, 128256)]
# For an op that reads one array and writes one.
INSTRUCTIONS = {"bfloat16": 35, "float32": 70}


@pytest.fixture
def measure(gpu, ours, launches, monkeypatch):
    """The costs of an op and of its gradient. No kernel of theirs may spill."""
    monkeypatch.setattr(Bench, "_batch", lambda *_, **__: 1.0)

    def measure(name, dtype, shape, layout="contiguous"):
        bench = Bench(gpu, 1, 1.0, shape, layout)
        timings = [bench.measure(entry, (dtype,))[0] for entry in subjects(ours, ops, [name])[:2]]
        assert {timing.shape for timing in timings} == {shape}
        assert not any(kernel.spills("sm_90") for kernel in {one.kernel for one in launches})
        return [timing.costs for timing in timings]

    return measure


def assert_within_budget(forward, backward, dtype):
    assert forward.instructions_per_element <= INSTRUCTIONS[dtype]
    assert backward.instructions_per_element <= 1.5 * INSTRUCTIONS[dtype]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["exp", "log", "tanh", "sigmoid", "gelu", "silu"])
def test_pointwise(measure, name, dtype):
    forward, backward = measure(name, dtype, (3, 50257))
    assert (forward.launches, backward.launches) == (1, 1)
    assert 1 <= forward.traffic <= 1.05
    assert 1 <= backward.traffic <= 1.05
    assert_within_budget(forward, backward, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_softmax(measure, shape, dtype):
    forward, backward = measure("softmax", dtype, shape)
    assert forward.traffic <= (1.05 if shape[1] <= 32768 else 1.55)
    assert backward.traffic <= (1.05 if shape[1] <= 8192 else 1.7)
    assert_within_budget(forward, backward, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [*SHAPES, (64, 8192)], ids=str)
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_norms(measure, name, shape, dtype):
    forward, backward = measure(name, dtype, shape)
    assert forward.traffic <= (1.1 if shape[1] <= 32768 else 1.55)
    assert backward.traffic <= (1.35 if shape[1] <= 8192 else 1.7)
    assert backward.launches <= (2 if shape[1] <= 8192 else 3)
    assert_within_budget(forward, backward, dtype)


@pytest.mark.parametrize("shape", [(512, 128), (4, 32768), (2, 128256), (1, 1 << 19)], ids=str)
@pytest.mark.parametrize("name", ["sum", "argmax", "logsumexp", "cross_entropy_with_softmax"])
def test_reductions_read_a_row_once(measure, name, shape):
    forward, *backward = measure(name, "bfloat16", shape)
    writes_long_rows = name.startswith("cross") and shape[1] > 32768
    assert forward.traffic <= (1.55 if writes_long_rows else 1.05)
    # The gradient of logsumexp is a softmax of x, so it has the limit of a softmax.
    is_long_softmax = name == "logsumexp" and shape[1] > 32768
    assert all(costs.traffic <= (1.55 if is_long_softmax else 1.05) for costs in backward)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(512, 128), (64, 4096), (32, 50257)], ids=str)
def test_a_transposed_operand(measure, shape, dtype):
    assert all(costs.traffic <= 1.1 for costs in measure("multiply", dtype, shape, "transposed"))


def test_a_list_takes_one_launch(gpu, launches):
    inputs = [gpu.from_numpy(np.ones(1001, "float32")) for _ in range(16)]
    ops.add_n_grad(inputs, inputs[0])
    assert len(launches) == 1
    ops.add_n(inputs)
    assert len(launches) == 3


def test_waste_is_counted(gpu):
    x, weight = gpu.from_numpy(np.ones((64, 8192), "float32")), gpu.from_numpy(np.ones(8192, "f4"))

    def traffic(function, inputs, written, shared=()):
        return costs_of(gpu, function, x.size, inputs, written, shared).traffic

    assert traffic(lambda: ops.abs(x), [x], x.nbytes) == 1
    assert traffic(lambda: ops.abs(ops.abs(x)), [x], x.nbytes) == 2
    # An input that is never read is no excuse for other traffic.
    assert traffic(lambda: ops.abs(x), [x, weight], x.nbytes) == 1
    assert traffic(lambda: ops.add(x, weight), [x, weight], x.nbytes, [weight]) == 1
    assert traffic(lambda: ops.add(x, weight), [x, weight], x.nbytes) == 192 / 129
    sparse = x[:, ::8]
    assert traffic(lambda: ops.abs(sparse), [sparse], sparse.nbytes) == (8 + 1) / 2


@pytest.mark.parametrize(
    ("text", "shape"), [("768", [8, 768]), ("4x96", [4, 96]), ("2,3, 64", [2, 3, 64])]
)
def test_the_command(text, shape):
    words = "bench", "sum", "--backend", "cuda-emulated", "--size", 6144, "--seconds", 0.001
    rows = json.loads(run_cli(ROOT, *words, "--shape", text, "--json").stdout)["ops"]
    assert [row["name"] for row in rows[:2]] == ["sum", "sum_grad"]
    for row in rows[:2]:
        assert (row["shape"], row["launches"]) == (shape, 1)
        # The sum is along the last axis.
        assert row["bytes"] == 4 * (np.prod(shape) + np.prod(shape[:-1]))
        assert 1 <= row["traffic"] < 1.1
        assert row["instructions_per_element"] > 0
    header = run_cli(ROOT, *words, "--shape", text).stdout.splitlines()[0]
    assert header.split()[-3:] == ["launches", "traffic", "instr/elem"]


@pytest.mark.parametrize("text", ["0", "4x", "-3", "many", ""])
def test_a_bad_shape_is_named(text):
    result = run_cli(ROOT, "bench", "sum", "--shape", text)
    assert result.exit_code == 2
    assert "give positive sizes" in result.stderr

"""The commands on formulas that draw, and the messages for their mistakes."""

import re

import numpy as np
import pytest

from opgen import math as m
from opgen.runtime import backends
from opgen.runtime.cpu.host import host
from support import run_cli, write_project


def test_verify_checks_draws_and_their_gradients(own, folder):
    checks = ("--check", "values", "--check", "gradient", "--dtype", "float32", "--jobs", "1")
    result = run_cli(folder, "verify", "written", *checks, "--out", own.__name__)
    assert "2 passed, 0 failed" in result.output


def explained(own, folder, *options):
    result = run_cli(folder, "explain", "flat", "--shape", "4096", "--out", own.__name__, *options)
    assert result.exit_code == 0, result.output
    return result.output


def test_explain_shows_the_position(own, folder):
    output = explained(own, folder)
    assert "out = m.uniform_at(seed, flat_index, 0, out_draws.dtype)" in output
    assert "flat_index (computed), out (contiguous)" in output


def test_a_gpus_pack_runs_the_rounds_once_for_four_elements(own, folder):
    if reason := backends.get("cuda-emulated").why_unavailable():
        pytest.skip(reason)
    output = explained(own, folder, "--backend", "cuda", "--asm")
    lanes, packs = map(int, re.search(r"(\d+) per pack, and (\d+) packs", output).groups())
    assert 0 < output.count("mul.hi.u32") <= 20 * lanes * packs // 4


def test_a_cpus_pack_runs_the_rounds_once_for_four_elements(own, folder):
    if not host().has("avx2"):
        pytest.skip("this counts the instructions of x86 with AVX2")
    output = explained(own, folder, "--asm")
    lanes, bits = map(int, re.search(r"(\d+) per pack, in (\d+)-bit", output).groups())
    assert 0 < output.count("vpmuludq") <= 20 * (lanes // 4) * 64 // bits


def test_a_seed_must_be_an_integer(tmp_path):
    entry = """
        - op: noise
          args: (Tensor x, Tensor seed)
          output: Tensor(out)
          infer_meta: {func: UnchangedInferMeta, param: [x]}
          kernel: {func: noise}
    """
    kernel = "@opgen.elementwise\ndef noise(x, seed): return x + m.normal(seed)"
    write_project(tmp_path, entry, kernels=kernel)
    assert re.search(
        r"kernels.py:3:.*a seed must be an integer", run_cli(tmp_path, "generate").output
    )


def test_a_seed_must_fit_int64(own):
    with pytest.raises(ValueError, match=f"flat: seed is {2**63}, and int64 holds"):
        own.flat(np.zeros(4, np.float32), 2**63)


def test_a_draw_needs_a_kernel():
    with pytest.raises(TypeError, match="only in a kernel"):
        m.uniform(1)


def test_verify_passes_a_pointwise_formula_whose_arrays_have_one_shape(tmp_path):
    kernels = "@opgen.elementwise\ndef noisy(x, seed: int): return m.uniform(seed) + (x > 0)"
    write_project(tmp_path, "", kernels=kernels)
    run_cli(tmp_path, "new", "--write")
    result = run_cli(tmp_path, "verify", "--quick", "--dtype", "float32", "--out", "noisy_ops")
    assert result.exit_code == 0, result.output

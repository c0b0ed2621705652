"""The disk cache, and what a machine that lacks something is told."""

import re
from dataclasses import replace

import pytest

import opgen_ops as ops
from opgen.runtime import backends
from opgen.runtime.backends import BackendError
from opgen.runtime.cuda.emit import compiler
from opgen.runtime.cuda.engine import driver
from support import ROOT


class OnGpu:
    def __dlpack_device__(self):
        return 2, 0


@pytest.fixture
def kernel(planned, tmp_path, monkeypatch):
    found = planned(ops.add, 4, 4)[0].kernel
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(tmp_path))
    return found


def test_a_cached_kernel_needs_no_compiler(kernel, monkeypatch):
    built = kernel.cubin("sm_90"), kernel.symbol("sm_90")
    monkeypatch.delattr(compiler.CudaKernel, "_compile")
    monkeypatch.delattr(compiler.CudaKernel, "link")
    assert (kernel.cubin("sm_90"), kernel.symbol("sm_90")) == built


def test_architectures_and_variants_are_cached_apart(kernel):
    scalar = replace(kernel, variant=kernel.variant._replace(lanes=1))
    assert ".target sm_90" in kernel.ptx("sm_90")
    assert ".target sm_80" in kernel.ptx("sm_80")
    assert ".v4." in kernel.ptx("sm_90")
    assert ".v4." not in scalar.ptx("sm_90")


def test_a_damaged_file_is_built_again(kernel, tmp_path):
    kernel.cubin("sm_90")
    files = list(tmp_path.glob("cuda_*"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes()[:100])
    assert kernel.cubin("sm_90") == kernel.link("sm_90")[0]


def test_an_old_architecture_is_refused(kernel):
    with pytest.raises(RuntimeError, match="sm_80 or later"):
        kernel.ptx("sm_75")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(compiler, "_versions", lambda: None)
    monkeypatch.setattr(driver, "why_unavailable", driver.why_unavailable.__wrapped__)
    with pytest.raises(BackendError, match=r"abs cannot run on a GPU: .* 'opgen\[cuda\]'"):
        ops.abs(OnGpu())


def test_a_missing_driver_is_named():
    if backends.get("cuda").why_unavailable() is None:
        pytest.skip("this machine has a GPU")
    with pytest.raises(BackendError, match=r"abs cannot run on a GPU: .*NVIDIA driver"):
        ops.abs(OnGpu())


def test_one_file_imports_numba_cuda():
    imports = re.compile(r"^\s*(from numba import .*cuda|(from|import) numba[._]cuda)", re.M)
    files = (ROOT / "opgen" / "runtime").rglob("*.py")
    assert [file.name for file in files if imports.search(file.read_text())] == ["compiler.py"]

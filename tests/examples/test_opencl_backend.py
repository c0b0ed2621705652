"""examples/opencl_backend, installed, on whatever OpenCL device is here."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops
from opgen.runtime import backends
from support import ROOT, run_cli

pytest.importorskip("opgen_opencl", reason="examples/opencl_backend is not installed")
if reason := backends.get("opencl").why_unavailable():
    pytest.skip(reason, allow_module_level=True)

VALUES = np.array([-2.5, -0.0, 0, 1e-7, 3, np.inf, -np.inf, np.nan])


@pytest.fixture(scope="module")
def opencl():
    return backends.get("opencl")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_abs_and_its_gradient(opencl, dtype):
    x, out_grad = VALUES.astype(dtype), np.arange(1, 9, dtype=dtype)
    out, pullback = ops.vjp(ops.abs, opencl.from_numpy(x))
    (x_grad,) = pullback(opencl.from_numpy(out_grad))
    assert_array_equal(out.get(), np.abs(x), strict=True)
    assert_array_equal(x_grad.get(), np.sign(x) * out_grad, strict=True)


def test_slices_as_input_and_output(opencl):
    x = opencl.from_numpy(np.float32([-1, -2, -3, -4]))
    ops.abs(x[:3], out=x[1:])
    assert x.get().tolist() == [-1, 1, 2, 3]
    with pytest.raises(TypeError, match="abs: x: the opencl back end takes C-contiguous arrays"):
        ops.abs(x[::2])


def test_a_missing_dtype_lists_what_exists(opencl):
    with pytest.raises(TypeError, match=r"no kernel abs for int32.* abs \(float32, float16\)"):
        ops.abs(opencl.from_numpy(np.int32([1])))


def test_verify():
    # The plug-in has kernels for abs, lacks them for exp, and needs none for a view.
    result = run_cli(ROOT, "verify", "abs", "exp", "diagonal", "--backend", "opencl")
    assert result.exit_code == 0, result.output
    assert "abs_grad" in result.output

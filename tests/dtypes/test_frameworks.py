"""UINTS and FLOAT8 in the arrays of other libraries."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen
import opgen_ops as ops
from opgen.language.dtypes import name_of, numpy_dtype

NEW = (opgen.EVERY - opgen.ALL).names
VALUES = [0.0, 1.0, 3.0, 12.0]


@pytest.mark.parametrize("library", ["torch", "paddle"])
@pytest.mark.parametrize("dtype", NEW)
def test_a_tensor_keeps_its_dtype(library, dtype):
    module = pytest.importorskip(library)
    x = module.tensor(VALUES)
    narrow = ops.cast(x, dtype)
    assert type(narrow) is type(x) and narrow.dtype == getattr(module, dtype)
    assert name_of(narrow.dtype) == dtype
    assert ops.cast(narrow, "float32").tolist() == VALUES


def test_torch_differentiates_float8_twice(own):
    torch = pytest.importorskip("torch")
    x, y = (torch.tensor(v).to(torch.float8_e4m3fn).requires_grad_() for v in (VALUES, [0.5]))
    ones = torch.ones(4).to(x.dtype)
    (x_grad,) = torch.autograd.grad(own.scaled(x, y), x, ones, create_graph=True)
    (second,) = torch.autograd.grad(x_grad, y, ones)
    assert x_grad.dtype == second.dtype == x.dtype
    assert (x_grad.tolist(), second.tolist()) == ([1.5] * 4, [4.0])


def test_paddle_differentiates_float8(own):
    paddle = pytest.importorskip("paddle")
    x = paddle.to_tensor(VALUES, stop_gradient=False)
    narrow = own.scaled(ops.cast(x, "float8_e4m3fn"), 0.5)
    ops.cast(narrow, "float32").sum().backward()
    assert x.grad.tolist() == [1.5] * 4


@pytest.mark.parametrize(("dtype", "value"), [("uint64", 2**63 + 3), ("float8_e5m2", 1)])
def test_dask_totals_across_chunks(own, dtype, value):
    da = pytest.importorskip("dask.array")
    x = np.full((2, 26), value, numpy_dtype(dtype))
    for lazy, expected in zip(own.totals(da.from_array(x, (2, 13))), own.totals(x), strict=True):
        assert lazy.dtype == expected.dtype
        assert_array_equal(lazy.compute(scheduler="sync"), expected, strict=True)

"""`gammaincc`, whose first input is a constant to its gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen_ops as ops
from opgen.diagnostics import InputError
from opgen.testing.verify import Options, subjects, verify
from support import make_project

A, X = np.random.default_rng(0).uniform(0, 30, (2, 200))


def test_verify(ours, backend):
    kinds = "values", "special values", "magnitudes", "gradient"
    for subject in subjects(ours, ops, ["gammaincc"]):
        report = verify(subject, backend, Options(("float64",), "quick", checks=kinds))
        assert report.status == "ok" and not report.warnings, str(report)


def test_paddles_entries_agree_with_paddle(paddles):
    paddle, package = pytest.importorskip("paddle"), paddles[1]
    a, x = paddle.to_tensor(A), paddle.to_tensor(X, stop_gradient=False)
    expected = paddle.gammaincc(a, x)
    expected.backward(a)
    assert_allclose(package.gammaincc(A, X), expected.numpy(), 1e-12)
    assert_allclose(package.gammaincc_grad(A, X, A), x.grad.numpy(), 1e-12)


def test_higher_derivatives_in_torch():
    torch = pytest.importorskip("torch")
    a, x = torch.tensor([0.3, 1, 2, 50.0]).double(), torch.tensor([0.1, 2, 1, 45.0]).double()
    assert torch.autograd.gradgradcheck(lambda x: ops.gammaincc(a, x), x.requires_grad_())


def test_a_derivative_in_the_first_argument_is_refused(tmp_path):
    forward = """
        - op : f
          args : (Tensor a)
          output : Tensor(out)
          infer_meta : {func : UnchangedInferMeta}
          kernel : {func : f}
          backward : f_grad
    """
    backward = """
        - backward_op : f_grad
          forward : f (Tensor a) -> Tensor(out)
          args : (Tensor a, Tensor out_grad)
          output : Tensor(a_grad)
          infer_meta : {func : UnchangedInferMeta, param : [a]}
          kernel : {func : f_grad}
    """
    kernels = "@opgen.elementwise\ndef f(a): return m.gammaincc(2 * a, 3)"
    with pytest.raises(InputError, match=r"f_grad: m\.gammaincc has no derivative in its first"):
        make_project(tmp_path, forward, backward, kernels)

"""What finite differences cannot tell: gradients at ties, zeros and infinities."""

import numpy as np
import pytest
from numpy import inf, nan

from support import make_project

# The op, x, y, and the two gradients for an out_grad of 2.
STATED = [
    ("copysign", [3, 3, -3, 0, inf, -inf], [1, -0.0, 1, -1, -1, -1], [2, -2, -2, 0, -2, 2], 0),
    ("maximum", [1, 2, 0, inf], [1, 1, 1, inf], [1, 2, 0, 1], [1, 0, 2, 1]),
    ("minimum", [1, 2, 0], [1, 1, 1], [1, 0, 2], [1, 2, 0]),
    ("fmax", [1, nan, 1, 0], [1, 1, nan, 1], [2, 0, 2, 0], [0, 2, 0, 2]),
    ("fmin", [1, nan, 1, 2], [1, 1, nan, 1], [2, 0, 2, 0], [0, 2, 0, 2]),
    ("elementwise_pow", [0, 0, 0], [3, 0, 1], [0, 0, 2], [0, 0, 0]),
    ("heaviside", [-1, 0, 1], [5, 5, 5], 0, [0, 2, 0]),
    ("remainder", [7, -7, 0.5], [2, 2, -2], 2, [-6, 8, 2]),
]


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize(("op", "x", "y", "x_grad", "y_grad"), STATED, ids=[c[0] for c in STATED])
def test_a_stated_gradient(on, dtype, op, x, y, x_grad, y_grad):
    size = 67 * len(x)
    results = on.gradients(op, *(np.resize(np.array(v, dtype), size) for v in (x, y, 2)))
    for result, expected in zip(results, (x_grad, y_grad), strict=True):
        np.testing.assert_array_equal(
            result, np.resize(np.array(expected, dtype), size), strict=True
        )


def test_abs_and_sign(on):
    x, z = np.array([-2, 0, 3], "float32"), np.array([3 + 4j, 0, -2j], "complex64")
    twos = np.full(3, 2, "float32")
    np.testing.assert_array_equal(on.gradients("abs", x, twos)[0], [-2, 0, 2])
    (z_grad,) = on.gradients("abs", z, twos)
    np.testing.assert_allclose(z_grad, np.array([1.2 + 1.6j, 0, -2j], z.dtype), 1e-6, strict=True)
    for value in (x, z):
        (zeros,) = on.gradients("sign", value, value)
        np.testing.assert_array_equal(zeros, np.zeros_like(value), strict=True)


def test_a_complex_gradient_is_conjugated(on, same):
    x, y, g = (np.full(9, value, "complex64") for value in (1 + 2j, 3 - 4j, 5 + 6j))
    x_grad, y_grad = on.gradients("multiply", x, y, g)
    same(x_grad, g * y.conj(), "complex64")
    same(y_grad, g * x.conj(), "complex64")


@pytest.mark.parametrize("order", [1, -1])
def test_a_gradient_has_its_inputs_shape_and_dtype(on, same, order):
    large, small = np.full((5, 38), 2, "float32"), np.full(38, 3, "float16")
    results = on.gradients("multiply", *(large, small)[::order], np.ones((5, 38), "float32"))
    large_grad, small_grad = results[::order]
    same(large_grad, np.full((5, 38), 3), "float32")
    same(small_grad, [10] * 38, "float16")


def test_the_gradient_of_an_empty_output_is_zeros(on, same):
    empty = np.ones((0, 4), "float32")
    x_grad, y_grad = on.gradients("multiply", empty, np.ones(4, "float32"), empty)
    same(x_grad, empty, "float32")
    same(y_grad, [0] * 4, "float32")


def test_a_derived_gradient_is_finite_wherever_the_true_one_is(on, tmp_path):
    ops = make_project(
        tmp_path,
        """
        - op: f
          args: (Tensor x)
          output: Tensor(out)
          infer_meta: {func: UnchangedInferMeta}
          kernel: {func: f}
          backward: f_grad
        """,
        """
        - backward_op: f_grad
          forward: f (Tensor x) -> Tensor(out)
          args: (Tensor x, Tensor out_grad)
          output: Tensor(x_grad)
          infer_meta: {func: UnchangedInferMeta, param: [x]}
          kernel: {func: f_grad}
        """,
        """
        @opgen.elementwise
        def f(x):
            return m.where(x > 0, m.sqrt(x), x**2 + m.sigmoid(x) + m.tanh(x))
        """,
    )
    x = np.array([4, 0, -1000], "float32")
    x_grad = on.get(ops.f_grad(on.put(x), on.put(np.ones(3, "float32"))))
    np.testing.assert_array_equal(x_grad, [0.25, 1.25, -2000])

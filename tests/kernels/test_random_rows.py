"""Random row-wise formulas and their derived gradients give on a GPU what they give on the CPU."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support import make_project

OPS = """
    - op: f
      args: (Tensor x, Tensor weight, Tensor gain, Tensor shift, int axis)
      output: Tensor(out), Tensor(summary)
      infer_meta: {func: FormulaInferMeta}
      kernel: {func: f}
      backward: f_grad
"""
BACKWARD = """
    - backward_op: f_grad
      forward: f (Tensor x, Tensor weight, Tensor gain, Tensor shift, int axis) -> Tensor(out), Tensor(summary)
      args: (Tensor x, Tensor weight, Tensor gain, Tensor shift, Tensor out_grad, Tensor summary_grad, int axis)
      output: Tensor(x_grad), Tensor(weight_grad), Tensor(gain_grad), Tensor(shift_grad)
      infer_meta: {func: GeneralQuaternaryGradInferMeta, param: [x, weight, gain, shift]}
      kernel: {func: f_grad}
"""  # noqa: E501
# Each makes a new value of the elements from two earlier ones.
STEPS = [
    "{a} - m.mean({a})",
    "{a} * m.rsqrt(m.mean({b} * {b}) + 1)",
    "{a} / m.sqrt(m.mean(({b} - m.mean({b})) ** 2) + 1)",
    "m.exp({a} - m.max({a})) / m.sum(m.exp({a} - m.max({a}))) * m.size()",
    "m.tanh({a}) + {b} * m.min({a})",
    "{a} * weight + shift",
    "{a} * gain + m.index() / m.size()",
    "{a} + m.take(x, -1)",
    "{a} + m.min(m.where({b} == m.max({b}), m.index(), m.size())) / m.size()",
]
SHAPES = [(70, 5), (130, 256), (67, 1001), (3, 9000), (2, 20001), (1, 140_000), (9000, 3), (1, 1)]


def formula(rng):
    names, lines = ["x"], []
    for step in [*rng.sample(STEPS, 2), *rng.sample(STEPS[5:7], 2), rng.choice(STEPS)]:
        lines.append(f"v{len(lines)} = " + step.format(a=names[-1], b=rng.choice(names)))
        names.append(f"v{len(lines) - 1}")
    lines.append(f"return {names[-1]}, m.mean({rng.choice(names)} * {rng.choice(names)})")
    head = '@opgen.rowwise(axes="axis", per_column="weight", per_row=("gain", "summary"))'
    return "\n    ".join([f"{head}\ndef f(x, weight, gain, shift, axis):", *lines])


@pytest.mark.parametrize("seed", range(5))
def test_a_random_formula(on, tmp_path, seed):
    rng, values = random.Random(seed), np.random.default_rng(seed)
    ops = make_project(tmp_path, OPS, BACKWARD, formula(rng))
    shape, axis = SHAPES[seed % len(SHAPES)], int(rng.random() < 0.75)
    shape = shape if axis else shape[::-1]
    length, rows = shape[axis], shape[1 - axis]
    inputs = [values.uniform(-1, 1, s) for s in (shape, length, rows, rng.choice([(), shape]))]
    results = ops.f(*inputs, axis)
    grads = [values.uniform(-1, 1, result.shape) for result in results]
    for function, args in ((ops.f, inputs), (ops.f_grad, inputs + grads)):
        args = [np.asarray(arg) for arg in args]
        for found, expected in zip(on(function, *args, axis), function(*args, axis), strict=True):
            assert_allclose(found, expected, rtol=1e-9, atol=1e-11 * max(abs(expected).max(), 1))


def test_a_columns_sum_may_need_its_rows_totals(on, tmp_path):
    kernels = formula(random.Random(0)).partition("\n    ")[0]
    kernels += (
        "\n    return x * m.rsqrt(m.mean(x * x)) * weight, m.sum(x) * gain + 0 * m.sum(shift)"
    )
    ops, values = make_project(tmp_path, OPS, BACKWARD, kernels), np.random.default_rng(0)
    shapes = (200, 256), 256, 200, (200, 256), (200, 256), 200
    args = [values.uniform(-1, 1, shape) for shape in shapes]
    for found, expected in zip(on(ops.f_grad, *args, 1), ops.f_grad(*args, 1), strict=True):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-12)

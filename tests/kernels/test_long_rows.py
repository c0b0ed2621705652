"""Rows that are too long for registers, whose dependent totals are accumulated in one sweep."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import opgen_ops as ops

# One that a block loops over, and one that is cut into chunks.
LENGTHS = [40_001, 150_000]
EPSILON = np.finfo("float32").eps


def awkward_rows(length):
    rng = np.random.default_rng(0)
    rows = np.tile(rng.uniform(-4, 4, length).astype("float32"), (9, 1))
    rows[1] = np.linspace(0, 8, length)
    rows[2, : length - 5] = -np.inf
    rows[3] = -np.inf
    rows[4, length // 2] = np.inf
    rows[5, -1] = np.nan
    rows[6] = rows[6] * 8e37
    rows[7, 7:] = -1e9
    rows[8] = np.finfo("float32").min
    return rows


@pytest.mark.parametrize("length", LENGTHS)
def test_softmax_and_logsumexp(on, length):
    x = awkward_rows(length)
    wide = x.astype(float)
    assert_allclose(on(ops.softmax, x, -1), special.softmax(wide, -1), rtol=8 * EPSILON, atol=1e-45)
    expected = np.logaddexp.reduce(wide, -1)
    assert_allclose(on(ops.logsumexp, x, (-1,), False, False), expected, rtol=2 * EPSILON)


def test_a_dominant_element_has_a_probability_of_exactly_one(on):
    x = awkward_rows(LENGTHS[0])[:1]
    x[0, 30_000] = 50.3
    assert on(ops.softmax, x, -1)[0, 30_000] == 1
    assert on(ops.log_softmax, x, -1)[0, 30_000] == 0


@pytest.mark.parametrize("length", LENGTHS)
def test_a_variance_does_not_cancel(on, own, length):
    x = np.tile(np.random.default_rng(0).standard_normal(length), (6, 1)).astype("float32")
    x[1] += 1e4
    x[2, 0] = 1e6
    x[3] = 0.1
    x[4, 9], x[5, 9] = np.inf, np.nan

    def statistics(x):
        return tuple(ops._specs.op_layer_norm.run((x, None, None, 0.0, 1))[1:])

    mean, variance = on(statistics, x)
    wide = x.astype(float)
    assert_allclose(mean, wide.mean(-1), rtol=2 * EPSILON)
    about_mean = np.mean((wide - mean[:, None]) ** 2, -1)
    assert_allclose(variance, about_mean, rtol=4 * EPSILON, atol=1e-20)
    standard = (wide[:1] - wide[0].mean()) / wide[0].std()
    assert_allclose(on(own.standardise, x[:1]), standard, rtol=4 * EPSILON, atol=EPSILON)


@pytest.mark.parametrize("length", LENGTHS)
def test_the_position_of_an_extreme(on, own, length):
    x = awkward_rows(length)
    x[0, [70, 9000, length - 1]] = 4.5
    x[1, [5, 30_000]] = -1
    assert_array_equal(on(ops.argmax, x, -1, False, False, "int64"), x.argmax(-1))
    assert_array_equal(on(ops.argmin, x, -1, False, False, "int64"), x.argmin(-1))
    assert_array_equal(on(own.last_minimum, x[:2])[:, 0], length - 1 - x[:2, ::-1].argmin(-1))


def test_soft_labels(on):
    rng = np.random.default_rng(0)
    x, label = rng.uniform(0, 4, (2, 3, LENGTHS[0])).astype("float32")
    probability, loss = on(ops.cross_entropy_with_softmax, x, label, True)
    assert_allclose(probability, special.softmax(x.astype(float), -1), rtol=8 * EPSILON)
    expected = -(label * special.log_softmax(x.astype(float), -1)).sum(-1, keepdims=True)
    assert_allclose(loss, expected, rtol=8 * EPSILON)


@pytest.mark.parametrize("shape", [(1 << 20,), (1 << 16, 16)])
def test_a_long_16_bit_sum_does_not_drift(on, shape):
    x = np.full(shape, 0.0437, "float16")
    assert_array_equal(on(ops.sum, x, (0,)), x.astype(float).sum(0).astype("float16"))

"""A float64 sum keeps its rounding errors until the end, however its terms are shared out."""

import math

import numpy as np
import pytest

import opgen_ops as ops


@pytest.mark.parametrize("shape", [(66, 66), (4000, 7), (3000, 130), (400_000, 1)])
def test_halves_that_cancel(backend, shape):
    x = np.random.default_rng(0).uniform(1, 2, shape)
    x[shape[0] // 2 :] *= -1
    x[::2] += 100
    x[1::2] -= 100
    exact = np.array([math.fsum(column) for column in x.T])
    total = backend.to_numpy(ops.sum(backend.from_numpy(x), [0]))
    assert np.all(abs(total - exact) <= np.spacing(abs(exact)))

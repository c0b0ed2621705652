"""The launches that copies take. docs/views.md quotes these counts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops


@pytest.mark.parametrize(
    ("shapes", "call", "count"),
    [
        ([(4, 64)] * 100, lambda parts: ops.concat(parts, 0), 1),
        ([(16, 8 * k) for k in range(1, 9)], lambda parts: ops.concat(parts, 1), 2),
        ([(16, 16)], lambda parts: ops.pad(parts[0], [1, 1, 1, 1], 5.0), 3),
    ],
)
def test_the_writes_of_a_copy_are_joined(gpu, launches, shapes, call, count):
    parts = [np.random.default_rng(k).random(shape, "float32") for k, shape in enumerate(shapes)]
    found = call(list(map(gpu.from_numpy, parts)))
    assert_array_equal(gpu.to_numpy(found), call(parts), strict=True)
    assert len(launches) == count

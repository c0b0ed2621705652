"""The derivative rules where the textbook forms overflow, cancel or cross a branch cut."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops

# In complex128, none of these loses anything on a complex64 argument.
SLOPES = {
    "asin": lambda z: 1 / np.sqrt(1 - z * z),
    "acos": lambda z: -1 / np.sqrt(1 - z * z),
    "atan": lambda z: 1 / (1 + z * z),
    "asinh": lambda z: 1 / np.sqrt(1 + z * z),
    "acosh": lambda z: 1 / (np.sqrt(z - 1) * np.sqrt(z + 1)),
    "atanh": lambda z: 1 / (1 - z * z),
    "sqrt": lambda z: 0.5 / np.sqrt(z),
}
# Large enough to show a slope that float32 alone could not hold.
SEED = 2.0**40
NEAR_1 = 1 - 2.0**-22


def slope(backend, name, x):
    _, pullback = ops.vjp(getattr(ops, name), backend.from_numpy(x))
    return backend.to_numpy(
        pullback(backend.from_numpy(np.full_like(x, SEED)))[0]
    ).conj() / np.float64(SEED)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("asin", [NEAR_1, -NEAR_1, 1e-30]),
        ("acos", [NEAR_1, -NEAR_1]),
        ("atanh", [NEAR_1, -NEAR_1]),
        ("atan", [1e22, -1e22, 1e9, 0]),
        ("asinh", [3e38, -3e38, 1e20, -1e9, -0.0]),
        ("acosh", [3e38, 1 + 2.0**-22]),
    ],
)
def test_real_extremes(backend, name, points):
    x = np.array(points, "float32")
    assert_allclose(slope(backend, name, x), SLOPES[name](x.astype("float64")), rtol=1e-6)


@pytest.mark.parametrize("name", SLOPES)
def test_huge_complex_numbers_and_those_near_a_branch_point(backend, name):
    quadrant = np.array([1e22 + 3e21j, 1 + 1e22j, NEAR_1 + 1e-7j, 1e-7 + NEAR_1 * 1j], "complex64")
    z = np.concatenate([quadrant, -quadrant, quadrant.conj(), -quadrant.conj()])
    assert_allclose(slope(backend, name, z), SLOPES[name](z.astype("complex128")), rtol=2e-6)


@pytest.mark.parametrize("name", SLOPES)
def test_on_a_branch_cut_the_sign_of_zero_picks_the_side(backend, name):
    ends, zeros = np.array([2, 2, -2, -2]), np.array([0.0, -0.0, 0.0, -0.0])
    parts = np.concatenate([np.stack([ends, zeros], 1), np.stack([zeros, ends], 1)])
    beside = np.where(parts == 0, np.copysign(1e-12, parts), parts).view("complex128")
    z = parts.astype("float32").view("complex64")
    assert_allclose(slope(backend, name, z), SLOPES[name](beside), rtol=2e-6)


def test_an_angle_is_flat_at_the_origin(backend):
    assert_array_equal(slope(backend, "angle", np.zeros(1, "complex64")), [0])

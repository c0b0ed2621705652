"""A GPU gives the emulator's bits, so what the emulator's tests show holds on a GPU."""

import ml_dtypes
import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime import backends


def assert_same_bits(cuda, function, *arrays):
    """A NaN's sign and payload are a GPU's own."""

    def bits_on(backend):
        results = function(*map(backend.from_numpy, arrays))
        hosted = map(backend.to_numpy, results if isinstance(results, tuple) else [results])
        return [np.where(a != a, a.dtype.type("nan"), a).view(f"u{a.itemsize}") for a in hosted]

    for found, expected in zip(bits_on(cuda), bits_on(backends.get("cuda-emulated")), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float32", "float64"])
@pytest.mark.parametrize("name", ["divide", "remainder", "elementwise_pow"])
def test_any_bit_pattern(cuda, name, dtype):
    data = np.random.default_rng(0).bytes(2 * 4096 * np.dtype(dtype).itemsize)
    assert_same_bits(cuda, getattr(ops, name), *np.frombuffer(data, dtype).reshape(2, -1))


@pytest.mark.parametrize(
    ("shape", "summed"),
    [((3000, 40), (40,)), ((40, 3000), (40, 1)), ((70001,), ()), ((9, 5, 33), (5, 1))],
)
def test_sums(cuda, shape, summed):
    rng = np.random.default_rng(0)
    x, y, out_grad = (rng.standard_normal(s, "float32") for s in (shape, summed, shape))
    assert_same_bits(cuda, ops.multiply_grad, x, y, out_grad)

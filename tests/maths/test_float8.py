"""The conversions of the two float8 dtypes, bit for bit against ml_dtypes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opgen import FLOAT8
from opgen import math as m
from opgen.language.dtypes import numpy_dtype
from opgen.testing.primitives import CpuFunction

pytestmark = pytest.mark.parametrize("dtype", FLOAT8.names)
ALL_TARGETS = pytest.mark.parametrize("build", ["cpu", "baseline", "cuda"], indirect=True)
CODES = np.arange(256, dtype=np.uint8)


@ALL_TARGETS
def test_every_pattern_widens(dtype, build):
    x = CODES.view(numpy_dtype(dtype))
    actual, expected = build(lambda x: x, dtype)(x), x.astype(np.float32)
    assert_array_equal(actual, expected, strict=True)
    assert_array_equal(np.signbit(actual), np.signbit(expected))


@ALL_TARGETS
def test_float32_narrows(dtype, build):
    """Tries each tie and its neighbours in every binade, with infinities and many NaNs."""
    tops = np.arange(1 << 14, dtype=np.uint32) << 18
    x = np.r_[tops - 1, tops, tops + 1].view(np.float32)
    actual = build(lambda x: x, "float32", result=dtype)(x)
    assert_array_equal(actual.view(np.uint8), x.astype(numpy_dtype(dtype)).view(np.uint8))


def test_float64_rounds_once(dtype, build):
    """Each midpoint goes to the even side, and the numbers beside it to their own."""
    values = CODES[:128].view(numpy_dtype(dtype)).astype(np.float64)
    below = values[np.isfinite(values)]
    middle = (below + np.r_[below[1:], 2 * below[-1] - below[-2]]) / 2
    x = np.r_[np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf), 1e-300, 1e300, np.inf]
    codes, overflow = CODES[: below.size], below.size
    expected = np.r_[codes, codes + codes % 2, codes + 1, 0, overflow, overflow]
    function = build(lambda x: x, "float64", result=dtype)
    assert_array_equal(function(np.r_[x, -x]).view(np.uint8), np.r_[expected, expected + 128])
    assert np.isnan(function(np.array([np.nan]))).all()


@pytest.mark.parametrize("source", ["float16", "bfloat16", "int32", "uint64"])
def test_other_dtypes_narrow(dtype, source):
    words = np.arange(1 << 16, dtype=np.uint16)
    x = words.view(numpy_dtype(source)) if "float" in source else words.astype(source) - 1000
    actual = CpuFunction(lambda x: m.cast(x, dtype), source)(x)
    assert_array_equal(actual, x.astype(numpy_dtype(dtype)).astype(np.float32))

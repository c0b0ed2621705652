"""The bounds that `opgen verify` holds a result to."""

import numpy as np
import pytest

from opgen.testing.verify.compare import agrees
from opgen.testing.verify.numbers import convert, spacing
from opgen.testing.verify.oracle import Expected


def agrees_at(dtype, start, distance, slack):
    """Whether `start` passes for an exact value that is `distance` ulp further from zero."""
    exact = np.array([start + np.sign(start) * distance * spacing(abs(start), dtype)])
    return agrees(convert([start], dtype), Expected(exact, dtype, slack)).item()


@pytest.mark.parametrize("start", [1.5, -40.0, 2.0**-20])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_16_bit_result_may_be_0_51_ulp_from_the_exact_value(dtype, start):
    assert agrees_at(dtype, start, 0.509, np.array(0.0))
    assert not agrees_at(dtype, start, 0.511, np.array(0.0))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_wider_tolerance_still_counts(dtype):
    slack = 0.1 * spacing(1.5, dtype)
    assert agrees_at(dtype, 1.5, 0.59, slack)
    assert not agrees_at(dtype, 1.5, 0.61, slack)


@pytest.mark.parametrize(
    ("dtype", "slack"), [("float16", None), ("bfloat16", None), ("float32", np.array(0.0))]
)
def test_tolerance_0_and_wider_floats_get_no_such_room(dtype, slack):
    assert agrees_at(dtype, 1.5, 0.499, slack)
    assert not agrees_at(dtype, 1.5, 0.505, slack)

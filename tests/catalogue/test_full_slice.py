"""A slice of `opgen verify --full` on the CPU, with every check on. Its number is in the names."""

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime import backends
from opgen.testing.verify import Options, subjects, verify
from support import SLICE

SIZE = 16


@pytest.fixture(scope="module")
def pairs(ours):
    """Each entry in each dtype, in a fixed order in which a slice has a mix of ops."""
    every = [(s, dtype) for s in subjects(ours, ops) for dtype in s.root.op.declared_dtypes]
    return [every[place] for place in np.random.default_rng(0).permutation(len(every))]


@pytest.mark.parametrize("place", range(SIZE), ids=lambda place: f"slice {SLICE}, {place}")
def test_full(pairs, place):
    subject, dtype = pairs[(SLICE * SIZE + place) % len(pairs)]
    command = f"OPGEN_TEST_SLICE={SLICE}: opgen verify {subject.name} --full --dtype {dtype}"
    print(command)
    report = verify(subject, backends.get("cpu"), Options((dtype,), "full"))
    assert not report.failures + report.warnings, f"{command}\n{report}"
    # A gradient may lack a dtype of its op, as remainder's lacks the complex ones.
    assert "layouts" in report.passed or (subject.lower and not report.dtypes)

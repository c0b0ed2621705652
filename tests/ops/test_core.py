"""The core ops and their gradients, through the engine of `opgen verify`."""

import pytest

import opgen_ops
from opgen import ALL, COMPLEX, FLOATS, INTS
from opgen.testing.verify import Options, subjects, verify

WIDE = FLOATS | {"int32", "int64"}
# Each op's dtypes, and those of its gradient.
CORE = {
    "add": (ALL, ALL),
    "grad_add": (ALL, None),
    "multiply": (ALL, ALL),
    "divide": (ALL, ALL),
    "subtract": (ALL - "bool", ALL - "bool"),
    "abs": (ALL - "bool", ALL - "bool"),
    "sign": (ALL - "bool", ALL - "bool"),
    "remainder": (WIDE | COMPLEX, WIDE),
    "elementwise_pow": (WIDE | COMPLEX, WIDE | COMPLEX),
    "maximum": (WIDE, WIDE),
    "minimum": (WIDE, WIDE),
    "fmax": (WIDE, WIDE),
    "fmin": (WIDE, WIDE),
    "heaviside": (WIDE, WIDE),
    "floor_divide": (INTS | FLOATS, None),
    "trunc_divide": (INTS | FLOATS, None),
    "copysign": (ALL - COMPLEX, ALL - COMPLEX),
    "nextafter": ({"float32", "float64"}, None),
}


def verified(subject, backend, options):
    report = verify(subject, backend, options)
    assert report.status == "ok", str(report)
    return report


@pytest.mark.parametrize("name", CORE)
def test_an_op_in_every_dtype(ours, backend, name):
    subject = subjects(ours, opgen_ops, [name])[0]
    report = verified(subject, backend, Options(tuple(ALL), "quick"))
    assert report.basis == "reference"
    assert {*report.dtypes} >= CORE[name][0]
    assert {"values", "special values", "layouts", "shapes", "out", "overlap"} <= {*report.passed}


@pytest.mark.parametrize("name", [name for name in CORE if CORE[name][1]])
@pytest.mark.alternating
def test_a_gradient_in_every_dtype(ours, backend, name):
    _, first, *higher = subjects(ours, opgen_ops, [name])
    report = verified(first, backend, Options(tuple(ALL), "quick"))
    assert {*report.dtypes} >= CORE[name][1]
    assert report.passed["gradient"]
    for subject in higher:
        assert verified(subject, backend, Options(effort="quick")).passed["gradient"]


@pytest.mark.parametrize("name", [name for name in CORE if not CORE[name][1]])
def test_an_op_without_a_gradient_says_so(name):
    with pytest.raises(NotImplementedError, match=f"{name} has no gradient"):
        opgen_ops.vjp(getattr(opgen_ops, name), 1.0, 2.0)


def test_every_layout_and_broadcast(ours, backend):
    """The loops are the same for every formula, so one op and its gradient try them all."""
    for subject in subjects(ours, opgen_ops, ["copysign"]):
        report = verified(subject, backend, Options(("float32",)))
        assert report.passed["broadcasts"] == 5
        assert report.passed["layouts"] >= 3
        assert report.passed["in place"] == 3

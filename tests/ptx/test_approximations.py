"""On request, an approximate instruction is as wrong as PTX allows, and no more."""

import numpy as np
import pytest

from opgen.runtime.emulator.ptx import EmulatedKernel


@pytest.fixture
def perturbed(module, launch):
    def run(instruction, x):
        body = f"""
            mov.u32 %r0, %ctaid.x; mad.wide.u32 %rd0, %r0, 4, %rd0; ld.global.f32 %r1, [%rd0];
            {instruction}.f32 %r1, %r1; st.global.f32 [%rd0], %r1;
        """
        values = np.array(x, "float32")
        launch(EmulatedKernel(module(body, 1), perturbs=True), (values.size,), (1,), values)
        return values

    return run


X = np.random.default_rng(0).uniform(0.01, 20, 2000).astype("float32")


@pytest.mark.parametrize(
    ("instruction", "function", "ulps"),
    [("ex2.approx", np.exp2, 2), ("rcp.approx", np.reciprocal, 1)],
)
def test_bounds_in_ulp(perturbed, instruction, function, ulps):
    nearest = function(X.astype(float)).astype("float32")
    assert set(perturbed(instruction, X).view("i4") - nearest.view("i4")) == {-ulps, ulps}


@pytest.mark.parametrize(
    ("instruction", "function", "relative", "absolute"),
    [
        ("lg2.approx", np.log2, 2**-22, 2**-22),
        ("rsqrt.approx", lambda x: x**-0.5, 2**-22.9, 0),
        ("sqrt.approx", np.sqrt, 2**-23, 0),
        ("tanh.approx", np.tanh, 2**-11, 0),
    ],
)
def test_relative_and_absolute_bounds(perturbed, instruction, function, relative, absolute):
    exact = function(X.astype(float))
    errors = (perturbed(instruction, X) - exact) / np.maximum(relative * abs(exact), absolute)
    assert -1 <= errors.min() < -0.9
    assert 0.9 < errors.max() <= 1


def test_what_ptx_specifies_stays_exact(perturbed, assert_same):
    special = [0, -0.0, np.inf, -np.inf, np.nan]
    assert_same(perturbed("ex2.approx", special), [1, 1, np.inf, 0, np.nan])
    assert_same(perturbed("rcp.approx", special), [np.inf, -np.inf, 0, -0.0, np.nan])

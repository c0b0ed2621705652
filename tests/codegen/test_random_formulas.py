"""Random formulas: compiled against NumPy, and derived gradients against finite differences."""

import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

# Each keeps values moderate, so that neither comparison meets a pole or an overflow.
FORMS = [
    *("({} + {})", "({} - {})", "({} * {})", "({} / (1.5 + m.square({})))", "(-{})", "abs({})"),
    *(
        "m.tanh({})",
        "m.sin({})",
        "m.cos({})",
        "m.arctan({})",
        "m.exp(-abs({}))",
        "(m.sin({}) ** 3)",
    ),
    *("m.log1p(m.square({}))", "m.sqrt(1 + m.square({}))", "((2 + m.cos({})) ** m.sin({}))"),
    *("m.maximum({}, {})", "m.minimum({}, {})", "m.hypot({}, 1)", "m.clip({}, -0.5, 0.75)"),
    *("m.where({} > {}, {}, {})", "m.where(({} > 0) & ({} < 1), {}, 0.25)", "({} * ({} > 0))"),
    "m.where(x > 0.1, m.log(x), {})",
]
FORWARD = "f (Tensor x, Tensor y, Tensor z, float k) -> Tensor(out)"
GRADIENT = (
    "f_grad (Tensor x, Tensor y, Tensor z, Tensor out_grad, float k) "
    "-> Tensor(x_grad), Tensor(y_grad), Tensor(z_grad)"
)


def random_formula(rng):
    """Steps that use earlier ones, so that values are shared and branches nest."""
    names, lines = ["x", "y", "z", "k"], []
    for number in range(10):
        form = rng.choice(FORMS)
        operands = [names[-1], *rng.sample(names[:-1], 3)][: form.count("{}")]
        lines.append(f"v{number} = {form.format(*rng.sample(operands, len(operands)))}")
        names.append(f"v{number}")
    return "def f(x, y, z, k):\n    " + "\n    ".join([*lines, "return v9 + 0.5 * v4 * z"])


@pytest.mark.parametrize("seed", range(20))
def test_random_formula(build, entry, seed):
    source = random_formula(random.Random(seed))
    yaml = entry(FORWARD, backward="f_grad") + entry(
        GRADIENT, "GeneralGradInferMeta [x, y, z]", FORWARD
    )
    ops = build(yaml, f"@opgen.elementwise\n{source}")
    interpreted = {"m": np}
    exec(source, interpreted)
    f = np.errstate(all="ignore")(interpreted["f"])
    *args, out_grad = np.random.default_rng(seed).uniform(-2, 2, (4, 67))

    out, pullback = ops.vjp(ops.f, *args, 0.3)
    assert_allclose(out, f(*args, 0.3), rtol=1e-11, atol=1e-12, err_msg=source)
    for gradient, step in zip(pullback(out_grad), 1e-6 * np.eye(3)[..., None], strict=True):
        slope = (f(*(args + step), 0.3) - f(*(args - step), 0.3)) / 2e-6
        assert_allclose(gradient, slope * out_grad, rtol=1e-5, atol=1e-7, err_msg=source)

"""`opgen init` and `opgen new`, and first ops as a new user writes them."""

import errno
import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy.testing import assert_allclose, assert_array_equal

from support import ROOT, make_project, run_cli, write_project

X = np.array([[-1.5, 0.25, 2.0], [0.5, -1.0, 3.0]])


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("My Model", "my_model_ops"),
        ("a/fast-ops", "fast_ops"),
        ("3d", "my_ops"),
        ("opgen", "my_ops"),
    ],
)
def test_init_names_the_package(tmp_path, name, package):
    assert run_cli(tmp_path, "init", name).exit_code == 0
    assert run_cli(tmp_path / name, "generate").stdout.startswith(f"{package}: 1 op, 1 gradient")


def test_init_gives_a_working_project(tmp_path):
    run_cli(tmp_path, "init", ".")
    run_cli(tmp_path, "generate")
    output = subprocess.check_output([sys.executable, "demo.py"], cwd=tmp_path, text=True)
    out = np.array(output.partition("[")[2].partition("]")[0].split(), float)
    assert_allclose(out, [1, 2, 3] / (1 + np.exp([2, 0, -2])), rtol=1e-6)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "opgen_kernels.py").write_text("mine")
    result = run_cli(tmp_path, "init", ".")
    assert result.exit_code == 2 and "opgen_kernels.py: already exists" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert run_cli(tmp_path, "init", "opgen_kernels.py").exit_code == 2
    assert run_cli(tmp_path, "init", "opgen_kernels.py/inside").exit_code == 2


def test_init_hides_no_library_called_kernels(tmp_path):
    (tmp_path / "kernels.py").write_text("installed = True")
    run_cli(tmp_path, "init", "my")
    script = "import sys; sys.path.append('..'); from kernels import installed"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path / "my").returncode == 0


def test_init_on_a_full_disk_leaves_no_file(tmp_path, monkeypatch):
    def write_text(path, text, **options):
        path.touch()
        if path.name == "ops.yaml":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(Path, "write_text", write_text)
    result = run_cli(tmp_path, "init", ".")
    assert result.exit_code == 2 and "ops.yaml: cannot write: No space left" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def new(tmp_path):
    """Pastes what `opgen new` prints, and returns it and the package."""

    def paste(name, kernels):
        write_project(tmp_path, "", kernels=kernels)
        result = run_cli(tmp_path, "new", name)
        assert result.exit_code == 0, result.output
        text = result.stdout
        forward, _, backward = text.partition("# backward.yaml")
        ops = make_project(tmp_path, forward, backward, kernels, name="pasted")
        assert run_cli(tmp_path, "lint", "ops.yaml", "backward.yaml").stdout.endswith(
            " 0 warnings\n"
        )
        assert run_cli(tmp_path, "check", "--out", "pasted").stderr == ""
        return text, ops

    return paste


@pytest.fixture
def verify(tmp_path):
    def run():
        result = run_cli(tmp_path, "verify", "--out", "pasted")
        assert result.exit_code == 0, result.output

    return run


def test_attributes_and_optional_tensors(new):
    kernels = """
        @opgen.elementwise(choices={"mode": ("a: #\\"", "b")})
        def f(x, k: float, y=None, on=True, n=2**40, top=m.inf, mode="a: #\\""):
            return m.minimum(k * x if y is None else x * y, top) + (mode == "b") * on * n
    """
    text, ops = new("f", kernels)
    assert "Tensor x, Tensor y, float k, float top, bool on = true, int64_t n" in text
    out, pullback = ops.vjp(ops.f, X, None, 2.0, 5.0)
    assert_array_equal(out, np.minimum(2 * X, 5))
    assert pullback(1.0)[1] is None
    assert ops.f(X, X, 0, np.inf, mode="b")[0, 0] == 2.25 + 2**40


def test_several_outputs_are_named_after_their_variables(new):
    kernels = """
        @opgen.elementwise
        def f(x):
            positive = x > 0
            x = x * x
            return x, positive, -x
    """
    text, ops = new("f", kernels)
    assert "Tensor(x_out), Tensor(positive), Tensor(out_2)" in text and "positive_grad" not in text
    (_, positive, _), pullback = ops.vjp(ops.f, X)
    assert_array_equal(positive, X > 0, strict=True)
    assert_array_equal(pullback(3.0, None, 1.0)[0], 4 * X)


def test_a_reduction(new):
    kernels = """
        @opgen.reduction(axes="axis")
        def f(x, axis=(), keepdim=False): return m.sum(x * x)
    """
    _, ops = new("f", kernels)
    assert ops.f(X).shape == () and ops.f(X, 0, True).shape == (1, 3)
    out, pullback = ops.vjp(ops.f, X, 1)
    assert_array_equal(out, (X * X).sum(1), strict=True)
    assert_array_equal(pullback(np.ones(2))[0], 2 * X)


def test_the_manuals_recipe_for_a_distance_of_zero(new):
    page = (ROOT / "docs" / "formulas.md").read_text()
    recipe = re.search(r"@opgen.*\ndef distance[^`]*", page)[0]
    plain = "@opgen.reduction(axes=-1)\ndef distance(x, y): return m.sqrt(m.sum((x - y) ** 2))"
    x, y = np.array([[1.0, 2], [4, 6], [np.nan, 0]]), np.array([1.0, 2])
    for kernels, at_zero in ((plain, np.nan), (recipe, 0)):
        _, ops = new("distance", kernels)
        out, pullback = ops.vjp(ops.distance, x, np.tile(y, (3, 1)))
        x_grad, y_grad = pullback(np.ones(3))
        assert_array_equal(out, [0, 5, np.nan])
        assert_allclose(x_grad, [[at_zero, at_zero], [0.6, 0.8], [np.nan, np.nan]], rtol=1e-15)
        assert_array_equal(y_grad, -x_grad)


def test_a_norm(new):
    kernels = """
        @opgen.rowwise(per_column="weight", per_row="scale")
        def f(x, weight):
            scale = m.rsqrt(m.mean(x * x))
            y = x * scale if weight is None else x * scale * weight
            return y, +scale
    """
    _, ops = new("f", kernels)
    (y, scale), pullback = ops.vjp(ops.f, X, X[0])
    assert_allclose(scale, (X * X).mean(1) ** -0.5)
    assert_allclose(y, X * scale[:, None] * X[0])
    assert_allclose(pullback(1.0, None)[1], ops.f(X)[0].sum(0))


def test_a_written_gradient_gets_what_it_names(new):
    kernels = """
        @opgen.elementwise
        def f(x): return m.exp(x)
        @opgen.elementwise
        def f_grad(out_grad, out): return out_grad * out
    """
    text, ops = new("f", kernels)
    assert "param : [out_grad, out]" in text and "no_need_buffer : x" in text
    assert_allclose(ops.vjp(ops.f, X)[1](2.0)[0], 2 * np.exp(X))


@pytest.mark.parametrize(
    ("given", "target"), [("float32", "float16"), ("float64", "float32"), ("float16", "float32")]
)
def test_a_final_cast_gives_the_dtype(new, verify, given, target):
    kernels = f"@opgen.elementwise(dtypes={given!r})\ndef f(x): return m.cast(x / 3, {target!r})"
    _, ops = new("f", kernels)
    out, pullback = ops.vjp(ops.f, X.astype(given))
    assert_array_equal(out, (X / 3).astype(target), strict=True)
    assert_array_equal(pullback(np.full_like(out, 6))[0], np.full(X.shape, 2, given), strict=True)
    verify()


@pytest.mark.parametrize("decorator", ["elementwise", "rowwise(per_column='weight')"])
def test_a_final_cast_to_the_dtype_of_one_tensor(new, decorator):
    _, ops = new("f", f"@opgen.{decorator}\ndef f(x, weight): return m.cast(x * weight, x.dtype)")
    weight = np.float32([0.1, 2, 3])
    out, pullback = ops.vjp(ops.f, X.astype(bfloat16), weight)
    assert_array_equal(out, (X * weight).astype(bfloat16), strict=True)
    x_grad, weight_grad = pullback(np.ones_like(out))
    assert_array_equal(x_grad, np.array([weight, weight], bfloat16), strict=True)
    assert_array_equal(weight_grad, np.float32(X.sum(0)), strict=True)


def test_a_formula_with_no_gradient(new, tmp_path):
    text, ops = new("f", "@opgen.elementwise\ndef f(x, y): return x > y")
    assert "backward" not in text
    notes = run_cli(tmp_path, "new", "f").stderr.splitlines()
    assert [note[:20] for note in notes] == ["# Every parameter is", "# There is no backwa"]
    assert_array_equal(ops.f(X, 0), X > 0, strict=True)


def test_a_built_in_formula(new):
    text, ops = new("subtract", "")
    assert "no_need_buffer : x, y" in text
    assert_array_equal(ops.vjp(ops.subtract, X, X[0])[1](1.0)[1], [-2, -2, -2])


@pytest.mark.parametrize(
    ("kernels", "expected"),
    [
        ("@opgen.elementwise\ndef fussed(x): return x", "(did you mean 'fussed'?)"),
        ("def fused(x): return x", "kernels.py:2:1: fused is not declared with"),
        ("@opgen.infer_meta\ndef fused(x): return x", "kernels.py:3:1: fused is not declared"),
        ("@opgen.elementwise\ndef fused(*xs): return xs[0]", "by position, one each: not *xs"),
        ("@opgen.elementwise\ndef fused(x, on): return x if on else -x", "annotate any attribute"),
    ],
)
def test_new_refuses(tmp_path, kernels, expected):
    write_project(tmp_path, "", kernels=kernels)
    result = run_cli(tmp_path, "new", "fused")
    assert result.exit_code == 2 and expected in result.stderr


def test_bias_gelu_dropout_residual(new, verify):
    kernels = """
        @opgen.elementwise(dtypes={"x": "float32", "mask": "bool"})
        def fused(x, bias, residual, mask, p: float = 0.1):
            h = x + bias
            gelu = 0.5 * h * (1 + m.erf(h / m.sqrt(2)))
            return m.where(mask, gelu / (1 - p), 0) + residual
    """
    text, ops = new("fused", kernels)
    assert "no_need_buffer : residual\n" in text
    x, bias, mask = np.float32(X), np.float32([1, 0, -1]), X != 2
    out, pullback = ops.vjp(ops.fused, x, bias, x, mask, p=0.5)
    h = X + bias
    cdf = 0.5 * (1 + np.vectorize(math.erf)(h / math.sqrt(2)))
    slope = 2 * mask * (cdf + h * np.exp(-h * h / 2) / math.sqrt(2 * math.pi))
    assert_allclose(out, np.float32(2 * mask * h * cdf + X), rtol=1e-6, strict=True)
    x_grad, bias_grad, residual_grad, mask_grad = pullback(np.ones_like(out))
    assert_allclose([*x_grad, bias_grad], [*slope, slope.sum(0)], atol=1e-6)
    assert (residual_grad == 1).all() and mask_grad is None
    with pytest.raises(TypeError, match="mask has dtype float32"):
        ops.fused(x, bias, x, x)
    verify()


def test_fake_quantisation_with_a_straight_through_gradient(new, verify):
    kernels = """
        @opgen.elementwise(dtypes="float64")
        def fake_quant(x, scale: float = 0.1, bits: int = 8):
            top = 2 ** (bits - 1)
            steps = m.clip(x / scale, -top, top - 1)
            return (steps + m.stop_gradient(m.rint(steps) - steps)) * scale
    """
    _, ops = new("fake_quant", kernels)
    out, pullback = ops.vjp(ops.fake_quant, X, 0.4, 3)
    assert_allclose(out, np.clip(np.rint(X / 0.4), -4, 3) * 0.4)
    assert_allclose(pullback(1.0)[0], [[1, 1, 0], [1, 1, 0]])
    verify()


def test_a_lion_step_in_place(new, verify):
    kernels = """
        @opgen.elementwise(dtypes={"param": "bfloat16", "moment": "float32"})
        def lion_(param, grad, moment, lr: float, beta1=0.9, beta2=0.99, decay=0.0):
            update = m.sign(beta1 * moment + (1 - beta1) * grad)
            param = param - lr * (update + decay * param)
            moment = beta2 * moment + (1 - beta2) * grad
            return param, moment
    """
    text, ops = new("lion_", kernels)
    assert "inplace : (param -> param_out), (moment -> moment_out)" in text
    param, grad, moment = X.astype(bfloat16), X[::-1].astype(bfloat16), np.float32(X / 4)
    update = np.sign(0.9 * X / 4 + 0.1 * X[::-1])
    results = ops.lion_(param, grad, moment, 0.125, decay=0.5)
    assert results[0] is param and results[1] is moment
    assert_array_equal(param, (X - 0.125 * (update + 0.5 * X)).astype(bfloat16), strict=True)
    assert_allclose(moment, 0.99 * X / 4 + 0.01 * X[::-1], rtol=1e-6)
    verify()


def test_lambert_w_by_newton_steps(new, verify):
    kernels = """
        @opgen.elementwise(dtypes="float64", choices={"steps": (2, 6)}, sample={"x": (0, 100)})
        def lambert_w(x, steps=6):
            w = m.log1p(x)
            for _ in range(steps):
                w = w - (w - x * m.exp(-w)) / (1 + w)
            return w
    """
    _, ops = new("lambert_w", kernels)
    x = np.array([0, 0.1, 1, np.e, 10])
    w, pullback = ops.vjp(ops.lambert_w, x)
    assert_allclose(w * np.exp(w), x, rtol=1e-14)
    assert_allclose(pullback(1.0)[0], np.exp(-w) / (1 + w), rtol=1e-12)
    assert 1e-6 < abs(ops.lambert_w(x, 2) - w).max() < 0.1
    verify()

"""Ops that are wrong only far from ordinary inputs, each beside a right one that must pass."""

import math
import re

import pytest

from support import run_cli, write_project

EFFORT = ("verify", "--dtype", "float32")
ROTATE = "m.take(x, (m.index() + 1) % m.size())"
UNROTATE = "m.take(g, m.index() - 1)"
SOFTPLUS = "m.logaddexp(x, 0)"


def source(formula, gradient=None, options="", kind="elementwise", attribute=""):
    own = f", {attribute.split()[1].partition('=')[0]}" if attribute else ""
    text = f"@opgen.{kind}({options})\ndef f(x{own}): return {formula}\n"
    return text + (f"@opgen.{kind}\ndef f_grad(x, g{own}): return {gradient}\n" if gradient else "")


@pytest.fixture
def run(one_op):
    """Verifies the op, or its gradient if it has one, with the checks that need one kernel."""

    def run(kernels, attribute="", checks=("magnitudes", "attributes", "gradient"), rule=None):
        args, has_gradient = ", ".join(filter(None, ("Tensor x", attribute))), "f_grad" in kernels
        project = one_op(kernels, args, rule or "UnchangedInferMeta", "x" if has_gradient else None)
        words = (word for check in checks for word in ("--check", check))
        return project(*EFFORT, "f_grad" if has_gradient else "f", *words)

    return run


def assert_small_failure(result, text="", most=9):
    assert result.exit_code == 1, result.output
    assert text in result.output
    shapes = re.findall(r"x = float\d+\[([\d, ]*)\]", result.output)
    assert shapes
    assert all(math.prod(map(int, shape.split(","))) <= most for shape in shapes), result.output


@pytest.mark.parametrize(
    ("formula", "attribute", "right", "wrong"),
    [
        ("m.minimum(x, limit)", "float limit=20", "m.where(x < limit, g, 0)", "g"),
        ("m.clip(x, 0, 6)", "", "m.where((x > 0) & (x < 6), g, 0)", "m.where(x > 0, g, 0)"),
        ("m.minimum(x, 1e7)", "", "m.where(x < 1e7, g, 0)", "m.where(x < 1.02e7, g, 0)"),
        ("2 * x", "", "2 * g", "m.where(x < -3e8, g, 2 * g)"),
        ("2 * x", "", "2 * g", "2 * m.minimum(g, 50)"),
        ("x * n", "int n=2", "g * n", "g * 2"),
        ("a * abs(x)", "float a=0.5", "a * g * m.sign(x)", "g * m.sign(a * x) * a"),
        (SOFTPLUS, "", "g * m.sigmoid(x)", "g * m.exp(x) / (1 + m.exp(x))"),
        ("m.log1p(m.exp(x))", "", "g * m.sigmoid(x)", "g * m.exp(x) / (1 + m.exp(x))"),
    ],
)
def test_a_pointwise_gradient(run, formula, attribute, right, wrong):
    result = run(source(formula, right, attribute=attribute), attribute)
    assert result.exit_code == 0, result.output
    assert_small_failure(run(source(formula, wrong, attribute=attribute), attribute), most=1)


@pytest.mark.parametrize(
    ("reference", "attribute", "right", "wrong"),
    [
        ("x * n", "int n=2", "x * n", "x * 2"),
        ("x * n", "int n=2", "x * n", "x * abs(n)"),
        ("x * n", "int n=2", "x * n", "x * m.minimum(n, 100)"),
        (
            "np.where(x > 0, x, a * x)",
            "float a=0.01",
            "m.where(x > 0, x, a * x)",
            "m.maximum(x, a * x)",
        ),
        ("np.minimum(x, 20)", "", "m.minimum(x, 20)", "m.where(x > 20.1, 20, x)"),
        ("np.logaddexp(x, 0)", "", SOFTPLUS, "m.log1p(m.exp(x))"),
        ("-np.logaddexp(-x, 0)", "", "-m.logaddexp(-x, 0)", "m.log(m.sigmoid(x))"),
    ],
)
def test_a_pointwise_op(run, reference, attribute, right, wrong):
    names = ", ".join(["x", *re.findall(r"(\w+)=", attribute)])
    options = f"reference=lambda {names}: {reference}"
    result = run(source(right, options=options, attribute=attribute), attribute)
    assert result.exit_code == 0, result.output
    assert_small_failure(run(source(wrong, None, options, attribute=attribute), attribute), most=1)


@pytest.mark.parametrize(
    ("formula", "right", "wrong", "most"),
    [
        ("x - m.mean(x)", "g - m.mean(g)", "m.where(m.index() < 4, g - m.mean(g), g)", 5),
        ("x - m.mean(x)", "g - m.mean(g)", "g - m.sum(g) / (m.size() // 2 * 2)", 3),
        ("x - m.mean(x)", "g - m.mean(g)", "m.where(m.index() < 3000, g - m.mean(g), g)", 3006),
        ("x * m.minimum(m.max(x), 50)", None, "g * m.max(x) + (x == m.max(x)) * m.sum(g * x)", 2),
        (ROTATE, UNROTATE, f"m.where(m.index() == 20, 0, {UNROTATE})", 38),
        (ROTATE, UNROTATE, f"{UNROTATE} * (m.size() % 2 == 0)", 3),
        (f"m.minimum({ROTATE}, 20)", f"m.where(x < 20, {UNROTATE}, 0)", UNROTATE, 2),
    ],
)
def test_a_gradient_of_rows(run, formula, right, wrong, most):
    if right:
        result = run(source(formula, right, kind="rowwise"), checks=["gradient"])
        assert result.exit_code == 0, result.output
    result = run(source(formula, wrong, kind="rowwise"), checks=["gradient"])
    assert_small_failure(result, most=most)


@pytest.mark.parametrize(
    ("formula", "check", "most"),
    [
        ("x - m.sum(x) / m.maximum(m.size() // 2 * 2, 1)", "shapes", 3),
        ("x - m.minimum(m.mean(x), 9)", "magnitudes", 2),
    ],
)
def test_an_op_on_rows(run, formula, check, most):
    options = "reference=lambda x: x - x.mean(-1, keepdims=True) if x.ndim else 0 * x"
    assert_small_failure(run(source(formula, None, options, "rowwise"), checks=[check]), most=most)


def test_a_composite_and_its_gradient(run):
    kernels = """
        @opgen.elementwise
        def capped(x): return m.minimum(x, 20)

        @opgen.elementwise
        def masked(x, g): return m.where(x < LIMIT, g, 0)

        @opgen.composite
        def f(ops, x): return capped(x)

        @opgen.composite
        def f_grad(ops, x, g): return masked(x, g)
        """
    assert run(kernels.replace("LIMIT", "20")).exit_code == 0
    assert_small_failure(run(kernels.replace("LIMIT", "40")), "finite differences", most=2)


def test_an_overflow_with_nothing_to_hold_it_to_is_a_warning(run):
    result = run(source("m.log1p(m.exp(x))"))
    assert result.exit_code == 0
    assert "warning: magnitudes, float32: out[0, 0] is inf" in result.stdout
    assert "warning" not in run(source("m.log1p(m.exp(x))", options="sample={'x': (-9, 9)}")).stdout


def test_a_guessed_attribute_may_be_refused_or_ruled_out(run):
    options = "reference=lambda x, a: x * __import__('math').sqrt(a)"
    result = run(source("x * m.sqrt(abs(a))", None, options, attribute="float a=4"), "float a=4")
    assert result.exit_code == 0
    assert "refuses some values of a" in result.stdout
    leaky = "reference=lambda x, a: np.where(x > 0, x, a * x)"
    for sample, code in ("", 1), (", sample={'a': [0.01, 1.0]}", 0):
        kernels = source("m.maximum(x, a * x)", None, leaky + sample, attribute="float a=0.01")
        result = run(kernels, "float a=0.01")
        assert (result.exit_code, "list its values in sample=" in result.stdout) == (code, code)


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("x.shape[7]", "infer-meta raises IndexError"),
        ("x.shape + 1", "infer-meta raises TypeError"),
        ("raise IndexError('no')", "infer-meta raises IndexError"),
        ("raise ValueError('flag is not supported')", None),
    ],
)
def test_an_infer_meta_function_that_breaks_under_a_flag(tmp_path, body, finding):
    entry = """
        - op: f
          args: (Tensor x, bool flag=false)
          output: Tensor(out)
          infer_meta: {func: Rule}
          kernel: {func: f}
        """
    kernels = f"""
        @opgen.elementwise
        def f(x, flag): return 2 * x

        @opgen.infer_meta
        def Rule(x, flag):
            if flag: {body}
            return x.with_shape((*x.shape[:-1], x.shape[-1]))
        """
    write_project(tmp_path, entry, "", kernels)
    result = run_cli(tmp_path, *EFFORT, "--quick", "--out", "scratch_verified")
    assert result.exit_code == bool(finding), result.output
    if finding:
        for text in finding, f"in Rule, at `if flag: {body}`", "flag = True":
            assert text in result.stdout


@pytest.mark.parametrize(
    ("options", "finding"),
    [
        ("tolerance=float('nan')", "tolerance= gives nan"),
        ("tolerance=(2, float('inf'))", "tolerance= gives inf"),
        ("tolerance=lambda x: np.nan * x", "tolerance= gives nan"),
        ("tolerance=lambda x: np.sqrt(-x), reference=lambda x: np.where(x > 0, 0, 2 * x)", "ulp"),
        ("reference=lambda x: __import__('sys').exit()", "called sys.exit()"),
        ("sample={'x': lambda *_: __import__('sys').exit(0)}", "called sys.exit(0)"),
    ],
)
def test_a_declaration_that_would_switch_the_comparison_off(run, options, finding):
    result = run(source("2 * x", options=options), checks=["values"])
    assert result.exit_code == 1
    assert finding in result.stdout


def test_an_infer_meta_function_that_cannot_take_unknown_sizes(run):
    rule = "@opgen.infer_meta\ndef Rule(x): return x.with_shape({}.broadcast_shapes(x.shape, (1,)))"
    result = run(source("2 * x") + rule.format("np"), checks=["infer-meta"], rule="Rule")
    assert result.exit_code == 1
    assert "A size of -1 is unknown" in result.stdout
    assert "opgen.broadcast_shapes" in result.stdout
    result = run(source("2 * x") + rule.format("opgen"), checks=["infer-meta"], rule="Rule")
    assert result.exit_code == 0


def test_a_worker_that_dies_is_named(one_op):
    kernels = source("2 * x", "2 * g", "reference=lambda x: 2 * x")
    kernels = kernels.replace(
        "elementwise\n", "elementwise(reference=lambda *_: __import__('os')._exit(3))\n"
    )
    words = ("--check", "values", "--jobs", 2)
    result = one_op(kernels, "Tensor x", "UnchangedInferMeta", "x")(*EFFORT, *words)
    assert result.exit_code == 1
    assert "ok      f:" in result.stdout
    assert "FAILED  f_grad" in result.stdout
    assert "the process died" in result.stdout

"""What is legal in a kernel file but seldom meant gets a warning, and still generates."""

import numpy as np
import pytest

from support import ROOT, run_cli

F = "f (Tensor x, Tensor y) -> Tensor(out)"
F_GRAD = "f_grad (Tensor x, Tensor y, Tensor out_grad) -> Tensor(x_grad), Tensor(y_grad)"
DIFFERENCE = "@opgen.elementwise\ndef f(x, y): return x - y\n"


@pytest.fixture
def with_gradient(entry):
    return entry(F, backward="f_grad") + entry(F_GRAD, "GeneralGradInferMeta [x, y]", F)


def test_swapped_names_are_bound_by_position(warnings, build, entry, tmp_path):
    kernels = "@opgen.elementwise\ndef f(y, x): return x - y"
    expected = (
        "kernels.py:3:7: warning: f: f takes (y, x), and the entry passes (x, y) by position, so "
        "its y gets x: reorder or rename its parameters"
    )
    assert warnings(entry(F), kernels) == [expected]
    assert warnings(entry(F), kernels, "--skip-missing") == [expected]
    checked = run_cli(tmp_path, "check", "--out", "accepted")
    assert (checked.exit_code, checked.stderr) == (0, f"{expected}\n")
    assert build(entry(F), kernels).f(np.array([5.0]), 2.0) == -3


@pytest.mark.parametrize(
    ("rule", "kernels", "place"),
    [
        ("ElementwiseInferMeta", "@opgen.elementwise\ndef f(y, z): return y - z", "3:7"),
        ("ElementwiseInferMeta", "@opgen.composite\ndef f(ops, y, x): return x", "3:12"),
        ("Like", "@opgen.infer_meta\ndef Like(y, x): return x\n" + DIFFERENCE, "3:10"),
        ("Like [x, y]", "@opgen.infer_meta\ndef Like(y, x): return x\n" + DIFFERENCE, "3:10"),
    ],
)
def test_a_parameter_named_after_another_argument(warnings, entry, rule, kernels, place):
    (line,) = warnings(entry(F, rule), kernels)
    assert line.startswith(f"kernels.py:{place}: warning: f: ") and "its y gets x" in line


def test_swapped_names_in_a_decorators_function(warnings, entry):
    kernels = "@opgen.composite(infer_meta=lambda y, x: x)\ndef g(ops, x, y): return x"
    (line,) = warnings(entry(F, invoke="g(x, y)"), kernels)
    assert "a function in g's decorator takes (y, x)" in line


def test_swapped_names_for_a_built_in_kernel(warnings, entry):
    yaml = entry("f (Tensor y, Tensor x) -> Tensor(out)", kernel={"func": "subtract"})
    (line,) = warnings(yaml)
    assert line.startswith("ops.yaml:2:") and "its x gets y: reorder the arguments" in line


def test_results_in_another_order(warnings, with_gradient):
    gradient = "def f_grad(x, y, g):\n  x_grad, y_grad = g, -g\n  return y_grad, x_grad"
    (line,) = warnings(with_gradient, f"{DIFFERENCE}@opgen.elementwise\n{gradient}")
    assert line.startswith("kernels.py:7:10: warning: f_grad: ")
    assert "y_grad is returned as x_grad" in line


def test_other_names_and_deliberate_orders_are_fine(warnings, entry):
    yaml = entry(F, "Like [y]") + entry("g" + F[1:], kernel={"func": "minus", "param": "[y, x]"})
    kernels = """
        @opgen.infer_meta
        def Like(x): return x
        @opgen.elementwise
        def f(a, b): return a - b
        @opgen.elementwise
        def minus(x, y): return x - y
    """
    assert warnings(yaml, kernels) == []


def test_the_default_in_the_yaml_wins(warnings, build, entry):
    yaml = entry("f (Tensor x, float k = 2.0f) -> Tensor(out)")
    kernels = "@opgen.elementwise\ndef f(x, k=3.0): return x * k"
    assert warnings(yaml, kernels) == [
        "kernels.py:3:10: warning: f: k defaults to 3.0 here and to 2.0f at ops.yaml:2:27, and "
        "calls get the YAML's default: make the two agree, or remove this one"
    ]
    assert build(yaml, kernels).f(np.ones(1)) == 2


@pytest.mark.parametrize(
    ("declared", "same", "other"),
    [
        ("float k = 0.1f", "0.1", "0.2"),
        ("double k = 1.0", "1", "None"),
        ("bool k = true", "True", "False"),
        ('str k = "a"', "'a'", "'b'"),
        ("IntArray k = {1, 2}", "[1, 2]", "(2, 1)"),
        ("IntArray k = {-1}", "-1", "np.arange(3)"),
        ("IntArray k = {}", "None", "0"),
        ("DataType k = DataType::FLOAT32", "np.float32", "'half'"),
        ("DataType k = DataType::UNDEFINED", "None", "'float32'"),
    ],
)
def test_defaults_are_compared_by_meaning(warnings, entry, declared, same, other):
    selector = {"data_type": "x"}
    yaml = entry(f"f (Tensor x, {declared}) -> Tensor(out)", kernel=selector)
    kernels = "@opgen.composite\ndef f(ops, x, own={}): return x"
    assert warnings(yaml, kernels.format(same)) == []
    (line,) = warnings(yaml, kernels.format(other))
    assert line.startswith("kernels.py:3:15: warning: f: own defaults to ")


def test_an_attribute_that_is_not_passed(warnings, entry):
    yaml = entry("f (Tensor x, float k = 2.0) -> Tensor(out)", kernel={"param": "[x]"})
    (line,) = warnings(yaml, "@opgen.elementwise\ndef f(x, k=2.0): return x * k")
    assert "so f always gets 2.0: add it to the `param` list" in line


def test_a_backward_entry_with_another_default(warnings, entry):
    forward = "f (Tensor x, float k = 2.0) -> Tensor(out)"
    gradient = "f_grad (Tensor out_grad, float k = 1.0) -> Tensor(x_grad)"
    yaml = entry(forward, backward="f_grad") + entry(gradient, forward=forward)
    (line,) = warnings(yaml, "@opgen.elementwise\ndef f(x, k): return x * k")
    assert line.startswith("ops.yaml:11:") and "1.0 here and to 2.0 at ops.yaml:2:27" in line


@pytest.mark.parametrize(
    ("declaration", "remedy"),
    [
        ("@opgen.elementwise\ndef g(x): return x", "add its entry with `opgen new g --write`"),
        ("@opgen.rowwise\ndef exp(x): return m.exp(x)", "`opgen new exp --write`"),
        ("@opgen.elementwise\ndef y(x): return x", "`opgen new y --write`"),
        ("@opgen.elementwise\ndef f_grad(x, y, g): return g, -g", "add a backward entry"),
        ("@opgen.composite\ndef g(ops, x): return x", "`opgen new g --write`"),
        ("@opgen.infer_meta\ndef Like(x): return x", "name it in an entry's `infer_meta`"),
    ],
)
def test_a_declaration_that_nothing_uses(warnings, entry, declaration, remedy):
    (line,) = warnings(entry(F), DIFFERENCE + declaration)
    assert line.startswith("kernels.py:5:1: warning: no entry names ") and remedy in line


def test_every_way_of_using_a_formula_counts(warnings, entry, tmp_path):
    (tmp_path / "beside.py").write_text(
        "import opgen\n@opgen.elementwise\ndef inner(x): return x\n"
        "def outer(x): return inner(x)\n@opgen.elementwise\ndef spare(x): return x"
    )
    kernels = """
        from beside import inner, outer, spare
        from opgen.library.arithmetic import add
        @opgen.elementwise
        def called(x): return x
        @opgen.elementwise
        def listed(x): return x
        STEPS = [listed]
        @opgen.elementwise
        def _private(x): return x
        @opgen.elementwise
        def aliased(x, y): return outer(called(STEPS[0](x)))
        f = aliased
    """
    (line,) = warnings(entry(F), kernels)
    assert "beside.py:5:1: warning: no entry names spare" in line


def test_formulas_of_composites_and_of_entries_left_out_are_used(warnings, entry):
    kernels = """
        @opgen.elementwise
        def one(x): return x
        @opgen.elementwise
        def two(x): return x
        @opgen.composite
        def f(ops, x, y): return ops.one(two(x))
        @opgen.elementwise
        def g(x, y): return x
    """
    yaml = entry(F) + entry("g" + F[1:], "UnknownInferMeta")
    assert warnings(yaml, kernels, "--skip-missing") == []


def test_a_formula_that_is_defined_twice(warnings, entry):
    (line,) = warnings(entry(F), DIFFERENCE * 2)
    assert line.startswith("kernels.py:3:1: warning: f is defined again on line 5")
    assert warnings(entry(F), f"{DIFFERENCE}STEPS = [f]\n{DIFFERENCE}") == []


@pytest.mark.parametrize("folder", [".", "examples/custom_ops", "examples/train_torch"])
def test_our_own_projects_have_no_warnings(folder):
    result = run_cli(ROOT / folder, "check")
    assert result.exit_code < 2 and result.stderr == ""

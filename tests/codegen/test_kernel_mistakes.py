"""Each mistake in a kernel file is reported with its place and its fix."""

import pytest

from support import run_cli, write_project

F = "f (Tensor x, Tensor y) -> Tensor(out)"
F_GRAD = "f_grad (Tensor x, Tensor y, Tensor out_grad) -> Tensor(x_grad), Tensor(y_grad)"
PRODUCT = "@opgen.elementwise\ndef f(x, y):\n    return x * y\n"


@pytest.fixture
def with_gradient(entry):
    return entry(F, backward="f_grad") + entry(F_GRAD, "GeneralGradInferMeta [x, y]", F)


@pytest.mark.parametrize(
    ("body", "column", "fix"),
    [
        ("return x if x > y else y", 17, "m.where(condition"),
        ("return max(x, y)", 12, "m.maximum"),
        ("return x + np.exp(y)", 16, "write m.exp"),
        ("return np.where(x > y, x, y)", 12, "write m.where"),
        ("return x + __import__('math').exp(y)", 16, "m.exp(x)"),
        ("return m.sigmiod(x)", 12, "did you mean 'sigmoid'?"),
        ("return x.exp()", 12, "write m.exp"),
        ("return m.exp(x, y)", 12, "m.exp takes 1 argument(s), not 2"),
        ("return x + (x & y)", 17, "does not take float32: take it out of dtypes="),
        ("return m.sum(x)", 12, "@opgen.rowwise"),
        ("return x[0]", 12, "@opgen.composite"),
        ("return x / len(x)", 16, "@opgen.composite"),
        ("return np.float32(x)", 12, "m.cast(x, dtype)"),
        ("raise SystemExit(0)", 5, "SystemExit"),
        ("return round(x)", 12, "m.rint"),
        ("return x * z", 16, "name 'z' is not defined"),
        ("return m.cast(x, 'float33')", 12, "float33 is not one of"),
        ("return x if x.dtype == 'float32' else y", 17, "one formula serves every dtype"),
        ("return x +", 15, "invalid syntax"),
        ("return f(x, y)", 12, "RecursionError"),
        ("while True: x = x + y", 21, "at most 20,000 operations"),
        ("raise ValueError('no')", 5, "every call would raise: no"),
    ],
)
def test_in_a_formula(refusal, entry, body, column, fix):
    message = refusal(entry(F), f"@opgen.elementwise\ndef f(x, y):\n    {body}\n")
    assert message.startswith(f"kernels.py:4:{column}: ")
    assert fix in message
    assert message.count("\n") == 1


@pytest.mark.parametrize(
    ("kernels", "expected"),
    [
        (
            "@opgen.elementwise\ndef f(x): return x",
            "3:1: f: f takes (x), and the entry passes (x, y)",
        ),
        ("@opgen.elementwise\ndef f(x, y): x + y", "3:1: f: the formula returns nothing"),
        ("@opgen.elementwise\ndef f(x, y): return x, y", "3:1: f: the formula returns 2 value(s)"),
        ("@opgen.elementwise\ndef f(x, y): return 'x'", "3:1: f: the formula returns str for out"),
        ("def f(x, y): return x", "2:1: f: f needs a decorator"),
        ("@opgen.infer_meta\ndef f(x, y): return x", "3:1: f: f is declared as infer-meta"),
        ("@opgen.elementwise(dtype='float32')\ndef f(x, y): return x", "2:2: TypeError: @opgen"),
        ("@opgen.elementwise(dtypes='half')\ndef f(x, y): return x", "2:2: TypeError: dtype half"),
        (
            "@opgen.elementwise(dtypes={'z': 'bool'})\ndef f(x, y): return x",
            "3:1: f: dtypes= names",
        ),
        ("@opgen.elementwise(choices=['a'])\ndef f(x, y): return x", "2:2: ValueError: choices"),
        (
            "@opgen.composite\ndef f(x, y): return x",
            "3:1: f: f takes (x, y), and the entry passes (ops",
        ),
        ("@opgen.composite\ndef f(ops, x, y): return ops.ad(x, y)", "3:26: f: it calls ops.ad"),
        ("@opgen.elementwise\ndef f(x, *, y): return x", "3:1: f: f takes (x, *, y), and"),
        (
            "g = opgen.elementwise(lambda x: x)\n@opgen.composite\ndef f(ops, x, y): return g(x)",
            "2:1: f: a composite calls g, which must be a `def`",
        ),
        ("import no_such_module", "2:1: ModuleNotFoundError"),
        ("raise SystemExit(0)", "2:1: SystemExit"),
    ],
)
def test_in_a_declaration(refusal, entry, kernels, expected):
    assert refusal(entry(F), kernels).startswith(f"kernels.py:{expected}")


def test_all_in_one_run(refusal, entry):
    names = ("one", "two", "three", "fourth")
    yaml = "".join(entry(f"{name} (Tensor x) -> Tensor(out)") for name in names)
    kernels = """
        @opgen.elementwise
        def one(x): return np.exp(x)
        @opgen.elementwise
        def two(x): return x or 1
        @opgen.elementwise
        def three(): return 1
        @opgen.elementwise
        def fuorth(x): return x
    """
    lines = refusal(yaml + entry("bad (Tensr x) -> Tensor(out)"), kernels).splitlines()
    places = [":".join(line.split(":")[:2]) for line in lines]
    assert places == ["ops.yaml:30", "kernels.py:3", "kernels.py:5", "kernels.py:7", "ops.yaml:28"]
    assert "did you mean 'fuorth'?" in lines[-1]


def test_skip_missing_does_not_hide_a_mistake(refusal, entry):
    kernels = "@opgen.elementwise\ndef f(x, y): return np.exp(x)"
    assert "write m.exp" in refusal(entry(F), kernels, "--skip-missing")


@pytest.mark.parametrize("name", ["f_gard", "f_grd", "fgrad", "f_backward", "f_Grad", "g_grad"])
def test_a_misspelt_gradient(refusal, with_gradient, name):
    gradient = f"@opgen.elementwise\ndef {name}(x, y, out_grad): return y, x"
    message = refusal(with_gradient, PRODUCT + gradient)
    assert message.startswith("kernels.py:6:1: ") and "did you mean 'f_grad'?" in message


@pytest.mark.parametrize("names", [["f_double_grad"], ["g", "g_grad"], ["f2"], ["f_x_grad"]])
def test_a_formula_that_awaits_its_entry_is_no_typo(build, with_gradient, names):
    others = "".join(f"@opgen.elementwise\ndef {name}(x): return x\n" for name in names)
    assert build(with_gradient, PRODUCT + others).f_grad


def test_a_gradient_without_its_decorator(refusal, with_gradient):
    message = refusal(with_gradient, PRODUCT + "def f_grad(x, y, out_grad): return y, x")
    assert message.startswith("kernels.py:5:1: f_grad: f_grad needs a decorator")


@pytest.mark.parametrize(
    ("args", "keys", "fix"),
    [
        ("Tensor x", {}, "add `Tensor y` to its args"),
        ("Tensor x, Tensor y", {"no_need_buffer": "y"}, "take y out of no_need_buffer"),
    ],
)
def test_a_gradient_that_needs_more(refusal, entry, args, keys, fix):
    signature = f"f_grad ({args}, Tensor out_grad) -> Tensor(x_grad)"
    yaml = entry(F, backward="f_grad") + entry(signature, "UnchangedInferMeta [x]", F, **keys)
    message = refusal(yaml, PRODUCT)
    assert message.startswith("ops.yaml:9:") and fix in message


def test_a_dropped_second_derivative(refusal, entry):
    first = F_GRAD.replace("out_grad", "grad_out").replace("x_grad", "dx").replace("y_grad", "dy")
    second = (
        "f_double_grad (Tensor x, Tensor y, Tensor grad_out, Tensor dx_grad, Tensor dy_grad) "
        "-> Tensor(y_grad), Tensor(grad_out_grad)"
    )
    yaml = entry(F, backward="f_grad")
    yaml += entry(F_GRAD, "GeneralGradInferMeta [x, y]", F, backward="f_double_grad")
    yaml += entry(second, "GeneralGradInferMeta [y, grad_out]", first)
    assert "f_grad depends on x, and there is no output x_grad" in refusal(yaml, PRODUCT)


def test_a_composite_that_calls_a_library_needs_a_written_gradient(refusal, with_gradient):
    kernels = "@opgen.composite\ndef f(ops, x, y): return opgen.namespace(x).hypot(x, y)"
    assert "so write it" in refusal(with_gradient, kernels)


@pytest.mark.parametrize(
    ("signature", "keys", "expected"),
    [
        (F, {"kernel": {"func": "f {sparse_coo, dense -> sparse_coo}"}}, "its kernels are sparse"),
        (F, {"rule": "ElementwiseInferMeat"}, "did you mean 'ElementwiseInferMeta'?"),
        (F, {"rule": "UnchangedInferMeta"}, "takes (x), and the entry passes (x, y)"),
        (F, {"rule": "GeneralBinaryGradInferMeta"}, "gives 2 result(s), for the output(s) out"),
        (F, {"invoke": "f(x, y)"}, "it depends on itself"),
        (F, {"invoke": "g(x, y)"}, "it invokes g, which is neither an op nor a composite"),
        (F, {"intermediate": "out"}, "so it has no result"),
        (F.replace("Tensor y", "Tensor[] y"), {}, "only an @opgen.composite kernel can"),
        (
            F.replace("Tensor y", "DataLayout y"),
            {"kernel": {"layout": "y"}},
            "DataLayout attributes are not",
        ),
    ],
)
def test_what_an_entry_cannot_have(refusal, entry, signature, keys, expected):
    message = refusal(entry(signature, **keys), PRODUCT)
    assert message.startswith("ops.yaml:") and expected in message


def test_a_string_needs_its_choices(refusal, entry):
    kernels = "@opgen.elementwise\ndef f(x, mode): return x if mode == 'a' else -x"
    assert 'choices={"mode"' in refusal(entry("f (Tensor x, str mode) -> Tensor(out)"), kernels)


@pytest.mark.parametrize(
    ("kind", "value"), [("str", "object()"), ("int", "0.5"), ("Scalar", "'a'")]
)
def test_choices_of_the_wrong_type(refusal, entry, kind, value):
    kernels = f"@opgen.elementwise(choices={{'k': [{value}]}})\ndef f(x, k): return x"
    message = refusal(entry(f"f (Tensor x, {kind} k) -> Tensor(out)"), kernels)
    assert message.startswith("kernels.py:3:1: f: choices=: k must be")


def test_two_helpers_with_one_name(refusal, entry):
    kernels = """
        def scaler(k):
            @opgen.elementwise
            def scale(x): return k * x
            return scale
        double, triple = scaler(2), scaler(3)
        @opgen.composite
        def f(ops, x, y): return double(triple(x))
    """
    assert "two formulas whose functions are named scale" in refusal(entry(F), kernels)


def test_arguments_in_another_order(refusal, entry):
    kernels = "@opgen.elementwise\ndef f(x, high, low): return m.clip(x, low, high)"
    yaml = entry("f (Tensor x, float low, float high) -> Tensor(out)")
    assert "would get low as high" in refusal(yaml, kernels)


def test_too_many_static_combinations(refusal, entry):
    flags = [f"flag{number}" for number in range(13)]
    yaml = entry(f"f (Tensor x, bool {', bool '.join(flags)}) -> Tensor(out)")
    kernels = f"@opgen.elementwise\ndef f(x, {', '.join(flags)}): return x + {'+'.join(flags)}"
    assert "8,192 ways" in refusal(yaml, kernels)


def test_a_copied_file_cannot_import_its_neighbour(refusal, entry, tmp_path):
    (tmp_path / "neighbour.py").write_text("")
    kernels = "import neighbour\n@opgen.composite\ndef f(ops, x, y): return x"
    assert refusal(entry(F), kernels).startswith("kernels.py:2:1: this file is copied")


def test_a_mistake_in_a_neighbour_is_located_there(refusal, entry, tmp_path):
    (tmp_path / "neighbour.py").write_text("def clamp(x):\n    return x if x > 0 else 0\n")
    kernels = "from neighbour import clamp\n@opgen.elementwise\ndef f(x, y): return clamp(x)"
    assert "neighbour.py:2:" in refusal(entry(F), kernels)


def test_one_name_in_two_files(refusal, entry, tmp_path):
    (tmp_path / "more.py").write_text("import opgen\n" + PRODUCT)
    message = refusal(entry(F), PRODUCT, "--kernels", "kernels.py", "--kernels", "more.py")
    assert message == "more.py:3:1: f is also declared at kernels.py:3:1\n"


def test_a_failed_run_leaves_the_old_package(tmp_path, entry):
    write_project(tmp_path, entry(F), kernels=PRODUCT)
    assert run_cli(tmp_path, "generate").exit_code == 0
    write_project(tmp_path, entry(F), kernels=PRODUCT + "oops")
    assert run_cli(tmp_path, "generate").exit_code == 2
    write_project(tmp_path, entry(F), kernels=PRODUCT)
    assert run_cli(tmp_path, "check").exit_code == 0

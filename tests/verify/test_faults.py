"""Faults that `opgen verify` must find, and right ops that it must not take for faults."""

import pytest

from support import ROOT, run_cli

UNARY = {"args": "Tensor x", "rule": "UnchangedInferMeta"}


def assert_finds(result, *texts):
    assert result.exit_code == 1, result.output
    for text in texts:
        assert text in result.output


def assert_passes(result, *texts):
    assert result.exit_code == 0, result.output
    for text in texts:
        assert text in result.output


def unary(formula, options="", gradient=None):
    text = f"@opgen.elementwise({options})\ndef f(x): return {formula}\n"
    return text + (f"@opgen.elementwise\ndef f_grad(x, g): return {gradient}\n" if gradient else "")


@pytest.mark.parametrize(
    ("formula", "options", "finding"),
    [
        ("x * 2.001", "reference=lambda x: 2 * x", "values, float32: out[0, 0] is"),
        ("x * 2.000001", "reference=lambda x: 2 * x, tolerance=2", "ulp, with 2 allowed"),
        ("m.where(x > 0, x, 0)", "reference=lambda x: np.maximum(x, 0)", "should be nan"),
        ("0 - x", "reference=np.negative, tolerance=0", "is 0.0, and should be -0.0"),
        ("m.sqrt(x * x)", "reference=np.abs, tolerance=1", "special values"),
        ("m.log(x - 50)", "", "every expected value is NaN"),
        ("x", "reference=lambda x: x.no_such_thing", "AttributeError"),
        ("x", "sample={'x': lambda *_: 1 / 0}", "ZeroDivisionError"),
        ("x", "sample={'z': (0, 1)}", "sample= names 'z', which is not among x"),
    ],
)
def test_a_wrong_value(verify, formula, options, finding):
    assert_finds(verify(unary(formula, options), **UNARY), finding)


def test_the_failing_input_is_shrunk_and_seeded(one_op):
    run = one_op(unary("m.where(x > 3, 0, x)", "reference=lambda x: x"), **UNARY)
    first, again, other = (run("verify", "--dtype", "float32", "--seed", s) for s in (1, 1, 2))
    assert_finds(first, "x = float32[1, 1] [[")
    assert first.output == again.output
    assert first.output.replace("seed 1", "seed 2") != other.output


def test_an_integer_that_passes_through_a_float(verify):
    kernels = unary("m.cast(x * 1.0, 'int64')", "dtypes='int64', reference=lambda x: x")
    assert_finds(verify(kernels, dtype="int64", **UNARY), "special values, int64")


def test_a_sample_keeps_to_the_domain(verify):
    options = "reference=lambda x: np.log(x - 50), sample={'x': (51, 60)}"
    assert_passes(verify(unary("m.log(x - 50)", options), **UNARY), "reference")


def test_a_fault_under_one_attribute_value(verify):
    kernels = """
        @opgen.elementwise(reference=lambda x, flip: -x if flip else x)
        def f(x, flip): return x
        """
    result = verify(kernels, args="Tensor x, bool flip=false", rule="UnchangedInferMeta")
    assert_finds(result, "attributes", "flip = True")


def test_a_fault_without_an_optional_tensor(verify):
    kernels = """
        @opgen.elementwise(reference=lambda x, y: 2 * x if y is None else x + y)
        def f(x, y): return x if y is None else x + y
        """
    assert_finds(verify(kernels, more="optional: y"), "y = None")


@pytest.mark.parametrize(
    ("formula", "gradient"),
    [
        ("x * x", "g * x"),
        ("x * x", "g * x * 2.0001"),
        ("m.maximum(x, 0)", "m.where(x > 0.3, g, 0)"),
        ("m.floor(x) * x", "g * m.ceil(x)"),
        ("m.rint(x)", "g"),
        ("x + m.stop_gradient(m.rint(x) - x)", "2 * g"),
        ("x * x * x", "3 * g * (x * x * x) / x"),
    ],
)
def test_a_wrong_written_gradient(verify, formula, gradient):
    result = verify(unary(formula, gradient=gradient), grad="x", only=["f_grad"], **UNARY)
    assert_finds(result, "FAILED  f_grad", "finite differences of f give")


@pytest.mark.parametrize(
    ("formula", "note"),
    [
        ("m.abs(x) + m.floor(x) * x + m.clip(x, -1, 1)", ""),
        ("1 - m.cos(x) + m.cast(x * x, 'float16')", ""),
        ("x + m.stop_gradient(m.rint(x / 0.1) * 0.1 - x)", "hold m.stop_gradient constant"),
    ],
)
def test_kinks_jumps_and_cancellation_are_no_faults(verify, formula, note):
    result = verify(unary(formula), grad="x", **UNARY)
    assert_passes(result, "self-checked", "finite differences", note)


@pytest.mark.parametrize("formula", ["m.digamma(x)", "m.lgamma(x)"])
def test_self_checking_is_accurate_beside_poles(verify, formula):
    kernels = unary(formula, "tolerance=(16, 16.0), sample={'x': (-1, 1)}")
    assert_passes(verify(kernels, dtype="float64", **UNARY), "self-checked")


def test_a_cast_is_differenced_only_to_floats():
    result = run_cli(ROOT, "verify", "cast_grad", "--quick", "--dtype", "float32")
    assert_passes(result, "whole-number results have no finite differences")


def test_a_complex_gradient_that_is_not_conjugated(verify):
    kernels = unary("x * x", "dtypes=opgen.COMPLEX", "2 * g * x")
    result = verify(kernels, grad="x", dtype="complex64", only=["f_grad"], **UNARY)
    assert_finds(result, "gradient, complex128")


def test_a_row_gradient_that_lacks_a_term(verify):
    kernels = """
        @opgen.rowwise
        def f(x): return x - m.mean(x)

        @opgen.rowwise
        def f_grad(x, g): return g
        """
    assert_finds(verify(kernels, grad="x", only=["f_grad"], **UNARY), "finite differences")


@pytest.mark.parametrize(
    ("rule", "finding"),
    [
        ("x.with_shape(x.shape[1:])", "no call was taken"),
        ("x.with_shape((2, *x.shape))", "the inputs broadcast to"),
        ("x.with_dtype('int32')", "cannot hold it"),
        ("x.with_dtype('float16')", "cannot hold it"),
        ("x.with_dtype('float64')", "computes it in float32"),
        ("x.with_shape(max(n, 0) for n in x.shape)", "for x: float32[1, -1]"),
    ],
)
def test_a_wrong_infer_meta(verify, rule, finding):
    kernels = unary("x * x") + f"@opgen.infer_meta\ndef Rule(x): return {rule}"
    assert_finds(verify(kernels, args="Tensor x", rule="Rule"), finding)


def test_a_reduction_whose_rule_keeps_the_axis(verify):
    kernels = """
        @opgen.reduction(axes=-1, reference=lambda x: x.sum(-1))
        def f(x): return m.sum(x)

        @opgen.infer_meta
        def Rule(x): return x.with_shape((*x.shape[:-1], 1))
        """
    assert_finds(verify(kernels, args="Tensor x", rule="Rule"), "its true shape is")


def test_a_gradient_with_the_other_inputs_shape(verify):
    kernels = "@opgen.elementwise\ndef f(x, y): return x * y"
    assert_finds(verify(kernels, grad="x, x", only=["f_grad"]), "infer-meta gives y_grad")


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("return xs[0] + xs[1]", "values"),
        ("xs[0][...] += xs[1] + xs[2]; return xs[0]", "the call changed xs[0]"),
        ("return sum(x.ravel('K')[: x.size].reshape(x.shape) for x in xs)", "layouts (transposed)"),
    ],
)
def test_a_wrong_composite(one_op, body, finding):
    kernels = f"""
        @opgen.composite(reference=sum)
        def f(ops, xs): {body}

        @opgen.infer_meta
        def Rule(xs): return xs[0]
        """
    result = one_op(kernels, args="Tensor[] xs", rule="Rule")("verify", "--dtype", "float32")
    assert_finds(result, finding)

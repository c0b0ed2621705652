"""The dtype of an output under FormulaInferMeta, and the warning where another rule differs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opgen import Meta

X = np.float32([0.1, -2.5, 300])
TWO = "f (Tensor x, Tensor y) -> Tensor(out)"


def test_each_case_has_its_own_dtype(build, entry):
    yaml = entry("f (Tensor x, Tensor like, str mode) -> Tensor(out)", "FormulaInferMeta")
    kernels = """
        @opgen.elementwise(choices={"mode": ("twice", "like", "half", "mask")})
        def f(x, like, mode):
            if mode == "like":
                return m.cast(x, (x if like is None else like).dtype)
            return {"twice": 2 * x, "half": x.astype("float16"), "mask": x > 0}[mode]
    """
    ops = build(yaml + "  optional : like\n", kernels)
    assert_array_equal(ops.f(X, None, "twice"), 2 * X, strict=True)
    assert_array_equal(ops.f(X, None, "mask"), X > 0, strict=True)
    assert_array_equal(ops.f(X, None, "half"), np.float16(X), strict=True)
    assert_array_equal(ops.f(X, np.float16(X), "like"), np.float16(X), strict=True)
    assert ops.infer_meta.f(Meta((3,), "bfloat16"), None, "like") == Meta((3,), "bfloat16")


def test_a_formula_that_a_composite_calls(build, entry):
    kernels = """
        @opgen.elementwise
        def wide_square(x): return m.cast(x * x, "float32")
        @opgen.composite
        def f(ops, x, y): return np.sqrt(wide_square(x))
    """
    large = np.float16([300])
    assert_array_equal(build(entry(TWO), kernels).f(large, large), large, strict=True)


def test_a_dtype_attribute(build, entry):
    signature = "f (Tensor x, DataType dtype) -> Tensor(out)"
    yaml = entry(signature, "FormulaInferMeta", kernel={"data_type": "x"})
    ops = build(yaml, "@opgen.elementwise\ndef f(x, dtype): return m.cast(2 * x, dtype)")
    for dtype in ("int16", "float16", "float64"):
        assert_array_equal(ops.f(X, dtype), (2 * X).astype(dtype), strict=True)
    with pytest.raises(ValueError, match="the dtype to cast to must be given"):
        ops.f(X, None)


@pytest.mark.parametrize(
    ("rule", "target", "conflict"),
    [
        ("ElementwiseInferMeta", "'float16'", "float16, and ElementwiseInferMeta stores it as"),
        ("ElementwiseInferMeta", "'float64'", "float64, and ElementwiseInferMeta stores it as"),
        ("ElementwiseInferMeta", "x.dtype", "float16, and ElementwiseInferMeta stores it as"),
        ("UnchangedInferMeta [y]", "x.dtype", "float16, and UnchangedInferMeta stores it as"),
    ],
)
def test_a_rule_that_undoes_the_cast(warnings, entry, rule, target, conflict):
    kernels = f"@opgen.elementwise\ndef f(x, y): return m.cast(x * y, {target})"
    (line,) = warnings(entry(TWO, rule), kernels)
    assert line.startswith(f"kernels.py:3:21: warning: f: the formula casts out to {conflict}")
    assert "name FormulaInferMeta" in line


@pytest.mark.parametrize(
    ("rule", "result"),
    [
        ("UnchangedInferMeta [x]", "m.cast(m.cast(x * y, 'float16'), x.dtype)"),
        ("ElementwiseInferMeta", "m.cast(m.cast(x * y, 'float16'), (x * y).dtype)"),
        ("ElementwiseInferMeta", "m.cast(x, 'float16') * y"),
        ("CompareInferMeta", "m.cast(x * y, 'bool')"),
    ],
)
def test_a_rule_that_agrees(warnings, entry, rule, result):
    assert warnings(entry(TWO, rule), f"@opgen.elementwise\ndef f(x, y): return {result}") == []


def test_a_named_rule_still_decides(build, entry):
    ops = build(entry(TWO), "@opgen.elementwise\ndef f(x, y): return m.cast(x * y, 'float16')")
    assert_array_equal(ops.f(X, 1.0), np.float32(np.float16(X)), strict=True)

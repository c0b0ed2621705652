"""Names and strings from a project's files stay text, whatever they hold."""

import json

import numpy as np
import pytest

X = np.array([1.0, 2.0])
# Names that the templates, the generated modules or Python itself use.
TRICKY = ["m", "load", "store", "range", "frame", "at", "row", "results", "kernel", "formula"]
TRICKY += ["package", "ops", "self", "op", "out", "t1", "lambda", "None", "max", "print", "_x"]


def test_tricky_op_names(build, entry):
    names = [name for name in TRICKY if name[0] != "_"]
    yaml = "".join(entry(f"{n} (Tensor x) -> Tensor(out)", kernel={"func": "f"}) for n in names)
    ops = build(yaml, "@opgen.elementwise\ndef f(x): return m.sqrt(x * x)")
    for name in ("m", "range", "kernel", "lambda_", "None_"):
        assert getattr(ops, name)(X).tolist() == [1, 2]


def test_tricky_argument_and_output_names(build, entry):
    outputs = ("operands", "pack", "class", "m")
    forward = f"f (Tensor {', Tensor '.join(TRICKY[1:])}) -> Tensor({'), Tensor('.join(outputs)})"
    kernels = """
        @opgen.elementwise
        def f(*tensors):
            steps = m.abs(sum(tensors))
            packs = steps + 1
            return steps, packs, packs + 1, packs + 2
    """
    ops = build(entry(forward, "FormulaInferMeta"), kernels)
    count = len(TRICKY) - 1
    assert [out[0] for out in ops.f(*[X] * count)] == [count, count + 1, count + 2, count + 3]


@pytest.mark.parametrize(
    "name", ["vjp", "infer_meta", "cpu", "_specs", "__init__", "float", "Meta"]
)
def test_an_op_cannot_shadow_the_package(refusal, entry, name):
    yaml = entry(f"{name} (Tensor x) -> Tensor(out)", kernel={"func": "abs"})
    assert "the generated package needs this name" in refusal(yaml)


@pytest.mark.parametrize("name", ["../escape", "a/b", "a.b", "é", "a b", "x\nimport os"])
def test_an_op_name_is_an_identifier(refusal, entry, name):
    yaml = entry("NAME (Tensor x) -> Tensor(out)", kernel={"func": "abs"})
    assert refusal(yaml.replace("NAME", json.dumps(name))).startswith("ops.yaml:1:")


@pytest.mark.parametrize("names", [("Gate", "gate"), ("lambda", "lambda_")])
def test_two_ops_cannot_share_a_module(refusal, entry, names):
    yaml = "".join(entry(f"{n} (Tensor x) -> Tensor(out)", kernel={"func": "abs"}) for n in names)
    assert "too close to that of" in refusal(yaml)


@pytest.mark.parametrize("args", ["Tensor _specs, Tensor y", "Tensor if, Tensor if_"])
def test_an_argument_cannot_shadow_its_function(refusal, entry, args):
    yaml = entry(f"f ({args}) -> Tensor(out)", kernel={"func": "add"})
    assert "the generated function needs the name" in refusal(yaml)


def test_strings_stay_text(build, entry):
    text = "a \"\"\" ''' \\ {{ 1 }} \n raise SystemExit # " + "and more " * 15 + '"'
    doc = 'Ends """ or """" a \\N docstring, {% if %} "'
    args = json.dumps(f"(Tensor x, str mode = {json.dumps(text)})")
    yaml = entry("f (ARGS) -> Tensor(out)").replace("(ARGS)", args)
    kernels = f"""
        @opgen.elementwise(choices={{"mode": ({text!r}, "other", "bad")}})
        def f(x, mode):
            {doc!r}
            if mode == "bad":
                raise ValueError({text!r})
            return x if mode == "other" else -x
    """
    ops = build(yaml, kernels)
    assert ops.f.__defaults__ == (text,)
    assert ops.f.__doc__.startswith(doc)
    assert ops.f(X).tolist() == [-1, -2]
    with pytest.raises(ValueError) as raised:
        ops.f(X, "bad")
    assert text in str(raised.value)

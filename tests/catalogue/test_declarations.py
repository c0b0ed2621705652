"""The catalogue's own declarations must not hide a fault from `opgen verify`."""

import importlib
import pkgutil

import numpy as np

import opgen_ops as ops
from opgen import library
from opgen.formula.evaluate import Evaluation
from opgen.language.declarations import Declaration
from opgen.runtime import backends
from opgen.testing.verify import Options, oracle, subjects, verify
from opgen.testing.verify.draw import draw
from opgen.testing.verify.numbers import spacing
from opgen.testing.verify.recipes import Recipes

# The ranges that a stated tolerance depends on. docs/operators.md has the limit behind each.
NEEDED_RANGES = {
    "add_n": {"inputs"},
    "bernoulli": {"x"},
    "lerp": {"x", "y", "weight"},
    "polygamma": {"x"},
    "bce_loss": {"input", "label"},
    "log_loss": {"input", "label"},
    "sigmoid_cross_entropy_with_logits": {"label", "pos_weight"},
}
# Its second-order entry has no x, so it must work from the result. docs/operators.md says so.
READS_ITS_RESULT = {"divide_grad"}


def test_an_op_is_also_right_outside_its_sample_ranges(ours):
    tried = set()
    for subject in subjects(ours, ops):
        sample = {} if subject.lower or callable(subject.sample) else subject.sample
        ranges = {name for name, value in sample.items() if isinstance(value, tuple)}
        if ranges := ranges - NEEDED_RANGES.get(subject.name, set()):
            vars(subject)["sample"] = {k: v for k, v in sample.items() if k not in ranges}
            kinds = "values", "special values", "magnitudes"
            options = Options(("float32", "complex64", "int32"), checks=kinds)
            report = verify(subject, backends.get("cpu"), options)
            assert report.status == "ok", str(report)
            tried.add(subject.name)
    assert {"log", "asin", "logit"} <= tried


def test_a_gradient_that_has_the_inputs_does_not_inherit_the_rounding_of_a_result(ours):
    """The formula gives the same, to 0.05 ulp, for a result in bfloat16 and for the exact one."""
    tried = set()
    for subject in subjects(ours, ops):
        bound = subject.bound
        if len(bound.chain) != 2 or not bound.formula or subject.name in READS_ITS_RESULT:
            continue
        inputs = {bound.renamed[name] for name in bound.forward.tensor_names}
        saved = {old: own for old, own in bound.renamed_outputs.items() if own in bound.arg_names}
        if not saved or not inputs <= {*bound.arg_names}:
            continue
        recipes = Recipes(subject)
        forward, args = draw(subject, recipes.usual("bfloat16"), recipes.rng())
        exact = oracle.true_values(subject.lower, subject.lower.infer(forward), forward)
        call = subject.infer(args)
        rounded, unrounded = (
            gradients(subject, call, given)
            for given in (args, args | {own: exact[old] for old, own in saved.items()})
        )
        for got, wanted in zip(rounded, unrounded, strict=True):
            allowed = 0.05 * spacing(np.maximum(abs(wanted), 1e-3), "bfloat16")
            assert np.all(abs(got - wanted) <= allowed), subject.name
        tried.add(subject.name)
    assert {"logsumexp_grad", "frobenius_norm_grad", "i0e_grad", "layer_norm_grad"} <= tried


def gradients(subject, call, args):
    given = call.args | {name: oracle.widened(args)[name] for name in subject.bound.tensor_names}
    values = oracle.formula_values(
        subject, call, oracle.evaluation(Evaluation, subject, call, given)
    )
    return [value for value in values.values() if value is not None]


def test_no_two_files_of_the_library_declare_one_name():
    known = library.declarations()
    for found in pkgutil.iter_modules(library.__path__):
        module = importlib.import_module(f"opgen.library.{found.name}")
        own = {k: v for k, v in vars(module).items() if isinstance(v, Declaration)}
        assert [name for name, value in own.items() if known[name] is not value] == []

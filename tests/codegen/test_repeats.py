"""A formula must record the same graph each time that it is traced."""

import numpy as np
import pytest

from support import run_cli, write_project

F = "f (Tensor x) -> Tensor(out)"
F_GRAD = "f_grad (Tensor x, Tensor out_grad) -> Tensor(x_grad)"
SETUP = "import itertools, random, time; count, rng = itertools.count(), np.random.default_rng(0)"


@pytest.mark.parametrize(
    ("body", "place"),
    [
        ("return 2 * (x + np.random.rand())", "5:17"),
        ("return x * random.gauss(0, 1)", "5:12"),
        ("return x * rng.random()", "5:12"),
        ("return x + time.perf_counter_ns()", "5:12"),
        ("return x + next(count)", "5:12"),
        ("return x if next(count) % 5 < 4 else -x", "5:42"),
        ("return random.random()", "4:1"),
    ],
)
def test_a_value_that_changes_is_refused(refusal, entry, body, place):
    message = refusal(entry(F), f"{SETUP}\n@opgen.elementwise\ndef f(x):\n    {body}")
    assert message.startswith(f"kernels.py:{place}: f: two traces of the formula differ")
    assert message.endswith("pass that as a tensor or an attribute\n") and message.count("\n") == 1


def test_in_one_case_in_a_gradient_and_in_a_composite(refusal, entry):
    yaml = entry(F, backward="f_grad") + entry(F_GRAD, forward=F)
    yaml += entry("g (Tensor x, bool noisy) -> Tensor(out)") + entry("h" + F[1:])
    kernels = """
        @opgen.elementwise
        def f(x): return x
        @opgen.elementwise
        def f_grad(x, out_grad): return out_grad * np.random.rand()
        @opgen.elementwise
        def g(x, noisy): return x + np.random.rand() if noisy else x
        @opgen.elementwise
        def jitter(x): return x + np.random.rand()
        @opgen.composite
        def h(ops, x): return jitter(x)
    """
    lines = refusal(yaml, kernels, "--skip-missing").splitlines()
    assert [line.split(": ")[1] for line in lines] == ["f_grad", "g", "jitter"]


def test_new_refuses_it_too(tmp_path):
    write_project(tmp_path, "", kernels="@opgen.elementwise\ndef f(x): return x + np.random.rand()")
    result = run_cli(tmp_path, "new", "f")
    assert result.exit_code == 2 and "two traces of the formula differ" in result.stderr


def test_an_iterator_serves_one_trace_only(warnings, refusal, build, entry):
    kernels = """
        TERMS = reversed([1.0, 2.0])
        @opgen.elementwise
        def f(x):
            for term in TERMS:
                x = x * x + term
            return x
    """
    (line,) = warnings(entry(F), kernels)
    assert line.startswith("kernels.py:4:1: warning: f: two traces") and "iterator" in line
    assert build(entry(F), kernels).f(np.ones(1)) == 10
    yaml = entry(F, backward="f_grad") + entry(F_GRAD, forward=F)
    assert "two traces of the formula differ" in refusal(yaml, kernels)


def test_a_value_that_changes_with_each_run_of_the_file(warnings, entry):
    kernels = "SHIFT = np.random.rand()\n@opgen.elementwise\ndef f(x): return x + SHIFT"
    (line,) = warnings(entry(F), kernels)
    assert line.startswith("kernels.py:4:18: warning: f: the formula differs when its file is run")


def test_seeded_numbers_nan_and_cached_values_do_not_change(warnings, entry):
    kernels = """
        SHIFT = np.random.default_rng(0).random()
        is_later = __import__("functools").cache(lambda: m.index() > 0)
        @opgen.rowwise
        def f(x):
            scale = np.random.default_rng(1).random()
            return m.where(is_later(), m.cast(x * scale + SHIFT, x.dtype), m.nan)
    """
    assert warnings(entry(F), kernels) == []


def test_repeats_print_nothing_and_a_file_may_refuse_to_run_twice(tmp_path, entry):
    kernels = """
        open("once", "x").close()
        @opgen.elementwise
        def f(x):
            print("traced")
            return x
    """
    write_project(tmp_path, entry(F), kernels=kernels)
    result = run_cli(tmp_path, "generate", "--out", "pkg")
    assert (result.exit_code, result.stderr, result.stdout.count("traced")) == (0, "", 1)

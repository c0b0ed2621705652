"""A weak integer keeps its value beside any integer dtype, or the call raises.

Results are held against Python's own integers.
"""

import operator
import random
import sys

import numpy as np
import pytest

import opgen_ops as ops
from opgen import INTS
from opgen import math as m
from opgen.formula.evaluate import evaluate
from opgen.formula.graph import Graph
from opgen.language.operands import INDEX, SCALAR, Operand
from support import make_project

ENDS = sorted({int(end) for name in INTS for end in (np.iinfo(name).min, np.iinfo(name).max)})
EDGES = sorted({end + step for end in ENDS for step in (-1, 0, 1)} | {-(2**70), 2**70})
SIGNS = ["==", "!=", "<", "<=", ">", ">="]
# Right for any n.
EXACT = [
    *(f"x {sign} n" for sign in SIGNS),
    *(f"m.{name}(n, x)" for name in ("less", "greater_equal")),
    "m.where(x < n, x, 0)",
]
# Right unless they give n itself, and the dtype cannot hold it.
CHOOSING = [
    *(f"m.{name}(x, n)" for name in ("minimum", "maximum", "fmin")),
    "m.clip(x, n, None)",
    "m.clip(x, None, n)",
    "m.where(x > n, m.cast(n, x.dtype), x)",
    "m.where(x & 1, x, n)",
    "n",
]
# As in NumPy, these raise unless the dtype holds n, and then they wrap.
ARITHMETIC = [*(f"x {sign} n" for sign in ("+", "*", "&", "^", "//", "%")), "n - x"]
FORMS = EXACT + CHOOSING + ARITHMETIC
LITERALS = [-(2**63) - 1, -129, -1, 256, 2**31, 2**63]


class Whole:
    """The functions above, on Python's integers."""

    less, greater_equal, minimum, fmin, maximum = operator.lt, operator.ge, min, min, max
    where = staticmethod(lambda condition, a, b: a if condition else b)
    cast = staticmethod(lambda number, dtype: number)
    clip = staticmethod(lambda x, low, high: min(x, high) if low is None else max(x, low))


def expected(form, x, numbers):
    """The result for each element and its number, or None if the call must raise."""
    ends = np.iinfo(x.dtype)
    pairs = list(zip(x.ravel().tolist(), numbers, strict=True))
    if form in ARITHMETIC:
        if not all(ends.min <= n <= ends.max for n in numbers):
            return None
        with np.errstate(all="ignore"):
            return eval(form, {"x": x.ravel(), "n": np.array(numbers, x.dtype)}).tolist()
    code = compile(form.replace("x.dtype", "None"), "form", "eval")
    results = [int(eval(code, {"m": Whole, "x": a, "n": n})) for a, n in pairs]
    return results if all(ends.min <= result <= ends.max for result in results) else None


def entry(name, args):
    return f"""
    - op : {name}
      args : (Tensor x, {args})
      output : Tensor(out)
      infer_meta : {{func : UnchangedInferMeta, param : [x]}}
      kernel : {{func : {name}}}
    """


# One kernel holds every form, and the attribute `form` picks one.
KERNELS = f"""
    def pick(form, results):
        chosen = 0
        for number, result in enumerate(results):
            chosen = m.where(form == number, result, chosen)
        return chosen

    def forms(x, n):
        return [{", ".join(FORMS)}]

    @opgen.elementwise(dtypes=opgen.INTS)
    def attribute(x, n, form):
        return pick(form, forms(x, n))

    @opgen.elementwise(dtypes=opgen.INTS)
    def literal(x, form):
        return pick(form, [result for n in {LITERALS} for result in forms(x, n)[:-8]])

    @opgen.rowwise(dtypes=opgen.INTS)
    def position(x, step, form):
        return pick(form, forms(x, m.size() + step * m.index()))

    @opgen.elementwise(dtypes=opgen.INTS | "float32")
    def derived(x, n, form):
        hashed = n * 6364136223846793005 * 6364136223846793005 & 127
        return pick(form, [x > n + 1, x + (x > 0) * n, x + hashed, x + 2**n])
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    entries = [entry(name, "int64_t n, int form") for name in ("attribute", "derived")]
    entries += entry("literal", "int form"), entry("position", "int64_t step, int form")
    return make_project(tmp_path_factory.mktemp("weak"), "".join(entries), kernels=KERNELS)


def draw(dtype, rng, length=70):
    """Both ends of the dtype, every edge that it holds, and random values."""
    ends = np.iinfo(dtype)
    edges = [n for n in EDGES if ends.min <= n <= ends.max]
    drawn = [rng.randint(ends.min, ends.max) for _ in range(length - len(edges))]
    return np.array(edges + drawn, dtype)


def numbers(rng):
    drawn = (rng.randint(-(2**bits), 2**bits) for bits in (6, 8, 9, 15, 17, 31, 33, 62, 66))
    return rng.sample([*EDGES, *drawn], len(EDGES) + 9)


def outcome(function, *args):
    try:
        return np.ravel(function(*args)).tolist()
    except ValueError as error:
        assert " holds " in str(error)
        return None


def running(backend, function):
    return lambda x, *rest: backend.to_numpy(function(backend.from_numpy(x), *rest))


@pytest.mark.parametrize("dtype", INTS.names)
def test_an_attribute(backend, own, dtype):
    rng, run = random.Random(dtype), running(backend, own.attribute)
    x = draw(dtype, rng)
    for n in numbers(rng):
        for number, form in enumerate(FORMS):
            assert outcome(run, x, n, number) == expected(form, x, [n] * x.size), (form, n)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_a_literal(backend, own, dtype):
    x, run = draw(dtype, random.Random(dtype)), running(backend, own.literal)
    for number, (n, form) in enumerate((n, form) for n in LITERALS for form in FORMS[:-8]):
        assert outcome(run, x, number) == expected(form, x, [n] * x.size), (form, n)


@pytest.mark.parametrize("dtype", INTS.names)
def test_a_position_and_a_length(backend, own, dtype):
    rng, run = random.Random(dtype), running(backend, own.position)
    for length, step in [(60, 1), (300, 0), (300, -1), (300, -2), (200, 200), (100, -(2**26))]:
        # Every position meets an even and an odd value, and both ends of the dtype.
        ends = [np.full(length, end, dtype) for end in (np.iinfo(dtype).min, np.iinfo(dtype).max)]
        x = np.stack([draw(dtype, rng, length), *ends])
        along = [length + step * index for index in range(length)] * 3
        for number, form in enumerate(FORMS):
            assert outcome(run, x, step, number) == expected(form, x, along), (form, length, step)


@pytest.mark.parametrize("dtype", INTS.names)
def test_numpy_evaluates_a_formula_in_the_same_way(dtype):
    rng, graph = random.Random(dtype), Graph(has_rows=True)
    x, symbols = draw(dtype, rng), {"m": m, "x": graph.read(Operand.input("x"))}
    index = graph.position(INDEX)

    def run(node, n):
        (result,) = evaluate([node], {"x": x, "n": n}, x.shape, (0,))
        return np.broadcast_to(result, x.shape) * 1

    # The bare number is left out: no output's dtype is known here.
    for form in (form for form in FORMS if form != "n"):
        node = eval(form, symbols | {"n": graph.read(Operand.input("n", SCALAR))})
        for n in numbers(rng):
            assert outcome(run, node, n) == expected(form, x, [n] * x.size), (form, n)
    for form in EXACT + ARITHMETIC:
        node = eval(form, symbols | {"n": 5 * index})
        assert outcome(run, node, 0) == expected(form, x, range(0, 5 * x.size, 5)), form


def test_an_integer_that_is_computed_from_an_attribute(backend, own):
    x, run = np.uint8([0, 3]), running(backend, own.derived)
    assert run(x, 255, 0).tolist() == [0, 0]
    assert run(x, 200, 1).tolist() == [0, 203]
    assert run(x, 5, 2).tolist() == (x + 5 * 6364136223846793005**2 % 128).tolist()
    assert run(np.float32([0]), 62, 3).tolist() == [2.0**62]
    for array, n, form, message in [
        (x, sys.maxsize, 0, "computed from n is 9223372036854775808, and int64 holds"),
        (x, 300, 1, "computed from x and n may be 300, and uint8 holds 0 to 255"),
        (np.float32([0]), 2**40, 3, "computed from n may be too large, and int64 holds"),
    ]:
        with pytest.raises(ValueError, match=f"derived: an integer {message}"):
            run(array, n, form)


def test_constants_fold_without_wrapping():
    assert (m.power(2, 64), m.add(2**62, 2**62), m.minimum(2**70, 3)) == (2**64, 2**63, 3)
    assert [m.cast(n, "uint8") for n in (300, -2.5, m.inf, -m.inf)] == [300, -2, 255, 0]


@pytest.mark.parametrize("dtype", ["uint8", "int64"])
def test_a_number_in_place_of_a_tensor_compares_as_in_numpy(on, dtype):
    rng = random.Random(dtype)
    x = draw(dtype, rng)
    for n in numbers(rng):
        np.testing.assert_array_equal(on.less_than(x, n), x < n)
        np.testing.assert_array_equal(on.equal(n, x), x == n)


def test_clip_takes_bounds_that_the_dtype_does_not_hold(on, same):
    x = np.int32([-5, 1, 7])
    same(on.clip(x, 0, sys.maxsize), [0, 1, 7], "int32")
    same(on.clip(x, -(2**70), 5), [-5, 1, 5], "int32")
    same(on.clip(x, -np.inf, 1e10), [-5, 1, 7], "int32")
    same(on.minimum(x, 2**40), [-5, 1, 7], "int32")


@pytest.mark.parametrize(
    ("name", "dtype", "good", "bad", "message"),
    [
        ("pow", "int32", [3], [2**32], "y is 4294967296, and int32 holds"),
        ("pow", "int32", [3.0], [2.0**32], "y is 4294967296.0, and int32 holds"),
        ("clip", "int32", [0, 9], [2**31, 2**32], "min is 2147483648, and int32 holds"),
        ("clip", "int32", [0.0, 9.0], [np.nan, 9.0], "min is nan, and int32 holds"),
        ("scale", "uint8", [2, 1], [2, -1], "bias is -1, and uint8 holds 0 to 255"),
        ("increment", "int32", [1], [2**40], "value is 1099511627776.0, and int32 holds"),
        ("maximum", "int32", [1], [2**40], "y is 1099511627776, and int32 holds"),
        ("add", "int64", [1], [2**63], "y is 9223372036854775808, and int64 holds"),
    ],
)
def test_a_refusal_writes_nothing_and_spoils_no_plan(backend, name, dtype, good, bad, message):
    function, x, out = getattr(ops, name), *(backend.from_numpy(np.full(1, 2, dtype)) for _ in "xo")
    result = backend.to_numpy(function(x, *good, out=out)).copy()
    with pytest.raises(ValueError, match=f"{name}: {message}"):
        function(x, *bad, out=out)
    assert backend.to_numpy(out) == result
    assert backend.to_numpy(function(x, *good, out=out)) == result


@pytest.mark.parametrize(("classes", "label"), [(200, 156), (300, 20)])
def test_cross_entropy_with_uint8_labels(backend, classes, label):
    """ignore_index is -100, which wraps to 156. Position 276 wraps to 20."""
    logits, labels = map(backend.from_numpy, (np.zeros((1, classes)), np.uint8([[label]])))
    (_, loss), pullback = ops.vjp(ops.cross_entropy_with_softmax, logits, labels)
    np.testing.assert_allclose(backend.to_numpy(loss), [[np.log(classes)]])
    gradient = 1 / classes - (np.arange(classes) == label)
    np.testing.assert_allclose(backend.to_numpy(pullback(None, 1.0)[0])[0], gradient)


def test_a_constant_mask_may_be_wider_than_an_unsigned_dtype(backend, tmp_path):
    entry = """
        - op: even
          args: (Tensor x)
          output: Tensor(out)
          infer_meta: {func: UnchangedInferMeta}
          kernel: {func: even}
    """
    kernels = """
        @opgen.elementwise(dtypes="uint8")
        def even(x):
            return x & ~1 & 0xFFFF
    """
    x = backend.from_numpy(np.array([0, 7, 255], "uint8"))
    result = make_project(tmp_path, entry, kernels=kernels).even(x)
    assert backend.to_numpy(result).tolist() == [0, 6, 254]

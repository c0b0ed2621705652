"""libdevice's functions, run in the emulator, meet the error bounds that NVIDIA documents.

They lean on directed rounding, `.ftz`, carry chains, tables and calls, so a wrong instruction
anywhere shows as a wrong value here.
"""

import math
from ctypes import c_int64
from typing import NamedTuple

import numpy as np
import pytest
from llvmlite import ir
from numba.extending import intrinsic
from scipy import special

from opgen.runtime.emulator.ptx import EmulatedKernel


class Function(NamedTuple):
    """Bounds are in ulps. `slack` allows for the error of the reference in float64."""

    reference: object
    float32: int
    float64: int
    slack: int = 1
    arity: int = 1
    exempt: tuple = (0, 0)  # An open interval in which no bound is promised.


def exact(reference, arity=1):
    return Function(reference, 0, 0, slack=0, arity=arity)


def round_half_away(x):
    return np.copysign(np.trunc(np.abs(x)) + (np.abs(np.modf(x)[0]) >= 0.5), x)


@np.vectorize
def remainder(x, y):
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def odd(reference):
    """SciPy's odd functions lose the sign of a zero."""
    return lambda x: np.copysign(reference(x), x)


def unbounded(reference):
    """SciPy gives NaN, or the wrong sign, where the limit at an infinity is +inf."""
    return lambda x: np.where(np.isinf(x), np.inf, reference(x))


def lgamma(x):
    """SciPy overflows near 0, and loses digits near the roots, where a Taylor series does not."""
    k = np.arange(60, 1, -1)
    about_two = [*(special.zetac(k) * (-1) ** k / k), 1 - np.euler_gamma, 0]
    return np.select(
        [np.abs(x) < 1e-300, (x > 0.5) & (x < 1.5), (x >= 1.5) & (x < 3)],
        [
            -np.log(np.abs(x)),
            np.polyval(about_two, x - 1) - np.log(x),
            np.polyval(about_two, x - 2),
        ],
        special.gammaln(x),
    )


def tgamma(x):
    sign = np.where(x < 0, 1 - 2 * (np.floor(x) % 2), x)  # SciPy loses it below -2^31.
    return np.copysign(special.gamma(x), sign)


FUNCTIONS = {
    "exp": Function(np.exp, 2, 1),
    "exp2": Function(np.exp2, 2, 1),
    "expm1": Function(np.expm1, 1, 1),
    "log": Function(np.log, 1, 1),
    "log2": Function(np.log2, 1, 1),
    "log10": Function(np.log10, 2, 1),
    "log1p": Function(np.log1p, 1, 1),
    "pow": Function(np.power, 4, 2, arity=2),
    "fmod": exact(np.fmod, arity=2),
    "remainder": exact(remainder, arity=2),
    "sqrt": exact(np.sqrt),
    "rsqrt": Function(lambda x: 1 / np.sqrt(x), 2, 1),
    "cbrt": Function(np.cbrt, 1, 1, slack=3),
    "hypot": Function(np.hypot, 3, 2, arity=2),
    "sin": Function(np.sin, 2, 2),
    "cos": Function(np.cos, 2, 2),
    "tan": Function(np.tan, 4, 2),
    "asin": Function(np.arcsin, 2, 2),
    "acos": Function(np.arccos, 2, 2),
    "atan": Function(np.arctan, 2, 2),
    "atan2": Function(np.arctan2, 3, 2, arity=2),
    "sinh": Function(np.sinh, 3, 2),
    "cosh": Function(np.cosh, 2, 1),
    "tanh": Function(np.tanh, 2, 1),
    "asinh": Function(np.arcsinh, 3, 3),
    "acosh": Function(np.arccosh, 4, 3),
    "atanh": Function(np.arctanh, 3, 2),
    "erf": Function(special.erf, 2, 2, slack=2),
    "erfc": Function(np.vectorize(math.erfc), 4, 5, slack=2),
    "erfinv": Function(odd(special.erfinv), 2, 5, slack=3),
    "lgamma": Function(unbounded(lgamma), 6, 4, slack=3, exempt=(-23.0001, -2.2637)),
    "tgamma": Function(tgamma, 5, 10, slack=3),
    "round": exact(round_half_away),
    "rint": exact(np.rint),
    "floor": exact(np.floor),
    "ceil": exact(np.ceil),
    "trunc": exact(np.trunc),
    "cyl_bessel_i0": Function(unbounded(special.i0), 6, 6, slack=3),
    "cyl_bessel_i1": Function(odd(unbounded(special.i1)), 6, 6, slack=10),
}

each_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


def samples(dtype, arity):
    """Every combination of special values, then numbers near the origin and of every size."""
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 2.5, 3, info.max, np.inf]
    specials = np.array([*sizes, *np.negative(sizes), np.nan], dtype)
    exponents = rng.integers(info.minexp - info.nmant, info.maxexp, (arity, 1000))
    parts = [
        np.reshape(np.meshgrid(*[specials] * arity), (arity, -1)),
        *(rng.uniform(-limit, limit, (arity, 1000)) for limit in (1, 10, 120)),
        np.ldexp(rng.uniform(-1, 1, exponents.shape), exponents),
    ]
    return [row.astype(dtype) for row in np.concatenate(parts, axis=1)]


def ordinal(x):
    """Numbers the floats in order, so that neighbours differ by one."""
    magnitude = np.abs(x).view(f"i{x.itemsize}").astype(object)
    return np.where(np.signbit(x), -magnitude, magnitude)


@pytest.fixture
def run(cuda, compile_ptx, launch):
    """Maps a libdevice function over arrays."""

    def run(name, x, y=None):
        symbol = f"__nv_{name}{'f' if x.dtype == np.float32 else ''}"
        arity = 1 if y is None else 2

        @intrinsic
        def function(typing_context, a, b):
            def emit(context, builder, signature, arguments):
                arguments = arguments[:arity]
                type = ir.FunctionType(arguments[0].type, [value.type for value in arguments])
                return builder.call(ir.Function(builder.module, type, symbol), arguments)

            return a(a, b), emit

        def kernel(out, x, y, n):
            i = cuda.grid(1)
            if i < n:
                out[i] = function(x[i], y[i])

        out, y = np.zeros_like(x), x if y is None else y
        ptx = compile_ptx(kernel, f"{x.dtype}* {x.dtype}* {y.dtype}* int64")
        launch(EmulatedKernel(ptx), (x.size // 128 + 1,), (128,), out, x, y, c_int64(x.size))
        return out

    return run


@each_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_the_documented_bound(run, assert_same, name, dtype):
    function = FUNCTIONS[name]
    inputs, (low, high) = samples(dtype, function.arity), function.exempt
    inputs = [x[~((low < inputs[0]) & (inputs[0] < high))] for x in inputs]
    with np.errstate(all="ignore"):
        expected = function.reference(*(x.astype(np.float64) for x in inputs)).astype(dtype)
    actual = run(name, *inputs)

    is_special = ~np.isfinite(expected) | np.isnan(actual) | ((expected == 0) & (actual == 0))
    assert_same(actual[is_special], expected[is_special])
    errors = np.abs(ordinal(actual) - ordinal(expected))[~is_special]
    bound = function.float32 if dtype == "float32" else function.float64 + function.slack
    assert errors.max() <= bound, [x[~is_special][errors.argmax()] for x in inputs]


@each_dtype
def test_nextafter(run, assert_same, dtype):
    x, y = samples(dtype, 2)
    with np.errstate(all="ignore"):
        assert_same(run("nextafter", x, y), np.nextafter(x, y))


@each_dtype
def test_ldexp(run, assert_same, dtype):
    (x,), limit = samples(dtype, 1), 3 * np.finfo(dtype).maxexp
    exponents = np.random.default_rng(0).integers(-limit, limit, x.size, np.int32)
    with np.errstate(all="ignore"):
        assert_same(run("ldexp", x, exponents), np.ldexp(x, exponents))


@each_dtype
def test_frexp(cuda, compile_ptx, launch, assert_same, dtype):
    frexp = cuda.libdevice.frexpf if dtype == "float32" else cuda.libdevice.frexp

    def kernel(fractions, exponents, x):
        i = cuda.blockIdx.x
        fractions[i], exponents[i] = frexp(x[i])

    (x,) = samples(dtype, 1)
    fractions, exponents = np.zeros_like(x), np.zeros(x.size, np.int32)
    ptx = compile_ptx(kernel, f"{dtype}* int32* {dtype}*")
    launch(EmulatedKernel(ptx), (x.size,), (1,), fractions, exponents, x)
    assert_same(fractions, np.frexp(x)[0])
    np.testing.assert_array_equal(exponents[np.isfinite(x)], np.frexp(x[np.isfinite(x)])[1])

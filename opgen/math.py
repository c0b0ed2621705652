"""The functions that a formula may call: `from opgen import math as m`.

Names and meanings are NumPy's. docs/formulas.md lists the additions and the differences.
"""

import math as _math
from typing import Any as _Any

from opgen.language import draws as _draws
from opgen.language import operands as _operands
from opgen.language import symbols as _symbols
from opgen.language.symbols import Primitive as _Primitive

pi, e, inf, nan = _math.pi, _math.e, _math.inf, _math.nan

# A primitive that lists no integer kind converts integers to float64.
add = _Primitive("add", 2, "bifc")
subtract = _Primitive("subtract", 2, "ifc")
multiply = _Primitive("multiply", 2, "bifc")
divide = true_divide = _Primitive("divide", 2, "fc")
negative = _Primitive("negative", 1, "ifc")
halve = _Primitive("halve", 1, "ifc")
floor_divide = _Primitive("floor_divide", 2, "if")
trunc_divide = _Primitive("trunc_divide", 2, "if")
remainder = mod = _Primitive("remainder", 2, "ifc")
fmod = _Primitive("fmod", 2, "if")
power = pow = _Primitive("power", 2, "ifc")

abs = absolute = fabs = _Primitive("abs", 1, "bifc", "real")
sign = _Primitive("sign", 1, "ifc")
signbit = _Primitive("signbit", 1, "bif", "bool")
copysign = _Primitive("copysign", 2, "bif")
nextafter = _Primitive("nextafter", 2, "f")
heaviside = _Primitive("heaviside", 2, "if")
maximum = _Primitive("maximum", 2, "bif")
minimum = _Primitive("minimum", 2, "bif")
fmax = _Primitive("fmax", 2, "bif")
fmin = _Primitive("fmin", 2, "bif")
floor = _Primitive("floor", 1, "bif")
ceil = _Primitive("ceil", 1, "bif")
trunc = _Primitive("trunc", 1, "bif")
rint = round = _Primitive("rint", 1, "bifc")

equal = _Primitive("equal", 2, "bifc", "bool")
not_equal = _Primitive("not_equal", 2, "bifc", "bool")
less = _Primitive("less", 2, "bif", "bool")
less_equal = _Primitive("less_equal", 2, "bif", "bool")
greater = _Primitive("greater", 2, "bif", "bool")
greater_equal = _Primitive("greater_equal", 2, "bif", "bool")
isnan = _Primitive("isnan", 1, "bifc", "bool")
isinf = _Primitive("isinf", 1, "bifc", "bool")
isfinite = _Primitive("isfinite", 1, "bifc", "bool")

bitwise_and = _Primitive("bitwise_and", 2, "bi")
bitwise_or = _Primitive("bitwise_or", 2, "bi")
bitwise_xor = _Primitive("bitwise_xor", 2, "bi")
invert = bitwise_not = _Primitive("invert", 1, "bi")
left_shift = _Primitive("left_shift", 2, "i")
right_shift = _Primitive("right_shift", 2, "i")
logical_right_shift = _Primitive("logical_right_shift", 2, "i")

real = _Primitive("real", 1, "bifc", "real")
imag = _Primitive("imag", 1, "bifc", "real")
conj = conjugate = _Primitive("conj", 1, "bifc")
complex = _Primitive("complex", 2, "f", "complex")

where = _Primitive("where", 3, "bifc")
cast = _Primitive("cast", 2, "bifc")
stop_gradient = _Primitive("stop_gradient", 1, "bifc")

sqrt = _Primitive("sqrt", 1, "fc")
cbrt = _Primitive("cbrt", 1, "f")
hypot = _Primitive("hypot", 2, "f")
exp = _Primitive("exp", 1, "fc")
exp2 = _Primitive("exp2", 1, "f")
expm1 = _Primitive("expm1", 1, "fc")
log = _Primitive("log", 1, "fc")
log2 = _Primitive("log2", 1, "fc")
log10 = _Primitive("log10", 1, "fc")
log1p = _Primitive("log1p", 1, "fc")
sin = _Primitive("sin", 1, "fc")
cos = _Primitive("cos", 1, "fc")
tan = _Primitive("tan", 1, "fc")
arcsin = asin = _Primitive("arcsin", 1, "fc")
arccos = acos = _Primitive("arccos", 1, "fc")
arctan = atan = _Primitive("arctan", 1, "fc")
arctan2 = atan2 = _Primitive("arctan2", 2, "f")
sinh = _Primitive("sinh", 1, "fc")
cosh = _Primitive("cosh", 1, "fc")
tanh = _Primitive("tanh", 1, "fc")
arcsinh = asinh = _Primitive("arcsinh", 1, "fc")
arccosh = acosh = _Primitive("arccosh", 1, "fc")
arctanh = atanh = _Primitive("arctanh", 1, "fc")
sigmoid = _Primitive("sigmoid", 1, "fc")
erf = _Primitive("erf", 1, "f")
erfc = _Primitive("erfc", 1, "f")
ndtr = _Primitive("ndtr", 1, "f")
erfinv = _Primitive("erfinv", 1, "f")
lgamma = gammaln = _Primitive("lgamma", 1, "f")
digamma = _Primitive("digamma", 1, "f")
polygamma = _Primitive("polygamma", 2, "f")
gammaincc = _Primitive("gammaincc", 2, "f")
gamma_pdf = _Primitive("gamma_pdf", 2, "f")
i0 = _Primitive("i0", 1, "f")
i0e = _Primitive("i0e", 1, "f")
i1 = _Primitive("i1", 1, "f")
i1e = _Primitive("i1e", 1, "f")

# These work on a whole row, so they need `@opgen.reduction` or `@opgen.rowwise`.
sum = _Primitive("sum", 1, "bifc", "total")
prod = _Primitive("prod", 1, "bifc", "total")
max = amax = _Primitive("max", 1, "bif", "total")
min = amin = _Primitive("min", 1, "bif", "total")
take = _Primitive("take", 2, "bifc")

# `uniform` and `normal` record these, with the element's position, a stream and a dtype.
uniform_at = _draws.Draw("uniform_at", 4, "f", "draw")
normal_at = _draws.Draw("normal_at", 4, "f", "draw")


def uniform(seed: _Any) -> _Any:
    """Returns a random number in [0, 1). Each element, and each call in a formula, has its own."""
    return uniform_at(seed, *_draws.next_draw())


def normal(seed: _Any) -> _Any:
    """Returns a standard normal number. Each element, and each call in a formula, has its own."""
    return normal_at(seed, *_draws.next_draw())


def index() -> _Any:
    """Returns the element's position in its row, counted from 0."""
    return _symbols.POSITIONS.get()(_operands.INDEX)


def size() -> _Any:
    """Returns the length of the row."""
    return _symbols.POSITIONS.get()(_operands.SIZE)


def mean(x: _Any) -> _Any:
    return sum(x) / size()


def any(x: _Any) -> _Any:
    return max(cast(x, "bool"))


def all(x: _Any) -> _Any:
    return min(cast(x, "bool"))


def positive(x: _Any) -> _Any:
    return +x


def square(x: _Any) -> _Any:
    return x * x


def reciprocal(x: _Any) -> _Any:
    return divide(1, x)


def rsqrt(x: _Any) -> _Any:
    return divide(1, sqrt(x))


def angle(z: _Any) -> _Any:
    return arctan2(imag(z), real(z))


def clip(x: _Any, low: _Any, high: _Any) -> _Any:
    """Limits `x` to two bounds, either of which may be None. At a bound, `x` gets the gradient."""
    if low is not None:
        x = where((x < low) | isnan(low), low, x)
    if high is not None:
        x = where((x > high) | isnan(high), high, x)
    return x


def logaddexp(x: _Any, y: _Any) -> _Any:
    # x - y is NaN for equal infinities. Using the mean also gives the right gradient at any tie.
    tie = x / 2 + y / 2 + _math.log(2)
    return where(x == y, tie, maximum(x, y) + log1p(exp(-abs(x - y))))


def logical_not(x: _Any) -> _Any:
    return invert(cast(x, "bool"))


def logical_and(x: _Any, y: _Any) -> _Any:
    return cast(x, "bool") & cast(y, "bool")


def logical_or(x: _Any, y: _Any) -> _Any:
    return cast(x, "bool") | cast(y, "bool")


def logical_xor(x: _Any, y: _Any) -> _Any:
    return cast(x, "bool") ^ cast(y, "bool")

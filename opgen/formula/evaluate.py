"""Primitives and graphs evaluated by NumPy: for folding constants, and as a default reference."""

import importlib
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from opgen import math as m
from opgen.formula.graph import DTypeOf, Node, reachable
from opgen.runtime import dtypes, spec
from opgen.runtime.arguments import is_number
from opgen.runtime.symbols import (
    COMPARISONS,
    EXTREMES,
    UNCHANGING,
    FormulaError,
    Primitive,
    type_of,
)
from opgen.runtime.weak.ranges import Ranges
from opgen.runtime.weak.spans import ON_INTEGERS
from opgen.runtime.weak.steps import Step, record


def _is_whole(*args: Any) -> bool:
    return np.result_type(*args).kind in "biu"


def _scipy(name: str) -> Callable[..., Any]:
    return lambda *args: getattr(importlib.import_module("scipy.special"), name)(*args)


def _python(function: Callable[[float], float]) -> Callable[..., Any]:
    return np.vectorize(function, otypes=[np.float64])


def _trunc_divide(x: Any, y: Any) -> Any:
    return np.floor_divide(x - np.fmod(x, y), y) if _is_whole(x, y) else np.trunc(np.divide(x, y))


def _remainder(x: Any, y: Any) -> Any:
    if np.result_type(x, y).kind != "c":
        return np.remainder(x, y)
    ratio = np.divide(x, y)
    real, imag = (np.copysign(np.floor(abs(part) + 0.5), part) for part in (ratio.real, ratio.imag))
    return x - y * _complex(real, imag)


def _power(x: Any, y: Any) -> Any:
    if not _is_whole(x, y):
        return np.power(x, y)
    power = np.power(x, np.where(y < 0, y & 1, y).astype(np.result_type(x, y)))
    return power * ((y >= 0) | (abs(x) == 1))


def _complex(real: Any, imag: Any) -> Any:
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, 1j))
    result.real, result.imag = real, imag
    return result


def _copysign(x: Any, y: Any) -> Any:
    if not _is_whole(x, y):
        return np.copysign(x, y)
    whole = np.result_type(x, y)
    return (
        x | (y & False) if whole.kind == "b" else np.where((x < 0) != (y < 0), -x, x).astype(whole)
    )


def _logical_right_shift(x: Any, places: Any) -> Any:
    whole = np.result_type(x, places)
    unsigned = f"u{whole.itemsize}"
    x, places = (np.asarray(arg).astype(whole).astype(unsigned) for arg in (x, places))
    return (x >> places).astype(whole)


def _cast(x: Any, dtype: Any) -> Any:
    name, x = dtypes.name_of(dtype), np.asarray(x)
    rounded = (x if dtypes.kind(name) in "bc" else x.real).astype(dtypes.numpy_dtype(name))
    return rounded.astype(dtypes.computed_as(name))


def _sigmoid(x: Any) -> Any:
    is_low = np.real(x) < 0
    small = np.exp(np.where(is_low, x, -1.0 * x))
    return np.where(is_low, small, 1) / (1 + small)


def _lgamma(x: Any) -> Any:
    """SciPy's overflows on subnormal numbers, and gives -inf at -inf where C's gives +inf."""
    usual = _scipy("gammaln")(np.where(np.isinf(x), np.abs(x), x))
    return np.where(np.abs(x) < 1e-300, -np.log(np.abs(x)), usual)


def _digamma(x: Any) -> Any:
    """SciPy's loses digits just above a negative pole, which reflecting about the nearest keeps."""
    digamma, offset = _scipy("digamma"), x - np.rint(x)
    reflected = digamma(1 - x) - np.pi / np.tan(np.pi * offset)
    return np.where((x < 0) & (np.abs(offset) > 0), reflected, digamma(x))


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: x if _is_whole(x) else function(x)


def _counting(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy refuses these on bools, which a formula counts as 0 and 1."""
    return lambda *args: function(
        *(a * 1 if np.result_type(*args).kind == "b" else a for a in args)
    )


_FUNCTIONS: dict[Primitive, Callable[..., Any]] = {
    m.subtract: _counting(np.subtract),
    m.negative: _counting(np.negative),
    m.sign: _counting(np.sign),
    m.halve: lambda x: _trunc_divide(x, 2) if _is_whole(x) else x / 2,
    m.trunc_divide: _trunc_divide,
    m.remainder: _remainder,
    m.power: _power,
    m.copysign: _copysign,
    m.heaviside: lambda x, y: np.where(x == 0, y, x > 0) if _is_whole(x, y) else np.heaviside(x, y),
    m.rint: _rounding(np.rint),
    m.logical_right_shift: _logical_right_shift,
    m.complex: _complex,
    m.cast: _cast,
    m.stop_gradient: lambda x: x,
    m.sigmoid: _sigmoid,
    m.erf: _python(math.erf),
    m.erfc: _python(math.erfc),
    m.ndtr: _python(lambda x: math.erfc(-x / math.sqrt(2)) / 2),
    m.lgamma: _lgamma,
    m.digamma: _digamma,
    m.polygamma: lambda n, x: _scipy("polygamma")(np.asarray(n, np.int64), x),
    **{p: _scipy(p.name) for p in (m.erfinv, m.i0, m.i0e, m.i1, m.i1e)},
}


def apply_numpy(primitive: Primitive, args: tuple[Any, ...]) -> Any:
    """A primitive on numbers or arrays. Python numbers give a Python number, which stays weak."""
    if primitive.result == "total" or primitive is m.take:
        raise FormulaError(f"{primitive} needs a value that comes from the formula's tensors")
    if primitive.name in ON_INTEGERS and _are_python_integers(args):
        return ON_INTEGERS[primitive.name](*map(int, args))
    if primitive is m.cast and is_number(args[0]) and dtypes.name_of(args[1]) in dtypes.INTS:
        return _whole_part(args[0].real, dtypes.name_of(args[1]))
    if "i" not in primitive.kinds:
        args = tuple(1.0 * arg if _is_whole(*args) else arg for arg in args)
    with np.errstate(all="ignore"):
        result = (_FUNCTIONS.get(primitive) or getattr(np, primitive.name))(*args)
    is_constant = all(is_number(arg) for arg in args[: 1 if primitive is m.cast else None])
    return np.asarray(result).item() if is_constant else result


def _are_python_integers(args: tuple[Any, ...]) -> bool:
    """NumPy would wrap these at 64 bits. Bools alone have their own arithmetic."""
    return int in map(type, args) and {*map(type, args)} <= {int, bool} and len(args) < 3


def _whole_part(number: Any, dtype: str) -> int:
    """A constant that is cast to an integer dtype. It stays weak, so it keeps its value."""
    if isinstance(number, int) or math.isfinite(number):
        return int(number)
    return 0 if math.isnan(number) else dtypes.limits(dtype)[number > 0]


def evaluate(
    results: Iterable[Any],
    inputs: Mapping[str, Any],
    shape: tuple[int, ...] = (),
    axes: tuple[int, ...] = (),
    stored: Mapping[str, str] | None = None,
) -> list[Any]:
    """The values of `results`, computed in the dtypes of `inputs`, which are by key."""
    results = list(results)
    evaluation = Evaluation(inputs, shape, axes, stored)
    evaluation.run(results)
    return list(map(evaluation.value_of, results))


class Evaluation:
    """The value of each node of a graph. A subclass may change how one is computed.

    Inputs broadcast to `shape`, whose rows span `axes`. `stored` has the dtype that `x.dtype`
    names, for inputs that are given in a wider one.
    """

    def __init__(
        self,
        inputs: Mapping[str, Any],
        shape: tuple[int, ...] = (),
        axes: tuple[int, ...] = (),
        stored: Mapping[str, str] | None = None,
    ) -> None:
        row = tuple(size if axis in axes else 1 for axis, size in enumerate(shape))
        length = math.prod(row)
        self.inputs = {spec.INDEX: np.arange(length).reshape(row), spec.SIZE: length, **inputs}
        self.shape, self.axes, self.stored = shape, axes, stored or {}
        self.values: dict[Node, Any] = {}
        # The type that a kernel gives each node. Arrays do not show which integers are weak.
        self._steps: dict[Node, Step] = {}

    def run(self, results: Iterable[Any]) -> None:
        """Raises ValueError if a weak integer would wrap, as a call of the kernel does."""
        results = [result for result in results if isinstance(result, Node)]
        nodes = reachable(results)
        for node in nodes:
            self._steps[node] = self._step(node)
        numbers = {key: value for key, value in self.inputs.items() if is_number(value)}
        steps = (self._steps[result] for result in results)
        ranges = Ranges(record(m.cast, (step, step.dtype)) for step in steps)
        if misfit := ranges.misfit(numbers, self.inputs[spec.SIZE]):
            raise ValueError(str(misfit))
        for node in nodes:
            self.values[node] = self.compute(node, tuple(map(self.value_of, node.args)))

    def _step(self, node: Node) -> Step:
        if node.op is None:
            return Step(_type_of_input(node.key, self.inputs[node.key]), key=node.key)
        return record(node.op, tuple(map(self._typed, node.args)))

    def _typed(self, arg: Any) -> Any:
        if isinstance(arg, DTypeOf):
            return self.stored.get(arg.node.key) or self._steps[arg.node].dtype
        return self._steps[arg] if isinstance(arg, Node) else arg

    def value_of(self, arg: Any) -> Any:
        if isinstance(arg, DTypeOf):
            return self.stored.get(arg.node.key) or np.result_type(self.values[arg.node])
        return self.values[arg] if isinstance(arg, Node) else arg

    def compute(self, node: Node, args: tuple[Any, ...]) -> Any:
        if node.op is None:
            return self.inputs[node.key]
        if node.is_total:
            return _total(node.op.name, np.broadcast_to(args[0], self.shape), self.axes)
        if node.op is m.take:
            return _take(np.broadcast_to(args[0], self.shape), args[1], self.axes)
        step = self._steps[node]
        pairs = zip(args, step.args, step.converted, strict=True)
        value = apply_numpy(node.op, tuple(_converted(step, *pair) for pair in pairs))
        is_constant = all(map(is_number, args[: 1 if node.op is m.cast else None]))
        return np.asarray(value).item() if is_constant else value


def _type_of_input(key: str, value: Any) -> str:
    if key == spec.INDEX:
        return "int"
    if is_number(value):
        is_huge = isinstance(value, int) and not dtypes.holds("int64", value)
        return dtypes.HUGE if is_huge else dtypes.type_of_number(value)
    dtype = np.asarray(value).dtype
    # A reference may be computed in long double.
    widest = "complex128" if dtype.kind == "c" else "float64"
    return dtypes.computed_as(dtype.name) if dtype.name in dtypes.NAMES else widest


def _converted(step: Step, value: Any, arg: Any, type: str | None) -> Any:
    """An argument of a step, with a weak number converted to an integer dtype as a kernel does it.

    `Evaluation.run` has checked that a number which does not fit never reaches a result.
    """
    assert step.op is not None
    if type is None or type_of(arg) not in dtypes.WEAK or step.op.name in COMPARISONS + UNCHANGING:
        return value
    type = step.type if step.op is m.cast else type
    if dtypes.kind(type) != "i":
        return value
    dtype = dtypes.WEAK.get(type, type)
    if step.op.name in EXTREMES:
        low, high = dtypes.limits(dtype)
        value = min(max(value, low), high) if is_number(value) else np.clip(value, low, high)
    if isinstance(value, int):
        value = np.uint64(value % (1 << 64))
    return np.asarray(value) if step.op is m.cast else np.asarray(value).astype(dtype)


def _total(combine: str, terms: Any, axes: tuple[int, ...]) -> Any:
    from opgen.runtime.jit.variant import identity_of

    is_counted = combine in ("sum", "prod") and _is_whole(terms)
    terms = terms.astype(np.int64) if is_counted else terms
    start = identity_of(combine, terms.dtype.name)
    with np.errstate(all="ignore"):
        return getattr(np, combine)(terms, axes, keepdims=True, initial=start)


def _take(x: Any, position: Any, axes: tuple[int, ...]) -> Any:
    position = np.array(position, np.int64, ndmin=x.ndim)
    lengths = [x.shape[axis] for axis in axes]
    size = math.prod(lengths)
    position = np.where(position < 0, position + size, position)
    inside = (position >= 0) & (position < size)
    outside = 0 if _is_whole(x) else np.nan
    index = list(np.indices(x.shape, sparse=True))
    if not size:
        return np.full(position.shape, outside, x.dtype)
    for axis, along in zip(axes, np.unravel_index(position * inside, lengths), strict=True):
        index[axis] = along
    return np.where(inside, x[tuple(index)], outside)

"""The dtypes, by name, and how they promote."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from opgen.undisturbed import import_whole

NAMES = (
    "bool",
    *("uint8", "int8", "int16", "int32", "int64"),
    *("uint16", "uint32", "uint64"),
    *("float8_e4m3fn", "float8_e5m2"),
    *("float16", "bfloat16", "float32", "float64"),
    *("complex64", "complex128"),
)
NUMBERS = (bool, int, float, complex)
HALVES = ("float16", "bfloat16")
# These floats are computed in float32. This maps each to its size in bytes.
NARROW = {"float8_e4m3fn": 1, "float8_e5m2": 1, "float16": 2, "bfloat16": 2}
# NumPy lacks these dtypes, and ml_dtypes adds them.
EXTENSIONS = ("float8_e4m3fn", "float8_e5m2", "bfloat16")
# A Python number is weak: it has a kind, and takes its width from the tensors that it meets.
# This maps each weak type to the dtype that it has if it meets no tensor.
WEAK = {"int": "int64", "float": "float64", "complex": "complex128"}
# An argument beyond int64 is LARGE if uint64 holds it, and a kernel then gets it exactly.
# Otherwise it is HUGE, and a kernel gets the nearest int64 in its place.
BEYOND_INT64 = LARGE, HUGE = "int_in_uint64", "int_beyond_int64"
WEAK |= {LARGE: "uint64", HUGE: "int64"}
REAL_PART = {"complex64": "float32", "complex128": "float64", "complex": "float"}
COMPLEX_OF = {real: name for name, real in REAL_PART.items()}


@cache
def name_of(dtype: Any) -> str:
    """Returns the name of a dtype, which is given as a name or a NumPy, PyTorch or Paddle dtype."""
    if isinstance(dtype, np.dtype | type):
        name = np.dtype(dtype).name
    elif getattr(dtype, "name", None) == "UINT16":
        # Paddle prints this dtype as bfloat16.
        name = "uint16"
    else:
        name = str(dtype).rpartition(".")[2].lower()
    if name not in NAMES:
        raise TypeError(f"dtype {name} is not one of {', '.join(NAMES)}")
    return name


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name not in EXTENSIONS:
        return np.dtype(name)
    # ml_dtypes is imported late, since it takes several times as long to import as NumPy.
    return np.dtype(getattr(import_whole("ml_dtypes"), name))


def itemsize(name: str) -> int:
    return NARROW.get(name) or numpy_dtype(name).itemsize


def bits_as(name: str) -> str:
    """Returns the integer dtype that carries a dtype's bits to a library that lacks the dtype."""
    return f"int{8 * itemsize(name)}"


def kind(name: str) -> str:
    """Returns "b", "i", "f" or "c" for bool, integer (even unsigned), float or complex types."""
    return "f" if name == "bfloat16" else name.removeprefix("u")[0]


@cache
def limits(name: str) -> tuple[int, int]:
    """Returns the least and the greatest value of an integer type, or of bool."""
    if name == "bool":
        return 0, 1
    ends = np.iinfo(WEAK.get(name, name))
    return int(ends.min), int(ends.max)


def holds(name: str, number: int) -> bool:
    low, high = limits(name)
    return low <= number <= high


def nearest(name: str, number: int) -> int:
    """Returns the value of an integer type that is closest to `number`."""
    low, high = limits(name)
    return min(max(number, low), high)


def computed_as(name: str) -> str:
    return "float32" if name in NARROW else name


def summed_as(name: str) -> str:
    """Returns the dtype of a sum or a product. Those of bools and integers have 64 bits."""
    return "uint64" if name in UINTS else "int64" if kind(name) in "bi" else name


def is_number(value: Any) -> bool:
    """Returns whether `value` is a Python number. `np.float64` subclasses float, but is not one."""
    return isinstance(value, NUMBERS) and not isinstance(value, np.generic)


def type_of_number(number: complex) -> str:
    """Returns a Python number's weak type, or "bool", which is too narrow to need a weak type."""
    return next(base.__name__ for base in NUMBERS if isinstance(number, base))


def type_of_integer(number: int) -> str:
    """Returns the weak type of an integer argument, which depends on the bits that it needs."""
    return "int" if holds("int64", number) else LARGE if holds("uint64", number) else HUGE


def _rank(name: str) -> int:
    return "bifc".index(kind(name))


@cache
def promote(*names: str) -> str:
    """Promotes as NumPy 2 does, ranking bfloat16 with float16. Weak types alone stay weak.

    A float8 that meets another dtype of numbers counts as whichever 16-bit float is present.
    """
    widest = max(names, key=_rank)
    strong = {name for name in names if name not in WEAK}
    if not strong:
        return widest
    result = np.result_type(*("float16" if name in NARROW else name for name in strong)).name
    if len(numbers := strong - {"bool"}) == 1:
        result = numbers.pop()
    elif result == "float16" and "bfloat16" in strong:
        result = "float32" if "float16" in strong else "bfloat16"
    # uint64 and a signed integer give a float, which is wider than either kind.
    if _rank(widest) <= _rank(result):
        return result
    return COMPLEX_OF[computed_as(result)] if kind(result) == "f" else WEAK[widest]


class DTypes(frozenset[str]):
    """A set of dtype names. `in` also takes a NumPy dtype, and `|` one name or one dtype."""

    def __new__(cls, dtypes: Any = ()) -> "DTypes":
        is_one = isinstance(dtypes, str | type) or not isinstance(dtypes, Iterable)
        return super().__new__(cls, map(name_of, [dtypes] if is_one else dtypes))

    def __contains__(self, dtype: object) -> bool:
        # A NumPy dtype equals its name, but hashes differently.
        return super().__contains__(dtype.name if isinstance(dtype, np.dtype) else dtype)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __or__(self, other: Any) -> "DTypes":
        return DTypes({*self, *DTypes(other)})

    def __ror__(self, other: Any) -> "DTypes":  # type: ignore[override]
        return self | other

    def __sub__(self, other: Any) -> "DTypes":
        return DTypes({*self} - {*DTypes(other)})

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name in NAMES if name in self)

    def __str__(self) -> str:
        return ", ".join(self.names)


EVERY = DTypes(NAMES)
UINTS, FLOAT8 = DTypes(("uint16", "uint32", "uint64")), DTypes(("float8_e4m3fn", "float8_e5m2"))
# An op takes UINTS and FLOAT8 only if it asks for them, so the other sets leave them out.
ALL = EVERY - UINTS - FLOAT8
INTS, FLOATS, COMPLEX = (DTypes(name for name in ALL if kind(name) == k) for k in "ifc")

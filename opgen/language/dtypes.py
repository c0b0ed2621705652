"""The twelve dtypes, by name, and how they promote."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from opgen.undisturbed import import_whole

NAMES = (
    "bool",
    *("uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("complex64", "complex128"),
)
NUMBERS = (bool, int, float, complex)
HALVES = ("float16", "bfloat16")
# A Python number is weak: it has a kind, and takes its width from the tensors that it meets.
# This maps each weak type to the dtype that it has if it meets no tensor.
WEAK = {"int": "int64", "float": "float64", "complex": "complex128"}
# This is the weak type of an argument beyond int64. A kernel gets the nearest int64 in its place.
HUGE = "int_beyond_int64"
WEAK[HUGE] = "int64"
REAL_PART = {"complex64": "float32", "complex128": "float64", "complex": "float"}
COMPLEX_OF = {real: name for name, real in REAL_PART.items()}


@cache
def name_of(dtype: Any) -> str:
    """Returns the name of a dtype, which is given as a name or a NumPy, PyTorch or Paddle dtype."""
    if isinstance(dtype, np.dtype | type):
        name = np.dtype(dtype).name
    else:
        name = str(dtype).rpartition(".")[2].lower()
    if name not in NAMES:
        raise TypeError(f"dtype {name} is not one of {', '.join(NAMES)}")
    return name


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    # ml_dtypes is imported late, since it takes several times as long to import as NumPy.
    return np.dtype(import_whole("ml_dtypes").bfloat16)


def itemsize(name: str) -> int:
    return 2 if name in HALVES else numpy_dtype(name).itemsize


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
    return "float32" if name in HALVES else name


def is_number(value: Any) -> bool:
    """Returns whether `value` is a Python number. `np.float64` subclasses float, but is not one."""
    return isinstance(value, NUMBERS) and not isinstance(value, np.generic)


def type_of_number(number: complex) -> str:
    """Returns a Python number's weak type, or "bool", which is too narrow to need a weak type."""
    return next(base.__name__ for base in NUMBERS if isinstance(number, base))


@cache
def promote(*names: str) -> str:
    """Promotes as NumPy 2 does, ranking bfloat16 with float16. Weak types alone stay weak."""
    widest = max(names, key=lambda name: "bifc".index(kind(name)))
    strong = {name for name in names if name not in WEAK}
    if not strong:
        return widest
    result = np.result_type(*(name.replace("bfloat", "float") for name in strong)).name
    if result == "float16" and "bfloat16" in strong:
        result = "float32" if "float16" in strong else "bfloat16"
    if kind(widest) == kind(result):
        return result
    return COMPLEX_OF[computed_as(result)] if kind(result) == "f" else WEAK[widest]


class DTypes(frozenset[str]):
    """A set of dtype names. `|` also takes one name or one dtype, on either side."""

    def __new__(cls, dtypes: Any = ()) -> "DTypes":
        is_one = isinstance(dtypes, str | type) or not isinstance(dtypes, Iterable)
        return super().__new__(cls, map(name_of, [dtypes] if is_one else dtypes))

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
ALL = DTypes(NAMES)
INTS, FLOATS, COMPLEX = (DTypes(name for name in NAMES if kind(name) == k) for k in "ifc")

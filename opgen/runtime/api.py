"""The names that a generated package imports. Those that users have generated rely on each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

from opgen.runtime import dtypes
from opgen.runtime.autodiff import Pullback, vjp
from opgen.runtime.cpu.threads import get_num_threads, set_num_threads
from opgen.runtime.inference import infer_from_formula, retyped
from opgen.runtime.meta import Meta
from opgen.runtime.op import Op
from opgen.runtime.package import Package
from opgen.runtime.spec import (
    Arg,
    Axes,
    Case,
    Composite,
    Constant,
    DTypeOf,
    Formula,
    Forward,
    Group,
    Invoke,
    Output,
    Pass,
    Source,
)


class HasShape(Protocol):
    @property
    def shape(self) -> Any: ...

    @property
    def dtype(self) -> Any: ...


# An array of any library that a back end takes, or a Python number.
Tensor: TypeAlias = HasShape | complex
# A result is of the caller's own kind of array, which no one type can say.
Array: TypeAlias = Any
DType: TypeAlias = Any

ALL, FLOATS, INTS, COMPLEX = (
    s.names for s in (dtypes.ALL, dtypes.FLOATS, dtypes.INTS, dtypes.COMPLEX)
)


__all__ = [
    "ALL",
    "COMPLEX",
    "FLOATS",
    "INTS",
    "Any",
    "Arg",
    "Array",
    "Axes",
    "Callable",
    "Case",
    "Composite",
    "Constant",
    "DType",
    "DTypeOf",
    "Formula",
    "Forward",
    "Group",
    "Invoke",
    "Iterable",
    "Meta",
    "Op",
    "Output",
    "Package",
    "Pass",
    "Pullback",
    "Sequence",
    "Source",
    "Tensor",
    "get_num_threads",
    "infer_from_formula",
    "retyped",
    "set_num_threads",
    "vjp",
]

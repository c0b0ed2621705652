"""The names that a generated package imports. Those that users have generated rely on each."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, TypeAlias

from opgen.runtime import dtypes
from opgen.runtime.autodiff import Pullback, vjp
from opgen.runtime.cpu.threads import get_num_threads, set_num_threads
from opgen.runtime.geometry import row_axes
from opgen.runtime.meta import Meta, broadcast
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


def infer_unlisted(op: Op, args: Sequence[Any], types: Sequence[str]) -> tuple[Meta, ...]:
    """The outputs of a formula that has no entry, and so no infer-meta function.

    Each of `types` is a dtype, "same" for the one that the first tensors promote to, or "real" for
    that one's real part. An output that is the same along a row keeps the row's axes, at size 1.
    """
    assert isinstance(op.kernel, Formula)
    kernel = op.kernel
    named_args = {arg.name: value for arg, value in zip(op.args, args, strict=True)}
    metas = {name: meta for name, meta in named_args.items() if isinstance(meta, Meta)}
    apart = {*kernel.per_row, *kernel.per_column, *kernel.scalars}
    shape = broadcast(*(meta.shape for name, meta in metas.items() if name not in apart))
    axes = row_axes(op, kernel, named_args, len(shape))
    rows = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    same = dtypes.promote(
        *(metas[name].dtype_name for name in kernel.groups[0].tensors if name in metas)
    )
    named = {"same": same, "real": dtypes.REAL_PART.get(same, same)}
    return tuple(
        Meta(rows if f"->{output.name}" in kernel.per_row else shape, named.get(type, type))
        for output, type in zip(op.outputs, types, strict=True)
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
    "infer_unlisted",
    "set_num_threads",
    "vjp",
]

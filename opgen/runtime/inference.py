"""Infer-meta that follows from an op's declaration, where no named rule gives it."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.runtime import dtypes
from opgen.runtime.geometry import row_axes
from opgen.runtime.meta import Meta, broadcast
from opgen.runtime.op import Op
from opgen.runtime.spec import Formula, Output, output_key
from opgen.runtime.symbols import type_of_total


def infer_from_formula(
    op: Op, args: Sequence[Any], types: Sequence[str | None], keepdim: bool
) -> tuple[Meta | None, ...]:
    """The outputs of a formula: the tensors broadcast, less the row's axes for a row's result.

    Each of `types` is what `_related` takes, or None for an output that never has a value.
    """
    kernel = op.kernel
    assert isinstance(kernel, Formula)
    named = {arg.name: value for arg, value in zip(op.args, args, strict=True)}
    metas = {name: meta for name, meta in named.items() if isinstance(meta, Meta)}
    case = kernel.cases[tuple(name in metas or named[name] for name in kernel.selectors)]
    if isinstance(case, str):
        raise ValueError(case)
    apart = {*kernel.per_row, *kernel.per_column, *kernel.scalars}
    shape = broadcast(*(meta.shape for name, meta in metas.items() if name not in apart))
    axes = row_axes(op, kernel, named, len(shape))
    rows = [1 if k in axes else size for k, size in enumerate(shape) if keepdim or k not in axes]

    def infer(output: Output, relation: str | None) -> Meta | None:
        key, target = output_key(output.name), metas.get(output.overwrites or "")
        if relation is None or key not in case.operands:
            return None
        dtype = _related(_promoted(kernel, metas, output.overwrites), relation)
        if key in kernel.scalars:
            return Meta(target.shape if target else (), dtype)
        return Meta(rows if key in kernel.per_row else shape, dtype)

    return tuple(map(infer, op.outputs, types))


def retyped(meta: Meta, result: str) -> Meta:
    """A rule's output, with the dtype that a declaration's `result=` asks for."""
    return meta.with_dtype(_related(meta.dtype_name, result))


def _promoted(kernel: Formula, metas: Mapping[str, Meta], tensor: str | None) -> str:
    """The dtype that the group of `tensor` promotes to, or else the first group."""
    group = next((group for group in kernel.groups if tensor in group.tensors), kernel.groups[0])
    present = [name for name in group.tensors if name in metas] or list(metas)
    return dtypes.promote(*(metas[name].dtype_name for name in present))


def _related(dtype: str, relation: str) -> str:
    """`relation` is a dtype, or says how to get one from `dtype`."""
    return {
        "same": dtype,
        "real": dtypes.REAL_PART.get(dtype, dtype),
        "complex": dtypes.promote(dtype, "complex"),
        "total": type_of_total("sum", dtype),
    }.get(relation, relation)

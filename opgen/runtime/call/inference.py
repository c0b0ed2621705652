"""Infer-meta that follows from an op's declaration, where no named rule gives it."""

from collections.abc import Mapping, Sequence
from typing import Any

from opgen.language import dtypes
from opgen.language.meta import Meta, broadcast
from opgen.language.operands import ELEMENT, PER_ROW, SCALAR
from opgen.language.symbols import type_of_total
from opgen.runtime.call.geometry import row_axes
from opgen.runtime.call.package import BaseOp
from opgen.runtime.spec import Formula, Output


def infer_from_formula(
    op: BaseOp, args: Sequence[Any], types: Sequence[str | None], keepdim: bool
) -> tuple[Meta | None, ...]:
    """Returns a formula's outputs. Each has the broadcast shape, reduced if it is one per row.

    `types` has a relation for each output, as `_related` takes, or None if it never has a value.
    """
    kernel = op.kernel
    assert isinstance(kernel, Formula)
    named = {arg.name: value for arg, value in zip(op.args, args, strict=True)}
    metas = {name: meta for name, meta in named.items() if isinstance(meta, Meta)}
    case = kernel.case_for(named)
    whole = (meta for name, meta in metas.items() if kernel.operand("input", name).map == ELEMENT)
    shape = broadcast(*(meta.shape for meta in whole))
    axes = row_axes(op, kernel, named, len(shape))
    rows = [1 if k in axes else size for k, size in enumerate(shape) if keepdim or k not in axes]

    def infer(output: Output, relation: str | None) -> Meta | None:
        operand, target = case.outputs.get(output.name), metas.get(output.overwrites or "")
        if relation is None or operand is None:
            return None
        if output.like:
            return metas.get(output.like)
        dtype = _related(_promoted(kernel, metas, output.overwrites), relation)
        if operand.map == SCALAR:
            return Meta(target.shape if target else (), dtype)
        return Meta(rows if operand.map == PER_ROW else shape, dtype)

    return tuple(map(infer, op.outputs, types))


def retyped(meta: Meta, result: str) -> Meta:
    """Returns a rule's output with the dtype that a declaration's `result=` asks for."""
    return meta.with_dtype(_related(meta.dtype_name, result))


def _promoted(kernel: Formula, metas: Mapping[str, Meta], tensor: str | None) -> str:
    """Returns the dtype that the group of `tensor` promotes to. The default group is the first."""
    group = next((group for group in kernel.groups if tensor in group.tensors), kernel.groups[0])
    present = [name for name in group.tensors if name in metas] or list(metas)
    return dtypes.promote(*(metas[name].dtype_name for name in present))


def _related(dtype: str, relation: str) -> str:
    """Returns the dtype that a relation such as "real" makes of `dtype`. A dtype gives itself."""
    return {
        "same": dtype,
        "real": dtypes.REAL_PART.get(dtype, dtype),
        "complex": dtypes.promote(dtype, "complex"),
        "total": type_of_total("sum", dtype),
    }.get(relation, relation)

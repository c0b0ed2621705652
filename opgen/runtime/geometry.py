"""The space that a formula loops over, and how each tensor lies in it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opgen.runtime.meta import (
    UNKNOWN,
    Meta,
    Shape,
    broadcast,
    count,
    may_be_equal,
    normalize_axes,
    pad,
)
from opgen.runtime.spec import Case, Formula, output_key, pick

if TYPE_CHECKING:
    from opgen.runtime.op import Op


@dataclass(frozen=True)
class Space:
    shape: Shape
    # The axes that a row spans. An elementwise formula has one row, of all its elements.
    row_axes: tuple[int, ...]
    # By key, each tensor's shape with one size per axis of the space: the space's own, or 1.
    shapes: dict[str, Shape]

    @property
    def rows(self) -> Shape:
        return _keep(self.shape, self.row_axes, inside=False)

    @property
    def row(self) -> Shape:
        return _keep(self.shape, self.row_axes, inside=True)


def _keep(shape: Shape, axes: tuple[int, ...], inside: bool) -> Shape:
    return tuple(size if (axis in axes) == inside else 1 for axis, size in enumerate(shape))


def align(
    op: "Op", kernel: Formula, case: Case, args: dict[str, Any], outputs: dict[str, Any]
) -> Space:
    metas = {name: value for name, value in args.items() if isinstance(value, Meta)}
    for name, meta in outputs.items():
        if meta is None:
            continue
        if output_key(name) not in case.operands:
            raise TypeError(f"infer-meta gives {name} a shape, but the formula gives it no value")
        metas[output_key(name)] = meta
    special = {*kernel.per_row, *kernel.per_column, *kernel.scalars}
    shape = broadcast(*(meta.shape for key, meta in metas.items() if key not in special))
    space = Space(shape, row_axes(op, kernel, args, len(shape)), {})
    for key, meta in metas.items():
        if key in kernel.scalars:
            space.shapes[key] = _align_scalar(key, meta, space)
        elif key in special:
            space.shapes[key] = _align_part(key, meta, space, per_row=key in kernel.per_row)
        else:
            space.shapes[key] = pad(meta.shape, len(shape))
            if _must_fill_space(op, key, meta) and not may_be_equal(space.shapes[key], shape):
                raise ValueError(
                    f"{_name(key)} has shape {meta.shape}, and the tensors broadcast to {shape}"
                )
    return space


def row_axes(op: "Op", kernel: Formula, args: dict[str, Any], rank: int) -> tuple[int, ...]:
    if kernel.axes is None:
        return normalize_axes(None, rank)
    params, source = pick(kernel.axes.params, args), kernel.axes.function
    return normalize_axes(op.package.find(source).axes(*params) if source else params[0], rank)


def _name(key: str) -> str:
    return key.removeprefix(output_key(""))


def _must_fill_space(op: "Op", key: str, meta: Meta) -> bool:
    """A forward op's outputs do, and so do their gradients. A gradient's outputs are summed."""
    if op.forward is None:
        return key != _name(key)
    is_first_order = op.package.ops[op.forward.op].forward is None
    is_incoming = key.removesuffix("_grad") in op.forward.outputs
    return is_first_order and is_incoming and meta.ndim > 0


def _align_scalar(key: str, meta: Meta, space: Space) -> Shape:
    if meta.size not in (1, UNKNOWN):
        raise ValueError(f"{_name(key)} must hold one element, and has shape {meta.shape}")
    return pad((), len(space.shape))


def _align_part(key: str, meta: Meta, space: Space, per_row: bool) -> Shape:
    """A tensor with one element per row or per column: as in the space, squeezed, or flat."""
    full = space.rows if per_row else space.row
    squeezed = tuple(size for axis, size in enumerate(full) if (axis in space.row_axes) != per_row)
    forms = (squeezed, full, (count(full),))
    if any(may_be_equal(meta.shape, form) for form in forms):
        return full
    if meta.shape == () and key == _name(key):
        return pad((), len(full))
    allowed = " or ".join(map(str, dict.fromkeys(forms)))
    raise ValueError(f"{_name(key)} must have shape {allowed}, not {meta.shape}")

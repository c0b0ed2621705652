"""Builds a launch, with its variant and its parameters, from a graph, a layout and a grid."""

from collections.abc import Iterator, Mapping
from typing import Any

from opgen.language.operands import SIZE, Operand
from opgen.runtime.cuda import frame
from opgen.runtime.cuda.emit.compiler import CudaKernel
from opgen.runtime.cuda.engine.launch import CudaLaunch, encoder_of
from opgen.runtime.cuda.frame import KEPT, WALKED, CudaVariant
from opgen.runtime.cuda.graph import Stores, reads_of
from opgen.runtime.cuda.plan.grids import Grid
from opgen.runtime.cuda.plan.layout import Layout

# The limit is below 2**31 because a thread may count some way past the end before it stops.
_MOST_IN_32_BITS = 2**31 - 2**19


def launch_of(
    name: str,
    stores: Stores,
    layout: Layout,
    grid: Grid,
    row_length: int,
    parts: Mapping[Operand, int],
) -> CudaLaunch:
    """Returns a launch. `parts` has the bytes between the copies of each partial total."""
    written = [store.operand for store in stores]
    operands = list(dict.fromkeys((*reads_of(stores), *written, *filter(None, [layout.lead]))))
    reaches = (sum(abs(a.strides[operand]) * a.size for a in layout.axes) for operand in operands)
    variant = CudaVariant(
        tuple(layout.use(operand, operand in parts) for operand in operands),
        grid.team,
        layout.lanes,
        layout.inner,
        kept_rank=len(layout.spaces[KEPT]),
        walked_rank=len(layout.spaces[WALKED]),
        lead=layout.lead,
        repeats=grid.repeats,
        is_large=max(layout.count(KEPT), layout.count(WALKED), *reaches) >= _MOST_IN_32_BITS,
    )
    names, words = frame.parameters(variant), dict(_sizes(layout, grid))
    addresses, numbers = [], []
    for operand in operands:
        placement = layout.placements[operand]
        fields = {"step": placement.step, "extent": row_length, "part": parts.get(operand, 0)}
        fields |= {"address": 0, "low": row_length if operand == SIZE else 0, "high": 0}
        words |= {(operand, field): word for field, word in fields.items()}
        for space, axes in layout.spaces.items():
            words |= {(operand, space, k): axis.strides[operand] for k, axis in enumerate(axes)}
        if operand.role in ("index", "size", "position"):
            continue
        if placement.role == "number":
            encode = encoder_of(placement.dtype, is_weak=placement.type == "float")
            numbers.append((names.index((operand, "low")), placement.slot, encode))
        else:
            addresses.append((names.index((operand, "address")), placement.slot))
    return CudaLaunch(
        CudaKernel(name, stores, variant),
        (grid.row_blocks * grid.chunks, 1),
        tuple(words[name] for name in names),
        tuple(addresses),
        tuple(numbers),
        frozenset(layout.placements[operand].slot for operand in written),
        {space: layout.count(space) for space in layout.spaces},
    )


def _sizes(layout: Layout, grid: Grid) -> Iterator[tuple[Any, int]]:
    yield from (("span", grid.span), ("row_blocks", grid.row_blocks))
    divisors: dict[Any, int] = {"chunks": grid.chunks}
    for space, axes in layout.spaces.items():
        yield space, layout.count(space)
        divisors |= {("size", space, place): axis.size for place, axis in enumerate(axes)}
    for name, divisor in divisors.items():
        yield from ((name, divisor), (("magic", name), frame.magic(divisor)))

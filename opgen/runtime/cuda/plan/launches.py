"""From a graph, a layout and a grid to a launch: the kernel's variant, and its parameters."""

from collections.abc import Iterator, Mapping
from typing import Any

from opgen.runtime import spec
from opgen.runtime.cuda import frame
from opgen.runtime.cuda.frame import KEPT, WALKED, Variant
from opgen.runtime.cuda.graph import Stores, reads_of
from opgen.runtime.cuda.launch import Launch, encoder_of
from opgen.runtime.cuda.plan.grids import Grid
from opgen.runtime.cuda.plan.layout import Layout
from opgen.runtime.cuda.toolchain import Kernel

# A thread may count some way past the end before it stops.
_MOST_IN_32_BITS = 2**31 - 2**19


def launch_of(
    name: str, stores: Stores, layout: Layout, grid: Grid, row_length: int, parts: Mapping[str, int]
) -> Launch:
    """`parts` has the bytes between the copies of each operand that holds partial totals."""
    written = [store.key for store in stores]
    keys = list(dict.fromkeys((*reads_of(stores), *written, *filter(None, [layout.lead]))))
    reaches = (sum(abs(axis.strides[key]) * axis.size for axis in layout.axes) for key in keys)
    variant = Variant(
        tuple(layout.use(key, key in parts) for key in keys),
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
    for key in keys:
        operand = layout.operands[key]
        fields = {"step": operand.step, "extent": row_length, "part": parts.get(key, 0)}
        fields |= {"address": 0, "low": row_length if key == spec.SIZE else 0, "high": 0}
        words |= {(key, field): word for field, word in fields.items()}
        for space, axes in layout.spaces.items():
            words |= {(key, space, k): axis.strides[key] for k, axis in enumerate(axes)}
        if key in (spec.INDEX, spec.SIZE):
            continue
        if operand.role == "number":
            encode = encoder_of(operand.dtype, is_weak=operand.type == "float")
            numbers.append((names.index((key, "low")), operand.slot, encode))
        else:
            addresses.append((names.index((key, "address")), operand.slot))
    return Launch(
        Kernel(name, stores, variant),
        (grid.row_blocks * grid.chunks, 1),
        tuple(words[name] for name in names),
        tuple(addresses),
        tuple(numbers),
        frozenset(layout.operands[key].slot for key in written),
    )


def _sizes(layout: Layout, grid: Grid) -> Iterator[tuple[Any, int]]:
    yield from (("span", grid.span), ("row_blocks", grid.row_blocks))
    divisors: dict[Any, int] = {"chunks": grid.chunks}
    for space, axes in layout.spaces.items():
        yield space, layout.count(space)
        divisors |= {("size", space, place): axis.size for place, axis in enumerate(axes)}
    for name, divisor in divisors.items():
        yield from ((name, divisor), (("magic", name), frame.magic(divisor)))

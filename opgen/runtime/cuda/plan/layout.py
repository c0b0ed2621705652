"""Describes how a launch's operands lie along its axes, which decides how wide a pack can be."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opgen.language import dtypes
from opgen.language.operands import POSITION, Operand
from opgen.runtime.cuda.frame import KEPT, PACK_BYTES, WALKED, Use
from opgen.runtime.lower.access import Access, Mode
from opgen.runtime.schedule.job import Axis, Placement

# A row needs at least this many packs to be worth the code that finds its first aligned one.
LONG_ENOUGH = 16


@dataclass(frozen=True)
class Layout:
    # The outputs come first.
    placements: Mapping[Operand, Placement]
    # The outermost axis comes first. Axes marked `is_row` are walked, and the others are kept.
    axes: tuple[Axis, ...]
    # This maps a slot to its array's address modulo PACK_BYTES. It omits new arrays,
    # which are aligned.
    phases: Mapping[int, int]
    lanes: int = 1
    # This has the same meaning as `CudaVariant.lead`.
    lead: Operand | None = None
    # These operands are transposed through shared memory.
    tiled: tuple[Operand, ...] = ()

    @property
    def inner(self) -> str:
        return KEPT if self.axes and not self.axes[-1].is_row else WALKED

    @cached_property
    def spaces(self) -> dict[str, list[Axis]]:
        kept = [axis for axis in self.axes if not axis.is_row]
        return {KEPT: kept, WALKED: [axis for axis in self.axes if axis.is_row]}

    def count(self, space: str) -> int:
        return math.prod(axis.size for axis in self.spaces[space])

    def packs(self, space: str) -> int:
        return -(-self.count(space) // (self.lanes if space == self.inner else 1))

    def changes(self, operand: Operand, space: str) -> bool:
        """Returns whether an operand changes along a space. An empty axis counts as a change."""
        axes = self.spaces[space] if self.placements[operand].role != "number" else ()
        return any(axis.strides[operand] or not axis.size for axis in axes)

    def along(self, space: str) -> frozenset[Operand]:
        return frozenset(operand for operand in self.placements if self.changes(operand, space))

    @cached_property
    def streams(self) -> list[Operand]:
        """Returns the arrays that change along every space, and so make nearly all the traffic."""
        moving = (operand for operand in self.placements if self._stride(operand))
        arrays = [operand for operand in moving if self.placements[operand].role != "index"]
        spaces = [space for space, axes in self.spaces.items() if axes]
        streams = [array for array in arrays if all(self.changes(array, s) for s in spaces)]
        return streams or arrays

    @property
    def most_lanes(self) -> int:
        """Returns how many elements of the widest stream fill 128 bits."""
        return PACK_BYTES // max(map(self._size, self.streams), default=PACK_BYTES)

    def _size(self, operand: Operand) -> int:
        return 1 if operand == POSITION else dtypes.itemsize(self.placements[operand].dtype)

    def _stride(self, operand: Operand) -> int:
        return self.axes[-1].strides[operand] if self.axes else 0

    def _mode(self, operand: Operand) -> Mode:
        placement = self.placements[operand]
        if placement.role == "number":
            return "immediate"
        return "across" if operand in self.tiled else placement.mode(self._stride(operand))

    def _starts(self, operand: Operand) -> list[int]:
        """Returns the phase and the outer strides, which together place the start of each line."""
        phase = self.phases.get(self.placements[operand].slot, 0)
        return [phase, *(axis.strides[operand] for axis in self.axes[:-1])]

    def _is_aligned(self, operand: Operand) -> bool:
        """Returns whether each pack is aligned to its whole width, as a vector access must be."""
        size = self._size(operand)
        starts = self._starts(operand)
        if self.lead:
            # Packs begin where the lead operand is aligned.
            shifts = (start // self._size(self.lead) * size for start in self._starts(self.lead))
            starts = [start - shift for start, shift in zip(starts, shifts, strict=True)]
        if operand == POSITION:
            # Four positions share a counter of random numbers, so no more alignment is of use.
            width = min(self.lanes, 4)
            return self._stride(operand) == 1 and all(start % width == 0 for start in starts)
        width = min(self.lanes * size, PACK_BYTES)
        return self._mode(operand) == "unit" and all(start % width == 0 for start in starts)

    def use(self, operand: Operand, is_partial: bool = False) -> Use:
        placement = self.placements[operand]
        access = Access(self._mode(operand), placement.dtype, placement.type)
        spaces = tuple(space for space in self.spaces if self.changes(operand, space))
        return Use(operand, access, spaces, self._is_aligned(operand), is_partial)

    def with_packs(self, has_edges: bool = False) -> "Layout":
        """Returns the layout with the widest packs that suit the first stream of adjacent elements.

        The edges of a row are the elements before and after its whole packs. `has_edges` asks for
        a kernel that handles them, and so serves any length, even if this row has none.
        """
        scalar = replace(self, lanes=1, lead=None)
        lead = next((operand for operand in self.streams if scalar._is_aligned(operand)), None)
        lanes = self.most_lanes if lead else 1
        can_have_edges = self.inner == WALKED and len(self.spaces[WALKED]) == 1
        wants_edges = has_edges and can_have_edges
        while lead and lanes > 1:
            whole, length = replace(scalar, lanes=lanes), self.axes[-1].size
            if length % lanes == 0 and whole._is_aligned(lead) and not wants_edges:
                return whole
            is_long = length >= LONG_ENOUGH * lanes
            if can_have_edges and lanes == self.most_lanes and (has_edges or is_long):
                return replace(whole, lead=lead)
            lanes //= 2
        return scalar

    def walking(self, axes: Collection[int]) -> "Layout":
        """Returns the layout that walks the axes with these numbers, and keeps the others."""
        marked = (axis._replace(is_row=k in axes) for k, axis in enumerate(self.axes))
        return replace(self, axes=tuple(marked))

    def with_tiles(self, operands: Sequence[Operand], most: int) -> "Layout":
        """Tiles up to `most` of `operands`, if their adjacent elements lie in adjacent rows."""
        if self.inner != WALKED or len(self.spaces[WALKED]) != 1:
            return self
        streams = (operand for operand in operands if operand in self.streams)
        strided = [stream for stream in streams if self._mode(stream) == "strided"]
        for axis in reversed(self.spaces[KEPT]):
            tiled = [array for array in strided if abs(axis.strides[array]) == self._size(array)]
            if tiled:
                others = (other for other in self.axes[:-1] if other is not axis)
                return replace(self, axes=(*others, axis, self.axes[-1]), tiled=tuple(tiled[:most]))
        return self

    def having(self, operand: Operand, placement: Placement, space: str) -> "Layout":
        """Returns the layout with one more array, which is dense along `space` and has no other."""
        axes, stride = [], dtypes.itemsize(placement.dtype)
        for axis in reversed(self.axes):
            is_along = axis.is_row == (space == WALKED)
            axes.append(axis._replace(strides={**axis.strides, operand: stride * is_along}))
            stride *= axis.size if is_along else 1
        placements = {**self.placements, operand: placement}
        return replace(self, placements=placements, axes=tuple(axes[::-1]))

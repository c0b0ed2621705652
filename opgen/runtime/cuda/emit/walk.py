"""Works out which rows a thread handles, and which positions along each of them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from opgen import math as m
from opgen.runtime.cuda.emit.groups import ThreadGroup
from opgen.runtime.cuda.frame import KEPT, WALKED, WARP, CudaVariant
from opgen.runtime.lower.accumulators import Variable
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.value import I32, Emitter, Value


class Row(NamedTuple):
    """A row, or a pack of rows. A thread past the end gets the last one, so its loads are safe."""

    number: Value
    is_inside: Value


class Piece(NamedTuple):
    """The elements that a thread handles together: a pack, or one element at the edge of a row."""

    # Its position along the row is `base + offset`. The constant part costs no arithmetic.
    base: Value
    offset: int
    lanes: int
    # The row has this many elements left from `base` on.
    room: Value

    @property
    def exists(self) -> Value:
        return self.room > self.offset


class Stretch(NamedTuple):
    """The part of a row that a block takes: the packs from `start` to `stop`, and the edges."""

    start: Value
    stop: Value
    edges: list[Piece]


def special_register(emitter: Emitter, name: str) -> Value:
    return Value(emitter, "int32", emitter.call(f"llvm.nvvm.read.ptx.sreg.{name}", I32))


class Walk:
    def __init__(self, variant: CudaVariant, words: Mapping[Any, Value], block: Value) -> None:
        self.variant, self.team, self.words = variant, variant.team, words
        self.emitter, self.builder = block.emitter, block.builder
        self.type = "int64" if variant.is_large else "int32"
        team, self.thread = self.team, special_register(self.emitter, "tid.x")
        # Neighbouring threads go along whichever space is innermost in memory.
        across = team.group if variant.inner == WALKED else team.rows
        fast, slow = self.thread & across - 1, self.thread >> across.bit_length() - 1
        if across == team.threads:
            fast, slow = self.thread, self.thread.constant(0)
        self.member, self.place = (fast, slow) if variant.inner == WALKED else (slow, fast)
        self.row_block, self.chunk = self._split(self.index(block))
        self.step = variant.lanes_along(WALKED)
        # A group handles this many elements of a row at a time.
        self.reach = team.group * team.packs * self.step
        self.start, self.length = self.index(0), self.count(WALKED)
        if team.is_chunked:
            span = self.index(words["span"] if team.loops else self.reach)
            self.start = self.chunk * span
            self.length = m.minimum(span, self.length - self.start)

    def index(self, value: Value | int) -> Value:
        """Converts a number to the type that counts and offsets have."""
        if isinstance(value, int):
            return self.emitter.constant(value, self.type)
        return value if value.type == self.type else convert(value, self.type)

    def count(self, space: str) -> Value:
        return self.index(self.words[space] if self.variant.rank(space) else 1)

    def _split(self, block: Value) -> tuple[Value, Value]:
        if not self.team.is_chunked:
            return block, self.index(0)
        return self._divide(block, "chunks") if self.variant.kept_rank else (self.index(0), block)

    def _divide(self, number: Value, name: Any) -> tuple[Value, Value]:
        """Returns the quotient and the remainder of `number` by the parameter `name`."""
        builder, size = self.builder, self.index(self.words[name])
        if self.variant.is_large:
            quotient = builder.udiv(number.llvm, size.llvm)
        else:
            # A GPU has no instruction that divides integers.
            magic = self.words["magic", name]
            high = self.emitter.call("__nv_umulhi", I32, number.llvm, self.index(magic).llvm)
            quotient = builder.lshr(builder.add(high, number.llvm), self.index(magic >> 32).llvm)
        return number.like(quotient), number - number.like(quotient) * size

    def coordinates(self, space: str, flat: Value) -> list[Value]:
        found = []
        for axis in range(self.variant.rank(space) - 1, 0, -1):
            flat, coordinate = self._divide(flat, ("size", space, axis))
            found.append(coordinate)
        return [flat, *reversed(found)][: self.variant.rank(space)]

    def group(self, is_across_rows: bool = False) -> ThreadGroup:
        """Returns the threads that share this thread's row, or those that share its columns."""
        team = self.team
        size, others = (team.rows, team.group) if is_across_rows else (team.group, team.rows)
        are_adjacent = (self.variant.inner == WALKED) != is_across_rows
        return ThreadGroup(self.thread, team.threads, 1 if are_adjacent else others, size)

    def row(self, place: Value, row_block: Value | None = None) -> Row:
        lanes, rows = self.variant.lanes_along(KEPT), self.count(KEPT)
        first = (self.row_block if row_block is None else row_block) * self.team.rows
        index = (first + self.index(place)) * lanes
        if self.team.rows == 1:
            return Row(index, self.emitter.constant(True, "bool"))
        return Row(m.minimum(index, rows - lanes), index < rows)

    def leave_if_idle(self) -> None:
        """Ends a warp that has no row. The kernel must have no barrier."""
        if self.variant.inner == WALKED and self.team.rows > 1:
            first = self.place & -max(WARP // self.team.group, 1)
            with self.builder.if_then((~self.row(first).is_inside).llvm):
                self.builder.ret_void()

    @contextmanager
    def rows(self) -> Iterator[Row]:
        """Emits the `with` body for the thread's row, or as a loop over the thread's rows."""
        if not self.variant.repeats:
            yield self.row(self.place)
            return
        stop = self.count(KEPT) + (self.team.rows - 1) >> self.team.rows.bit_length() - 1
        with self.loop(self.row_block, stop, self.index(self.words["row_blocks"])) as row_block:
            yield self.row(self.place, row_block)

    @contextmanager
    def loop(self, start: Value, stop: Value, step: Value | int) -> Iterator[Value]:
        builder, counter = self.builder, Variable([start])
        test, body, after = (builder.append_basic_block(name) for name in ("test", "turn", "after"))
        builder.branch(test)
        builder.position_at_end(test)
        (current,) = counter.get()
        builder.cbranch((current < stop).llvm, body, after)
        builder.position_at_end(body)
        yield current
        counter.set([current + step])
        builder.branch(test)
        builder.position_at_end(after)

    def stretch(self, is_inside: Value, phase: Value | None = None) -> Stretch:
        """Returns the block's part of a row.

        `phase` is the lead operand's address at the block's first element, in elements. With it,
        packs start and end on a 32-byte sector, so that no two warps touch the same one.
        """
        length = m.where(is_inside, self.length, 0)
        if phase is None:
            return Stretch(self.start, self.start + length, [])
        sector = 2 * self.variant.lanes
        head = m.minimum(-phase & sector - 1, length)
        body = length - head & -sector
        edges = []
        for first in range(0, 2 * (sector - 1), self.team.group):
            number = self.index(self.member) + first
            position = self.start + m.where(number < head, number, number + body)
            edges.append(Piece(position, 0, 1, length - body - number))
        return Stretch(self.start + head, self.start + head + body, edges)

    def first(self, stretch: Stretch) -> Value:
        return stretch.start + self.index(self.member) * self.step

    def packs(self, base: Value, stop: Value) -> list[Piece]:
        """Returns the thread's packs in one turn. A warp's threads take adjacent ones."""
        offsets, rest = range(0, self.reach, self.team.group * self.step), stop - base
        return [Piece(base, offset, self.variant.lanes, rest) for offset in offsets]

    def elements(self, member: Value, is_inside: Value) -> list[Piece]:
        """Returns the block's reach as single elements, which a group's members take in turn."""
        member = self.index(member)
        base, rest = self.start + member, m.where(is_inside, self.length - member, 0)
        return [Piece(base, k, 1, rest) for k in range(0, self.reach, self.team.group)]


def when(condition: Value) -> Any:
    """Returns a context whose instructions run only where `condition` holds."""
    return condition.builder.if_then(condition.llvm)

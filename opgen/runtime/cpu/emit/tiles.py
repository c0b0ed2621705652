"""Transposes an operand whose elements are far apart along a line, but adjacent across lines.

A loop that goes down a block finds such an operand's packs on the stack, one after another.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from llvmlite import ir

from opgen.runtime.cpu.emit.memory import shuffle
from opgen.runtime.cpu.host import host
from opgen.runtime.lower.value import I64, Emitter, least

# x86 shuffles are cheapest within this many bytes.
_CHUNK_BYTES = 16


def mover(emitter: Emitter, size: int, depth: int, inward: bool) -> ir.Function:
    """Returns a function that moves a tile of `size`-byte elements to the stack, or back.

    Its arguments are (packs, address, stride, lines, lanes left). It is not inlined, since its many
    addresses would take the registers of the kernel's loops.
    """
    module, name = emitter.builder.module, f"move_{size}_{'in' if inward else 'out'}"
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64] * 5), name)
        function.attributes.add("noinline")
        own = Emitter(ir.IRBuilder(function.append_basic_block()), emitter.target, emitter.lanes)
        _Mover(own, size, min(depth, _CHUNK_BYTES // size, own.lanes), inward).emit()
    return module.globals[name]


class _Mover:
    """Moves `depth` lines at a time, and from each line one register of `group` lanes."""

    def __init__(self, emitter: Emitter, size: int, depth: int, inward: bool) -> None:
        self.emitter, self.builder = emitter, emitter.builder
        self.size, self.depth, self.inward = size, depth, inward
        self.group = min(emitter.lanes, host().vector_bytes // size)
        self.packs, self.address, self.stride, self.lines, self.left = self.builder.function.args

    def emit(self) -> None:
        builder, depth, width = self.builder, I64(self.depth), I64(self.emitter.lanes)
        lanes, last = least(builder, self.left, width), builder.sub(self.lines, depth)
        if self.inward:
            with builder.if_then(builder.icmp_signed("<", lanes, width), likely=False):
                self._clear()
        is_deep = builder.icmp_signed(">=", last, I64(0))
        grouped = builder.select(is_deep, builder.and_(lanes, I64(-self.group)), I64(0))
        with (
            self._counting(I64(0), grouped, self.group) as lane,
            self._counting(I64(0), self.lines, self.depth) as line,
        ):
            # The last lines overlap those before them, to fill a register.
            self._move_group(least(builder, line, last), lane)
        with self._counting(grouped, lanes) as lane, self._counting(I64(0), self.lines) as line:
            ends = self._in_memory(line, lane, 1), self._in_packs(line, lane, 1)
            source, target = ends if self.inward else ends[::-1]
            builder.store(builder.load(source, align=1), target, align=1)
        builder.ret_void()

    def _clear(self) -> None:
        with self._counting(I64(0), self.lines) as line:
            pack = self._in_packs(line, I64(0), self.emitter.lanes)
            self.builder.store(pack.type.pointee(None), pack, align=1)

    @contextmanager
    def _counting(self, start: ir.Value, end: ir.Value, step: int = 1) -> Iterator[ir.Value]:
        builder = self.builder
        turns = builder.udiv(builder.add(builder.sub(end, start), I64(step - 1)), I64(step))
        with builder.if_then(builder.icmp_signed("<", start, end)), self.emitter.repeat(turns) as k:
            yield builder.add(start, builder.mul(k, I64(step)))

    def _pointer(self, start: ir.Value, elements: ir.Value, count: int) -> ir.Value:
        address = self.builder.add(start, self.builder.mul(elements, I64(self.size)))
        vector = ir.VectorType(ir.IntType(8 * self.size), count)
        return self.builder.inttoptr(address, vector.as_pointer())

    def _in_packs(self, line: ir.Value, lane: ir.Value, count: int) -> ir.Value:
        before = self.builder.add(self.builder.mul(line, I64(self.emitter.lanes)), lane)
        return self._pointer(self.packs, before, count)

    def _in_memory(self, line: ir.Value, lane: ir.Value, count: int) -> ir.Value:
        start = self.builder.add(self.address, self.builder.mul(lane, self.stride))
        return self._pointer(start, line, count)

    def _move_group(self, line: ir.Value, lane: ir.Value) -> None:
        builder, depth, group = self.builder, self.depth, self.group
        # Vector k holds the chunks of lanes k, k + depth, k + 2 * depth and so on.
        chunks = []
        for k in range(depth):
            offsets = map(I64, range(k, group, depth))
            chunks.append([self._in_memory(line, builder.add(lane, n), depth) for n in offsets])
        packs = [self._in_packs(builder.add(line, I64(k)), lane, group) for k in range(depth)]
        if self.inward:
            vectors = [self._join([builder.load(at, align=1) for at in own]) for own in chunks]
            for vector, pack in zip(self._transpose(vectors), packs, strict=True):
                builder.store(vector, pack, align=1)
            return
        vectors = self._transpose([builder.load(pack, align=1) for pack in packs])
        for vector, own in zip(vectors, chunks, strict=True):
            for start, chunk in zip(range(0, group, depth), own, strict=True):
                builder.store(shuffle(builder, range(start, start + depth), vector), chunk, align=1)

    def _join(self, vectors: list[ir.Value]) -> ir.Value:
        while len(vectors) > 1:
            both = range(2 * vectors[0].type.count)
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [shuffle(self.builder, both, *pair) for pair in pairs]
        return vectors[0]

    def _transpose(self, vectors: list[ir.Value]) -> list[ir.Value]:
        """Transposes each square of `depth` lanes, by interleaving halves again and again."""
        depth, group, half = self.depth, self.group, self.depth // 2
        lower = [
            start + k + side
            for start in range(0, group, depth)
            for k in range(half)
            for side in (0, group)
        ]
        orders = lower, [lane + half for lane in lower]
        for _ in range(half.bit_length()):
            pairs = zip(vectors[:half], vectors[half:], strict=True)
            vectors = [shuffle(self.builder, order, *pair) for pair in pairs for order in orders]
        return vectors

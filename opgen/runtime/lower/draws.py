"""Random draws. One Philox counter gives four words, which serve four consecutive positions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from llvmlite import ir

from opgen import math as m
from opgen.language import dtypes
from opgen.language.draws import BITS, largest_draw, philox, precision, wide_product
from opgen.runtime.lower.casts import convert
from opgen.runtime.lower.logarithm import ordinary_log
from opgen.runtime.lower.trigonometry import on_unit_circle
from opgen.runtime.lower.value import I32, I64, Emitter, Value, as_value, lowers

# This merges two candidates. Its first argument is the bit of the position that tells them apart.
_Merge = Callable[[int, Value, Value], Value]
_Shape = Callable[[Value, Value], tuple[Value, Value]]


@lowers(m.uniform_at, "f")
def uniform(emitter: Emitter, seed: Any, position: Any, stream: int, dtype: str) -> Value:
    value = _draw(lambda *pair: pair, emitter, seed, position, stream, dtype)
    limit = largest_draw(dtypes.name_of(dtype))
    return value if limit == largest_draw(value.type) else m.where(value > limit, limit, value)


def _box_muller(first: Value, second: Value) -> tuple[Value, Value]:
    radius = m.sqrt(-2 * ordinary_log(1 - first))
    cosine, sine = on_unit_circle(second)
    return radius * cosine, radius * sine


@lowers(m.normal_at, "f")
def normal(emitter: Emitter, seed: Any, position: Any, stream: int, dtype: str) -> Value:
    return _draw(_box_muller, emitter, seed, position, stream, dtype)


def _draw(
    shape: _Shape, emitter: Emitter, seed: Any, position: Any, stream: int, dtype: str
) -> Value:
    """Returns each lane's draw. `shape` turns a pair of uniform draws into a pair of results.

    On a GPU, each element of a pack is emitted by itself. LLVM merges the work that they share,
    since the position of each says in its low bits which word it takes.
    """
    from_counters = partial(_from_counters, shape, stream, precision([dtypes.name_of(dtype)]))
    has_one_seed = getattr(seed, "is_uniform", True)
    is_consecutive = getattr(position, "is_consecutive", False) and emitter.lanes >= 4
    seed, position = as_value(emitter, seed, "int64"), as_value(emitter, position, "int64")
    if has_one_seed and is_consecutive:
        return _consecutive(from_counters, seed, position)
    return from_counters(seed, position >> 2, lambda bit, a, b: m.where(position & bit == 0, a, b))


def _from_counters(
    shape: _Shape, stream: int, type: str, seed: Value, counter: Value, merge: _Merge
) -> Value:
    pair: list[Value] = []
    for plane, bits in enumerate(BITS[type]):
        words = _words(seed, counter, stream, plane)
        scale = 2.0 ** -sum(BITS[type][: plane + 1])
        tops = (merge(2, words[k], words[k + 2]) >> 32 - bits for k in (0, 1))
        terms = [convert(convert(top, "int32"), type) * scale for top in tops]
        pair = [u + term for u, term in zip(pair, terms, strict=True)] if pair else terms
    return merge(1, *shape(*pair))


def _words(seed: Value, counter: Value, stream: int, plane: int) -> list[Value]:
    """Returns Philox's four words.

    A CPU keeps each in a 64-bit lane, since its widening multiply reads the low half of such lanes.
    """
    is_cuda = seed.emitter.target.is_cuda
    held = "uint32" if is_cuda else "uint64"

    def halves(value: Value) -> list[Value]:
        return [convert(convert(value, "uint64") >> places, held) for places in (0, 32)]

    fixed = (seed.emitter.constant(word, held) for word in (stream, plane))
    multiply = _product_on_cuda if is_cuda else wide_product
    words = philox((*halves(counter), *fixed), halves(seed), multiply)
    return [convert(word, "uint32") for word in words]


def _product_on_cuda(word: Value, multiplier: int) -> tuple[Value, Value]:
    """Multiplies in 32 bits. LLVM would turn a widened product into a multiply of 64-bit words."""
    high = word.emitter.call("__nv_umulhi", I32, word.llvm, word.constant(multiplier).llvm)
    return word.like(high), word * multiplier


def _consecutive(from_counters: Callable[..., Value], seed: Value, position: Value) -> Value:
    """Draws for a CPU's pack of consecutive positions, from a quarter as many counters.

    A pack that starts within a counter's four words takes two turns, and lies across their results.
    """
    emitter, builder = position.emitter, position.builder
    quarter = replace(emitter, lanes=emitter.lanes // 4)
    key, start = (builder.extract_element(value.llvm, I32(0)) for value in (seed, position))
    skipped = builder.and_(start, I64(3))
    turns = builder.select(builder.icmp_unsigned("==", skipped, I64(0)), I64(1), I64(2))
    steps = quarter.widen(I64)([I64(lane) for lane in range(quarter.lanes)])
    with emitter.repeat(turns) as turn:
        first = builder.add(builder.lshr(start, I64(2)), builder.mul(turn, I64(quarter.lanes)))
        counter = Value(quarter, "int64", builder.add(quarter.splat(first), steps))
        drawn = from_counters(counter.like(quarter.splat(key)), counter, _interleave)
        pack = drawn.llvm.type
        buffer = emitter.slot(ir.ArrayType(pack, 2))
        builder.store(drawn.llvm, builder.gep(buffer, [I64(0), turn]))
    cell = builder.gep(builder.bitcast(buffer, pack.element.as_pointer()), [skipped])
    return drawn.like(builder.load(builder.bitcast(cell, pack.as_pointer()), align=4))


def _interleave(bit: int, first: Value, second: Value) -> Value:
    lanes = first.emitter.lanes
    wide = replace(first.emitter, lanes=2 * lanes)
    order = wide.widen(I32)([I32(lane + k * lanes) for lane in range(lanes) for k in (0, 1)])
    return Value(wide, first.type, first.builder.shuffle_vector(first.llvm, second.llvm, order))

"""What a loop must emit for the intrinsics of `staging`, and the elements that it reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from opgen import math as m
from opgen.runtime import dtypes
from opgen.runtime.jit.accumulators import Accumulator, Variable
from opgen.runtime.jit.casts import decode, word_type
from opgen.runtime.jit.value import (
    I64,
    Emitter,
    Target,
    Value,
    as_value,
    element_type,
    intrinsic,
)
from opgen.runtime.jit.variant import Access, accumulator_of

# A place in the loop, as a few 64-bit integers whose meaning is the device's own.
Position = Sequence[ir.Value]
# The elements that one turn of a loop handles: one vector on a CPU, some scalars on a GPU.
Pack = list[Value]


class Loop(ABC):
    """One kernel function under construction. Operands are known by their number."""

    def __init__(self, builder: ir.IRBuilder, variant: Any, emitter: Emitter) -> None:
        self.builder = builder
        self.variant = variant
        self.accesses: tuple[Access, ...] = variant.accesses
        self.emitter = emitter

    @staticmethod
    @abstractmethod
    def form(variant: Any) -> tuple[Target, int, int]:
        """The target, the lanes of each value in a pack, and the number of those values."""

    @staticmethod
    @abstractmethod
    def sizes(variant: Any) -> tuple[int, int]:
        """The number of integers that the kernel takes, and the number in a position."""

    @abstractmethod
    def begin(self, words: Sequence[ir.Value]) -> None:
        """Unpacks the kernel's arguments."""

    @abstractmethod
    def position(self, *counters: ir.Value) -> Position: ...

    @abstractmethod
    def load(self, number: int, at: Position) -> Pack: ...

    @abstractmethod
    def store(self, number: int, at: Position, pack: Pack) -> None: ...

    @abstractmethod
    def finish(self, number: int, *counters: ir.Value) -> None:
        """Ends a row of an operand that may be accumulating."""

    def evaluate(
        self,
        formula: Callable[..., Sequence[Any]],
        values: Sequence[Value],
        numbers: Sequence[int | None],
    ) -> Sequence[Any]:
        """A formula's results. `numbers` are of the operands that the values were loaded from."""
        return formula(*values)

    def accumulator(self, access: Access) -> Accumulator:
        assert access.combine is not None
        return Accumulator(access.combine, *accumulator_of(access.combine, access.type, False))

    def zero(self, access: Access) -> Value:
        if access.is_row:
            return Row(access, *[self.emitter.constant(0, "int64")] * 3)
        zero = self.emitter.constant(0, dtypes.WEAK.get(access.type, access.type))
        return zero.like(zero.llvm, access.type)


def to_pointer(emitter: Emitter, address: ir.Value, pointee: ir.Type) -> ir.Value:
    # Address space 1 is CUDA's global memory.
    return emitter.builder.inttoptr(address, pointee.as_pointer(int(emitter.target.is_cuda)))


def words_per_element(dtype: str) -> int:
    return 2 if dtype in dtypes.REAL_PART else 1


def from_words(words: list[Value], access: Access) -> Value:
    """An element as the formula sees it, from the words that its array holds."""
    if access.swapped:
        words = [intrinsic("bswap", word) for word in words]
    value = as_value(words[0].emitter, decode(words, access.dtype), access.type)
    value = value.like(value.llvm, access.type)
    value.word = words[0]
    return value


class Row(Value):
    """A row of an input: its address, its stride and its length, for each lane."""

    def __init__(self, access: Access, address: Value, stride: Value, length: Value) -> None:
        super().__init__(address.emitter, access.type, None)
        self.access, self.address, self.stride, self.length = access, address, stride, length

    def take(self, position: Value) -> Value:
        """Negative positions count from the end. One outside the row reads nothing."""
        position = m.where(position < 0, position + self.length, position)
        inside = (position >= 0) & (position < self.length)
        addresses = self.address + position * self.stride
        name = word_type(self.access.dtype)
        words = Variable([self.emitter.constant(0, name)] * words_per_element(self.access.dtype))
        if self.emitter.target.is_cuda:
            with self.builder.if_then(inside.llvm):
                words.set(
                    [word.like(self._read(addresses.llvm, k)) for k, word in enumerate(words.forms)]
                )
        else:
            for lane in map(I64, range(self.emitter.lanes)):
                with self.builder.if_then(self.builder.extract_element(inside.llvm, lane)):
                    address = self.builder.extract_element(addresses.llvm, lane)
                    words.set(
                        [
                            word.like(
                                self.builder.insert_element(word.llvm, self._read(address, k), lane)
                            )
                            for k, word in enumerate(words.get())
                        ]
                    )
        value = from_words(words.get(), self.access)
        return m.where(inside, value, m.nan if value.kind in "fc" else value.constant(0))

    def _read(self, address: ir.Value, word: int) -> ir.Value:
        element = element_type(word_type(self.access.dtype))
        cell = self.builder.gep(to_pointer(self.emitter, address, element), [I64(word)])
        return self.builder.load(
            cell, align=element.width // 8 if self.emitter.target.is_cuda else 1
        )

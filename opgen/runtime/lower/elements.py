"""Turns the words in an array into the values that a formula sees, on both devices."""

from llvmlite import ir

from opgen import math as m
from opgen.language import dtypes
from opgen.runtime.lower.access import Access
from opgen.runtime.lower.accumulators import Variable
from opgen.runtime.lower.casts import decode, word_type
from opgen.runtime.lower.value import I64, Emitter, Value, as_value, element_type, intrinsic


def to_pointer(emitter: Emitter, address: ir.Value, pointee: ir.Type) -> ir.Value:
    # Address space 1 is CUDA's global memory.
    return emitter.builder.inttoptr(address, pointee.as_pointer(int(emitter.target.is_cuda)))


def words_per_element(dtype: str) -> int:
    return 2 if dtype in dtypes.REAL_PART else 1


def from_words(words: list[Value], access: Access) -> Value:
    """Returns an element as the formula sees it, given the words that its array holds."""
    if access.swapped:
        words = [intrinsic("bswap", word) for word in words]
    value = as_value(words[0].emitter, decode(words, access.dtype), access.type)
    value = value.like(value.llvm, access.type)
    value.word = words[0]
    return value


class Gatherable(Value):
    """A row of an input that `m.take` reads. Each lane has an address, a stride and a length."""

    def __init__(self, access: Access, address: Value, stride: Value, length: Value) -> None:
        super().__init__(address.emitter, access.type, None)
        self.access, self.address, self.stride, self.length = access, address, stride, length

    def take(self, position: Value) -> Value:
        """Reads the row. Negative positions count from the end. Those outside give NaN or 0."""
        position = m.where(position < 0, position + self.length, position)
        inside = (position >= 0) & (position < self.length)
        addresses = self.address + position * self.stride
        if self.type == "int":
            # No array is weak. This row has positions, which are their own addresses.
            return addresses.like(m.where(inside, addresses, 0).llvm, self.type)
        name = word_type(self.access.dtype)
        words = Variable([self.emitter.constant(0, name)] * words_per_element(self.access.dtype))
        if self.emitter.target.is_cuda:
            with self.builder.if_then(inside.llvm):
                forms = enumerate(words.forms)
                words.set([word.like(self._read(addresses.llvm, k)) for k, word in forms])
        else:
            for lane in map(I64, range(self.emitter.lanes)):
                with self.builder.if_then(self.builder.extract_element(inside.llvm, lane)):
                    address, filled = self.builder.extract_element(addresses.llvm, lane), []
                    for k, word in enumerate(words.get()):
                        llvm = self.builder.insert_element(word.llvm, self._read(address, k), lane)
                        filled.append(word.like(llvm))
                    words.set(filled)
        value = from_words(words.get(), self.access)
        return m.where(inside, value, m.nan if value.kind in "fc" else value.constant(0))

    def _read(self, address: ir.Value, word: int) -> ir.Value:
        element = element_type(word_type(self.access.dtype))
        cell = self.builder.gep(to_pointer(self.emitter, address, element), [I64(word)])
        alignment = element.width // 8 if self.emitter.target.is_cuda else 1
        return self.builder.load(cell, align=alignment)

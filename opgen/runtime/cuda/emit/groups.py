"""Combines the states of the threads that share a total, always in the same order."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from llvmlite import ir

from opgen.runtime.cuda.emit.memory import Shared, barrier, from_state_words, to_words
from opgen.runtime.cuda.frame import WARP
from opgen.runtime.lower.accumulators import State, Variable
from opgen.runtime.lower.value import I32, Value

# A kernel's states pass through this many words of shared memory, unless one state needs more.
_BUFFER_WORDS = 2048


class Running(NamedTuple):
    """An accumulator, and one state of it that a thread carries."""

    accumulator: Any
    variable: Variable


class ThreadGroup:
    """A set of `size` threads whose numbers are `spacing` apart. Both are powers of two.

    Each warp combines its own members by shuffles. One value per warp then goes through shared
    memory, and a second round of shuffles combines those.
    """

    def __init__(self, thread: Value, threads: int, spacing: int, size: int) -> None:
        self.thread, self.emitter, self.builder = thread, thread.emitter, thread.builder
        self.spacing = spacing
        # `warps` warps, which are `warp_step` apart, each hold `in_warp` members of the group.
        self.in_warp = min(max(WARP // spacing, 1), size)
        self.warps, self.warp_step = size // self.in_warp, max(spacing // WARP, 1)
        # A warp serves this many groups, and each gets a cell for each word of a state.
        self.per_warp = min(spacing, WARP)
        self.cells = threads // WARP * self.per_warp

    def combine(
        self, running: Sequence[Running], is_for_all: bool, repeats: bool, sweeps: int = 1
    ) -> None:
        """Leaves the totals in the group's first thread, or in all. Every thread must come here.

        `repeats` says that the threads may come here again. Each of a kernel's `sweeps` has a
        buffer of its own, which spares a barrier between them.
        """
        for one in running:
            self._shuffle(one, self.in_warp)
        if self.warps == 1 or not running:
            return
        words = max(len(to_words(one.variable.forms)) for one in running)
        at_once = min(max(_BUFFER_WORDS // (sweeps * words * self.cells), 1), len(running))
        buffer = Shared(self.emitter, 32, at_once * words * self.cells)
        for start in range(0, len(running), at_once):
            self._across_warps(running[start : start + at_once], buffer, words, is_for_all)
            if repeats or start + at_once < len(running):
                barrier(self.emitter)

    def _shuffle(self, one: Running, members: int) -> None:
        state = one.variable.get()
        for level in range(members.bit_length() - 1):
            theirs = [self._exchange(word, self.spacing << level) for word in to_words(state)]
            state = one.accumulator.merge(state, from_state_words(theirs, state))
        one.variable.set(state)

    def _exchange(self, word: Value, distance: int) -> Value:
        text = f"shfl.sync.bfly.b32 $0, $1, {distance}, 31, -1;"
        signature = ir.FunctionType(I32, [I32])
        exchanged = self.builder.asm(signature, text, "=r,r", [word.llvm], side_effect=True)
        exchanged.attributes.add("convergent")
        return word.like(exchanged)

    def _across_warps(
        self, running: Sequence[Running], buffer: Shared, words: int, is_for_all: bool
    ) -> None:
        thread, builder = self.thread, self.builder
        warp, place = thread >> WARP.bit_length() - 1, thread & self.per_warp - 1
        member = thread >> self.per_warp.bit_length() - 1 & self.in_warp - 1
        own = warp * self.per_warp + place
        with builder.if_then((member == 0).llvm):
            for number, one in enumerate(running):
                for k, word in enumerate(to_words(one.variable.get())):
                    buffer.set(own, word, (number * words + k) * self.cells)
        barrier(self.emitter)
        others = (self.warps - 1) * self.warp_step
        first = (warp & ~others | (member & self.warps - 1) * self.warp_step) * self.per_warp
        with nullcontext() if is_for_all else builder.if_then((warp & others == 0).llvm):
            for number, one in enumerate(running):
                self._gather(one, buffer, first + place, number * words * self.cells)
                self._shuffle(one, min(self.in_warp, self.warps))

    def _gather(self, one: Running, buffer: Shared, cell: Value, offset: int) -> None:
        """Makes each member in a warp merge its share of the warps' states."""
        form = one.variable.forms
        count = len(to_words(form))

        def state_at(index: Value) -> State:
            words = [buffer.get(index, offset + k * self.cells) for k in range(count)]
            return from_state_words(words, form)

        one.variable.set(state_at(cell))
        if (rest := self.warps // self.in_warp - 1) > 0:
            with self.emitter.repeat(I32(rest)) as turn:
                step = (cell.like(turn) + 1) * (self.in_warp * self.warp_step * self.per_warp)
                one.variable.set(one.accumulator.merge(one.variable.get(), state_at(cell + step)))

"""Turns a trace into a function that replays it on real arrays."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import Any

from opgen.language.arrays import Array
from opgen.runtime.call.arrays import Arrays
from opgen.runtime.call.tracing.batches import batch_action, has_fixed_layouts, reader
from opgen.runtime.call.tracing.instructions import Instruction, action_of
from opgen.runtime.call.tracing.trace import Trace

# A program takes a list of values by slot, and fills in the rest.
Program = Callable[[list[Any]], None]


def pruned(trace: Trace, results: Collection[int]) -> list[Instruction]:
    """Returns the instructions that the results need, with each unused result marked as such."""
    lists = {i.results[0]: i.reads for i in trace.instructions if i.kind == "list"}

    def bases(slots: Collection[int]) -> set[int]:
        items = (item for slot in slots for item in lists.get(slot, (slot,)))
        return {trace.memory[item].base for item in items if item in trace.memory}

    live, read, kept = set(results), bases(results) | trace.inputs, []
    for instruction in reversed(trace.instructions):
        writes = not read.isdisjoint(bases(instruction.targets))
        if not writes and instruction.kind != "require" and live.isdisjoint(instruction.results):
            continue
        if instruction.kind == "call" and not instruction.into:
            used = tuple(slot if slot in live else None for slot in instruction.results)
            instruction = instruction._replace(results=used)
        live.update(instruction.reads, instruction.targets)
        read |= bases(instruction.reads)
        kept.append(instruction)
    return kept[::-1]


def forwarded(
    trace: Trace, instructions: Sequence[Instruction], outs: Sequence[tuple[Array, int, int | None]]
) -> list[Instruction]:
    """Returns instructions that write the results to the caller's arrays, directly if possible.

    Each of `outs` has a result, its array's slot, and the slot of any input that is that array.
    """
    makers = {slot: k for k, each in enumerate(instructions) for slot in each.results}
    lists = {each.results[0]: each.reads for each in instructions if each.kind == "list"}
    readers: dict[int | None, set[int]] = defaultdict(set)
    writers: dict[int, set[int]] = defaultdict(set)
    # The caller's array may have strides that these arrays' reshapes could not keep.
    reshaped = {
        trace.memory[each.reads[0]].base
        for each in instructions
        if each.kind == "view"
        and each.detail[0].name in ("reshape", "view", "as_real", "as_complex")
    }
    for position, instruction in enumerate(instructions):
        for item in filter(trace.memory.__contains__, instruction.targets):
            writers[trace.memory[item].base].add(position)
        for item in (item for slot in instruction.reads for item in lists.get(slot, (slot,))):
            if item in trace.memory:
                readers[trace.memory[item].base].add(position)
    changed, last = dict(enumerate(instructions)), []
    for result, out, overwritten in outs:
        position = makers.get(result.slot, -1)
        maker = changed.get(position, Instruction("view", None, (), ()))
        if maker.kind == "copy" and maker.reads == (overwritten,) and not readers[result.slot]:
            del changed[position]
            continue
        if maker.kind == "empty" and result.slot not in reshaped:
            # An op that changes a copy of its input can change the input itself.
            first = min(writers[result.slot], default=-1)
            start = instructions[first][:5]
            is_copy = start == ("copy", result.meta, (overwritten,), (None,), (result.slot,))
            if readers[overwritten] == ({first} if is_copy else set()):
                changed[position] = Instruction("same", None, (out,), (result.slot,))
                changed.pop(first if is_copy else -1, None)
                continue
        # An op's call checks whether its output overlaps its own inputs, but a copy does not.
        others = readers[overwritten] - ({position} if maker.kind == "call" else set())
        is_needed = any(
            k >= position or (maker.batch is not None and instructions[k].batch == maker.batch)
            for k in others
        )
        if maker.kind in ("call", "copy") and not is_needed:
            into = list(maker.into or [None] * len(maker.results))
            into[maker.results.index(result.slot)] = out
            changed[position] = maker._replace(into=tuple(into))
        else:
            last.append(Instruction("copy", result.meta, (result.slot,), (None,), (out,), batch=-1))
    return [*changed.values(), *last]


def compiled(
    backend: Arrays, trace: Trace, instructions: Sequence[Instruction], kept: Collection[int]
) -> Program:
    """Returns a program that runs the instructions. It frees each array that is not `kept`."""
    nothing, unused = trace.slot(None), trace.slot(None)
    groups = [
        list(members)
        for _, members in groupby(instructions, lambda i: object() if i.batch is None else i.batch)
    ]
    last_use = {
        s: k for k, group in enumerate(groups) for i in group for s in (*i.reads, *i.targets)
    }
    made = {slot for each in instructions for slot in each.results if slot not in kept}
    freed: list[list[int]] = [[] for _ in groups]
    for slot in filter(made.__contains__, last_use):
        freed[last_use[slot]].append(slot)
    steps: list[tuple[Any, ...]] = []
    is_fixed = has_fixed_layouts(backend, instructions)
    for group, frees in zip(groups, freed, strict=True):
        results = [unused if slot is None else slot for i in group for slot in i.results]
        if group[1:]:
            used = [k for k, slot in enumerate(results) if slot in last_use or slot in kept]
            action = batch_action(backend, group, nothing, is_fixed, used)
            steps.append((action, _itself, [results[k] for k in used], frees))
        else:
            pick = reader((*group[0].reads, *group[0].into), nothing)
            steps.append((action_of(backend, group[0]), pick, results, frees))

    def run(values: list[Any]) -> None:
        for action, pick, results, frees in steps:
            for slot, result in zip(results, action(pick(values))):  # noqa: B905
                values[slot] = result
            for slot in frees:
                values[slot] = None

    return run


def _itself(values: Any) -> Any:
    return values

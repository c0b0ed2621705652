"""Runs a batch of independent instructions, such as the calls of a formula on lists."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

from opgen.runtime.call.arguments import Picker, picker
from opgen.runtime.call.arrays import Arrays, RunAll
from opgen.runtime.call.tracing.instructions import Instruction, action_of
from opgen.runtime.spec import Formula

# This takes the values by slot, and yields the results of each instruction as it runs.
_Batch = Callable[[list[Any]], Iterable[Sequence[Any]]]


def reader(slots: Iterable[int | None], nothing: int) -> Picker:
    """Returns a function that picks a tuple from a list. The slot `nothing` stands in for None."""
    positions = [nothing if slot is None else slot for slot in slots]
    pick = picker(positions)
    return pick if positions[1:] else lambda values: tuple(pick(values))


def has_fixed_layouts(backend: Arrays, instructions: Sequence[Instruction]) -> bool:
    """Returns whether each instruction is sure to meet the same layouts at every replay."""
    called = (instruction.detail for instruction in instructions if instruction.kind == "call")
    return backend.fixes_layouts and all(
        isinstance(op.kernel, Formula) and not op.takes_like for op in called
    )


def batch_action(
    backend: Arrays, batch: Sequence[Instruction], nothing: int, is_fixed: bool, kept: Sequence[int]
) -> Callable[[list[Any]], Sequence[Any]]:
    """Returns a function of the values by slot. `kept` picks from all the batch's results."""
    are_calls = all(instruction.kind == "call" for instruction in batch)
    run = (_planned_once if is_fixed and are_calls else _one_by_one)(backend, batch, nothing)
    if not kept:
        return lambda values: deque(run(values), 0)
    pick = picker(kept)
    return lambda values: pick(tuple(chain.from_iterable(run(values))))


def _one_by_one(backend: Arrays, batch: Sequence[Instruction], nothing: int) -> _Batch:
    actions = [(action_of(backend, i), reader((*i.reads, *i.into), nothing)) for i in batch]
    return lambda values: backend.together([partial(act, pick(values)) for act, pick in actions])


def _planned_once(backend: Arrays, batch: Sequence[Instruction], nothing: int) -> _Batch:
    """Finds the calls' plans at the first run. Later runs execute no Python code per call."""
    inputs = [reader(call.reads, nothing) for call in batch]
    targets = [
        reader(call.into, nothing) if call.into else operator.itemgetter(nothing) for call in batch
    ]
    run_all: RunAll | None = None

    def run(values: list[Any]) -> Iterable[Sequence[Any]]:
        nonlocal run_all
        if run_all is None:
            calls = zip(batch, inputs, targets, strict=True)
            plans = [
                i.detail.plan_of(args(values), outs(values), i.needs) for i, args, outs in calls
            ]
            run_all = backend.joined(plans)
        # Each call's tuples are made just before it runs, so the garbage collector never sees them.
        args, outs = (map(operator.call, picks, repeat(values)) for picks in (inputs, targets))
        return run_all(args, outs)

    return run

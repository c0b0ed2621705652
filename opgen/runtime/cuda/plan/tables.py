"""Joins the launches of independent calls, so that one launch serves a whole list of tensors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from opgen.runtime.cuda.emit.compiler import CudaKernel
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.frame import TABLE_SIZES

# A block's number has 31 bits. No block has this one, which fills the unused records of a table.
_NO_BLOCK = 2**31 - 1


class Pending(NamedTuple):
    """Launches that wait to be run, with the values in their slots and their temporaries' sizes."""

    launches: Sequence[CudaLaunch]
    values: Sequence[Any]
    temporaries: Sequence[int]


def joined(calls: Sequence[Sequence[Pending]]) -> Pending:
    """Returns the work of all the calls as one. Each call's launches keep their order."""
    count = sum(len(part.values) for call in calls for part in call)
    values: list[Any] = []
    temporaries: list[int] = []
    queues = []
    for call in calls:
        queue: list[CudaLaunch] = []
        for part in call:
            first = count + len(temporaries)
            slots = [*range(len(values), len(values) + len(part.values))]
            slots += range(first, first + len(part.temporaries))
            queue += (_moved(launch, slots) for launch in part.launches)
            values += part.values
            temporaries += part.temporaries
        queues.append(queue)
    launches: list[CudaLaunch] = []
    for step in zip_longest(*queues):
        by_kernel: dict[CudaKernel, list[CudaLaunch]] = defaultdict(list)
        for launch in filter(None, step):
            by_kernel[launch.kernel].append(launch)
        launches += (launch for alike in by_kernel.values() for launch in _tables(alike))
    return Pending(launches, values, temporaries)


def _moved(launch: CudaLaunch, slots: Sequence[int]) -> CudaLaunch:
    return replace(
        launch,
        addresses=tuple((position, slots[slot]) for position, slot in launch.addresses),
        numbers=tuple((position, slots[slot], encode) for position, slot, encode in launch.numbers),
        written=frozenset(slots[slot] for slot in launch.written),
    )


def _tables(alike: Sequence[CudaLaunch]) -> Iterator[CudaLaunch]:
    most = TABLE_SIZES[-1] // (len(alike[0].words) + 1)
    for start in range(0, len(alike), most):
        some = alike[start : start + most]
        if len(some) == 1 or sum(launch.grid[0] for launch in some) >= _NO_BLOCK:
            yield from some
        else:
            yield _table(some)


def _table(alike: Sequence[CudaLaunch]) -> CudaLaunch:
    """Joins launches of one kernel. Each has a record: its first block, and then its parameters."""
    words: list[int] = []
    addresses, numbers, blocks = [], [], 0
    for launch in alike:
        start = len(words) + 1
        addresses += [(start + position, slot) for position, slot in launch.addresses]
        numbers += [(start + position, slot, encode) for position, slot, encode in launch.numbers]
        words += (blocks, *launch.words)
        blocks += launch.grid[0]
    kernel, size = alike[0].kernel, next(size for size in TABLE_SIZES if size >= len(words))
    return CudaLaunch(
        replace(kernel, variant=kernel.variant._replace(table=size)),
        (blocks, 1),
        (*words, *[_NO_BLOCK] * (size - len(words))),
        tuple(addresses),
        tuple(numbers),
        frozenset().union(*(launch.written for launch in alike)),
    )

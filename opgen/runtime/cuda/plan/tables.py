"""Joins the launches of independent calls, so that one launch serves a whole list of tensors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from opgen.runtime.cuda.emit.compiler import CudaKernel
from opgen.runtime.cuda.engine.launch import CudaLaunch
from opgen.runtime.cuda.frame import TABLE_SIZES, parameters

# A block's number has 31 bits. No block has this one, which fills the unused records of a table.
_NO_BLOCK = 2**31 - 1


class Pending(NamedTuple):
    """Launches that wait to be run, with the values in their slots and their temporaries' sizes."""

    launches: Sequence[CudaLaunch]
    values: Sequence[Any]
    temporaries: Sequence[int]


def joined(calls: Sequence[Sequence[Pending]]) -> Pending:
    """Returns the work of all the calls as one. Each call's launches keep their order.

    The launches hold the values of the calls' numbers, and read only addresses from their slots.
    """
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
            queue += (_moved(launch, slots, part.values) for launch in part.launches)
            values += part.values
            temporaries += part.temporaries
        queues.append(queue)
    launches: list[CudaLaunch] = []
    for step in zip_longest(*queues):
        by_kernel: dict[CudaKernel, list[CudaLaunch]] = defaultdict(list)
        for launch in filter(None, step):
            by_kernel[launch.kernel].append(launch)
        for alike in by_kernel.values():
            launches += _tables(alike, values)
    return Pending(launches, values, temporaries)


def _moved(launch: CudaLaunch, slots: Sequence[int], values: Sequence[Any]) -> CudaLaunch:
    words = list(launch.words)
    for position, slot, encode in launch.numbers:
        words[position : position + 2] = encode(values[slot])
    return replace(
        launch,
        words=tuple(words),
        addresses=tuple((position, slots[slot]) for position, slot in launch.addresses),
        numbers=(),
        written=frozenset(slots[slot] for slot in launch.written),
    )


def _tables(alike: Sequence[CudaLaunch], values: Sequence[Any]) -> Iterator[CudaLaunch]:
    fields = tuple(range(1, len(alike[0].words) + 1))
    if len(alike) > _capacity(fields, TABLE_SIZES[-1]):
        fields = _compact(alike, values)
    most = _capacity(fields, TABLE_SIZES[-1])
    for start in range(0, len(alike), most):
        some = alike[start : start + most]
        if len(some) == 1 or sum(launch.grid[0] for launch in some) >= _NO_BLOCK:
            yield from some
        else:
            yield _table(some, fields)


def _capacity(fields: Sequence[int], size: int) -> int:
    return (size + min(0, *fields)) // (max(fields) + 1)


def _compact(alike: Sequence[CudaLaunch], values: Sequence[Any]) -> tuple[int, ...]:
    """Returns a variant's `fields`, which store two kinds of repeated parameter only once.

    These are a number that all the calls have, and the address of an array that they overwrite.
    """
    names = parameters(alike[0].kernel.variant)
    columns = list(zip(*(launch.words for launch in alike), strict=True))
    arrays, written = {}, {}
    for k, (position, first) in enumerate(alike[0].addresses):
        slots = (launch.addresses[k][1] for launch in alike)
        found = tuple(id(values[slot]) if slot < len(values) else -slot for slot in slots)
        arrays[position] = columns[position], found
        if first in alike[0].written:
            written[arrays[position]] = position
    own: dict[int, int] = {}
    fields, shared = [], 0
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name[-1] in ("low", "high") and len({*column}) == 1:
            fields.append(shared := shared - 1)
        else:
            source = written.get(arrays[position], position) if position in arrays else position
            fields.append(own.setdefault(source, len(own) + 1))
    return tuple(fields)


def _table(alike: Sequence[CudaLaunch], fields: tuple[int, ...]) -> CudaLaunch:
    """Joins launches of one kernel. Each has a record: its first block, and then its parameters."""
    size = next(size for size in TABLE_SIZES if _capacity(fields, size) >= len(alike))
    words, width, blocks = [_NO_BLOCK] * size, max(fields) + 1, 0
    addresses: dict[int, int] = {}
    for record, launch in enumerate(alike):
        start = record * width
        words[start] = blocks
        for field, word in zip(fields, launch.words, strict=True):
            words[field if field < 0 else start + field] = word
        for position, slot in launch.addresses:
            if slot in launch.written or start + fields[position] not in addresses:
                addresses[start + fields[position]] = slot
        blocks += launch.grid[0]
    kernel = alike[0].kernel
    return CudaLaunch(
        replace(kernel, variant=kernel.variant._replace(table=size, fields=fields)),
        (blocks, 1),
        tuple(words),
        tuple(addresses.items()),
        (),
        frozenset().union(*(launch.written for launch in alike)),
    )

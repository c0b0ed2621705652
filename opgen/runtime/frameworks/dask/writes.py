"""Makes a write into a view lazy: the array behind it then stands for a graph with the new part."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import handle_out
from dask.base import DaskMethodsMixin

from opgen.language.meta import Meta
from opgen.language.views import Step
from opgen.runtime.frameworks.dask.views import reshape, take

# A box has a range of positions for each axis. A patch is a box and the values inside it.
_Box = tuple[range, ...]
_Patch = tuple[_Box, Any]
# While this is set, it collects the patches of a batch of writes, by the identity of their array.
_PENDING: ContextVar[dict[int, list[tuple[Any, _Patch]]] | None] = ContextVar("new", default=None)


class View(DaskMethodsMixin):  # type: ignore[misc]
    """A view in a traced composite, of a Dask array or of another view. Callers never get one.

    Its base class shows the registry that it belongs to Dask.
    """

    def __init__(self, parent: Any, step: Step, meta: Meta) -> None:
        self.parent, self.step, self.meta = parent, step, meta


def current(array: Any) -> Any:
    """Returns a Dask array of the values that a view has now, or any other array as it is."""
    return take(current(array.parent), array.step, array.meta) if isinstance(array, View) else array


def write(target: Any, values: Any) -> None:
    """Gives a Dask array or a view new values, which have its shape and dtype."""
    if not isinstance(target, View):
        handle_out(target, values)
    elif target.meta.size:
        parent, (name, args) = target.parent, target.step
        shape = parent.meta.shape if isinstance(parent, View) else parent.shape
        if name != "index":
            write(parent, _undone(current(parent), values, name, args))
            return
        keys = zip((key for key in args[0] if key is not None), shape, strict=True)
        box = tuple(range(n)[k] if isinstance(k, slice) else range(k, k + 1) for k, n in keys)
        patch = box, reshape(values, tuple(map(len, box)))
        if (pending := _PENDING.get()) is not None:
            pending[id(parent)].append((parent, patch))
        else:
            write(parent, _patched(current(parent), [patch]))


@contextmanager
def batched(is_batch: bool) -> Iterator[None]:
    """Joins the writes inside, so that many parts of one array make a graph of linear size."""
    pending: dict[int, list[tuple[Any, _Patch]]] = defaultdict(list)
    token = _PENDING.set(pending if is_batch else None)
    try:
        yield
        _PENDING.set(None)
        for writes in pending.values():
            parents, patches = zip(*writes, strict=True)
            write(parents[0], _patched(current(parents[0]), patches))
    finally:
        _PENDING.reset(token)


def _undone(old: Any, values: Any, name: str, args: tuple[Any, ...]) -> Any:
    """Returns `old` with `values` in place of one view of it."""
    match name:
        case "reshape":
            return reshape(values, old.shape)
        case "transpose":
            return values.transpose(np.argsort(args[0]).tolist()) if values.ndim else values
        case "as_real":
            return take(values, Step("as_complex"), Meta(old.shape, old.dtype))
        case "diagonal":
            offset, *axes = args
            old = da.moveaxis(old, axes, (-2, -1))
            rows, columns = (da.arange(old.shape[k], chunks=(old.chunks[k],)) for k in (-2, -1))
            # Each row of the matrix gets the one value that lies in it.
            start, blank = max(-offset, 0), old[..., 0]
            box = (*map(range, values.shape[:-1]), range(start, start + values.shape[-1]))
            by_row = _patched(blank, [(box, values)]).rechunk(blank.chunks)
            new = da.where(columns - rows[:, None] == offset, by_row[..., None], old)
            return da.moveaxis(new, (-2, -1), axes)
    raise NotImplementedError(
        f"it writes into a view from {name}(), which dask arrays cannot do, as they share no memory"
    )


def _patched(old: Any, patches: Sequence[_Patch]) -> Any:
    """Returns `old` with the patches, which do not overlap, in place."""
    solid = []
    for box, values in patches:
        if all(positions.step == 1 for positions in box):
            solid.append((box, values))
        else:
            old = old.copy()
            old[tuple(slice(p.start, p.stop, p.step) for p in box)] = values
    return _assembled(old, tuple(map(range, old.shape)), solid)


def _assembled(old: Any, region: _Box, patches: Sequence[_Patch]) -> Any:
    """Returns a region of the result. It is cut until each piece lies in one patch, or in none."""
    for axis, span in enumerate(region):
        ends = {end for box, _ in patches for end in (box[axis].start, box[axis].stop)}
        if cuts := sorted(end for end in ends if span.start < end < span.stop):
            pieces = []
            for start, stop in pairwise([span.start, *cuts, span.stop]):
                inside = [patch for patch in patches if start in patch[0][axis]]
                piece = (*region[:axis], range(start, stop), *region[axis + 1 :])
                pieces.append(_assembled(old, piece, inside))
            return da.concatenate(pieces, axis)
    box, values = patches[0] if patches else (tuple(map(range, old.shape)), old)
    pairs = zip(region, box, strict=True)
    return values[tuple(slice(span.start - at.start, span.stop - at.start) for span, at in pairs)]

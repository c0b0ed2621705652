"""A formula's call as a Dask graph.

Where each row lies within one chunk, a task runs the whole kernel. A reduction whose rows span
chunks runs pass by pass: tasks compute the terms of each total, and a tree combines them. Row-wise
formulas, and any that use `m.take`, are rechunked to whole rows.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, unify_chunks
from numpy.typing import NDArray

from opgen.runtime import dtypes, spec
from opgen.runtime.arguments import is_number, number_converter
from opgen.runtime.call import Call
from opgen.runtime.formulas import apply_pass
from opgen.runtime.frameworks.dask.tasks import Task
from opgen.runtime.jit.variant import identity_of
from opgen.runtime.meta import Shape
from opgen.runtime.op import Op
from opgen.runtime.symbols import Typed, type_of, type_of_total
from opgen.runtime.weak import checks

Chunks = tuple[tuple[int, ...], ...]
_UFUNCS: dict[str, Any] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
# A kernel would count positions within its own chunk, so those in the whole row are passed in.
_POSITIONS = {spec.INDEX: f"whole {spec.INDEX}", spec.SIZE: f"whole {spec.SIZE}"}


def apply_formula(call: Call, args: Sequence[Any]) -> list[Any]:
    """Each of the call's outputs, lazy. One that is not computed later costs nothing."""
    checks.check(call, call.op.check(args))
    graph = _Graph(call, args)
    return [None if meta is None else graph.output(name) for name, meta in call.outputs.items()]


class _Graph:
    def __init__(self, call: Call, args: Sequence[Any]) -> None:
        assert call.case is not None
        assert call.space is not None
        self.call, self.case, self.space = call, call.case, call.space
        # By key: arrays with one axis per axis of the space, and numbers. Then the tensors' types.
        self.values: dict[str, Any] = {}
        self.dtypes = {name: call.args[name].dtype_name for name in call.promoted}
        self.promoted = dict(call.promoted)
        for arg, value in zip(call.op.args, args, strict=True):
            if isinstance(value, da.Array):
                self.values[arg.name] = _reshape(value, self.space.shapes[arg.name])
            elif is_number(value):
                if arg.is_tensor and dtypes.kind(self.dtypes[arg.name]) != "i":
                    # An integer too large for a float is refused now, and not at compute().
                    number_converter(call.op.name, arg.name, self.dtypes[arg.name])(value)
                self.values[arg.name] = value
        self.chunks = self._choose_chunks()
        self.is_split = any(len(self.chunks[axis]) > 1 for axis in self.space.row_axes)

    def _choose_chunks(self) -> Chunks:
        shape, axes = self.space.shape, range(len(self.space.shape))
        if math.prod(shape) == 0:
            return tuple((size,) for size in shape)
        arrays = [value for value in self.values.values() if isinstance(value, da.Array)]
        found = unify_chunks(*(part for a in arrays for part in (a, tuple(axes))), warn=False)[0]
        # Only a Meta may span an axis, and it has no chunks.
        wanted = [found[k] if sum(found.get(k, ())) == shape[k] else "auto" for k in axes]
        chunks = normalize_chunks(tuple(wanted), shape, dtype=np.float64)
        rows = self.space.row_axes
        if not self._needs_whole_rows() or all(len(chunks[axis]) == 1 for axis in rows):
            return chunks
        # Fewer rows to a chunk make up for their greater length.
        return normalize_chunks(
            tuple(-1 if axis in rows else "auto" for axis in axes),
            shape,
            limit=math.prod(map(max, chunks)),
            dtype=np.uint8,
        )

    def _needs_whole_rows(self) -> bool:
        takes = any(spec.row_key(name) in self.case.operands for name in self.call.args)
        return takes or (bool(self.case.totals) and not _is_reduction(self.call.op))

    def output(self, name: str) -> Any:
        meta, key = self.call.outputs[name], spec.output_key(name)
        step = next(step for step in self.case.passes if key in step.writes)
        shape = self.space.shapes[key]
        chunks = self._chunks_of(step) if self.is_split else self.chunks
        # A gradient is summed along the axes that its input lacks, and rounded only after that.
        spread = tuple(k for k, sizes in enumerate(chunks) if shape[k] == 1 and len(sizes) > 1)
        dtype = _wide(meta.dtype_name, self.call.dtype) if spread else meta.dtype_name
        if self.is_split:
            result = self._run_pass(step, key, shape, dtype)
        else:
            result = self._run(self.case, chunks, name, shape, dtype)
        if spread:
            result = _combine(result, "sum", spread, dtype, meta.dtype_name)
        return _reshape(result, meta.shape)

    def _chunks_of(self, step: spec.Pass) -> Chunks:
        once = self.space.row_axes if step.per_row else ()
        return tuple((1,) if axis in once else sizes for axis, sizes in enumerate(self.chunks))

    def _run_pass(self, step: spec.Pass, key: str, shape: Shape, dtype: str) -> Any:
        """What one pass writes to `key`. For a total, that is its terms."""
        for read in step.reads:
            self._provide(read)
        name = key.removeprefix(spec.output_key(""))
        keys = _POSITIONS | {key: spec.output_key(name)}
        # The kernel unpacks all of its operands, in the order that a pass with no results gives.
        order = spec.Pass("", tuple(keys.get(own, own) for own in self.case.operands), ())
        reads = tuple(keys.get(own, own) for own in step.reads)
        case = replace(
            self.case, passes=(order, replace(step, reads=reads, writes=(keys[key],))), totals={}
        )
        return self._run(case, self._chunks_of(step), name, shape, dtype)

    def _provide(self, key: str) -> None:
        """Adds a total or a position to the values, if that is what `key` is."""
        name, space = _POSITIONS.get(key, key), self.space
        if name in self.values:
            return
        if key == spec.SIZE:
            self.values[name] = math.prod(space.row)
            return
        self.values[name] = self._index() if key == spec.INDEX else self._total(key)
        self.dtypes[name] = self.promoted[name] = dtypes.name_of(self.values[name].dtype)

    def _index(self) -> Any:
        row, index = self.space.row, 0
        for axis in self.space.row_axes:
            along = da.arange(row[axis], chunks=(self.chunks[axis],), dtype=np.int64)
            shape = tuple(size if k == axis else 1 for k, size in enumerate(row))
            index = index * row[axis] + _reshape(along, shape)
        return index

    def _total(self, key: str) -> Any:
        step = next(step for step in self.case.passes if key in step.writes)
        for read in step.reads:
            self._provide(read)
        term = type_of(apply_pass(self.call.op, step, {k: self._typed(k) for k in step.reads})[key])
        combine = self.case.totals[key]
        type = type_of_total(combine, term)
        terms = self._run_pass(step, key, self.space.shape, dtypes.WEAK.get(term, term))
        wide = _wide(type, type) if combine in ("sum", "prod") else type
        return _combine(terms, combine, self.space.row_axes, wide, type)

    def _typed(self, key: str) -> Typed:
        name = _POSITIONS.get(key, key)
        if name not in self.dtypes:
            return Typed(type_of(self.values[name]))
        if is_number(value := self.values[name]):
            return Typed(checks.type_of_input(self.call, name, value))
        return Typed(dtypes.computed_as(self.promoted[name]), self.dtypes[name])

    def _run(self, case: spec.Case, chunks: Chunks, name: str, shape: Shape, dtype: str) -> Any:
        reads = {key for step in case.passes if step.writes for key in step.reads}
        used = {k: v for k, v in self.values.items() if {k, spec.row_key(k)} & reads}
        arrays = {k: _rechunk(v, chunks) for k, v in used.items() if isinstance(v, da.Array)}
        collapsed = tuple(k for k, sizes in enumerate(chunks) if shape[k] != sum(sizes))
        task = Task(
            self.call.op,
            case,
            self.space.row_axes,
            tuple(arrays),
            {key: value for key, value in used.items() if key not in arrays},
            {key: self.dtypes[key] for key in used if key in self.dtypes},
            {key: self.promoted[key] for key in used if key in self.dtypes},
            self.call.dtype,
            name,
            dtype,
            collapsed,
        )
        # Its chunks are views of one element, so it takes no memory.
        extent = da.zeros(tuple(map(sum, chunks)), chunks=chunks, dtype=bool)
        axes = tuple(range(len(chunks)))
        return da.blockwise(
            task,
            axes,
            *(part for array in (extent, *arrays.values()) for part in (array, axes)),
            token=self.call.op.name,
            adjust_chunks=dict.fromkeys(collapsed, 1),
            align_arrays=False,
            meta=np.empty((0,) * len(axes), dtypes.numpy_dtype(dtype)),
        )


def _is_reduction(op: Op) -> bool:
    """Whether the op, or the one that it is a gradient of, gives only one result per row."""
    while op.forward is not None:
        op = op.package.ops[op.forward.op]
    per_row = op.kernel.per_row if isinstance(op.kernel, spec.Formula) else ()
    return all(spec.output_key(output.name) in per_row for output in op.outputs)


def _reshape(array: Any, shape: Shape) -> Any:
    """Keeps the chunks where only axes of size 1 come and go, which Dask's reshape may not."""
    if array.shape == shape:
        return array
    if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
        return array.reshape(shape)
    return array.squeeze()[tuple(None if size == 1 else slice(None) for size in shape)]


def _rechunk(array: Any, chunks: Chunks) -> Any:
    pairs = zip(array.shape, chunks, strict=True)
    return array.rechunk(tuple(sizes if size == sum(sizes) else (1,) for size, sizes in pairs))


def _wide(dtype: str, computed_from: str | None) -> str:
    """The dtype that partial sums are kept in. An integer's gradient may have fractions in it."""
    is_whole = dtypes.kind(dtype) in "bi" and dtypes.kind(computed_from or dtype) in "bi"
    return "int64" if is_whole else dtypes.promote(dtype, "float64")


def _combine(terms: Any, combine: str, axes: tuple[int, ...], wide: str, dtype: str) -> Any:
    fold, stored = partial(_fold, combine, wide), dtypes.numpy_dtype(dtype)
    return da.reduction(
        terms,
        fold,
        partial(fold, rounded_to=dtype),
        axes,
        keepdims=True,
        dtype=stored,
        combine=fold,
        name=combine,
        meta=np.empty((0,) * terms.ndim, stored),
    )


def _fold(
    combine: str, wide: str, terms: Any, axis: Any, keepdims: bool, rounded_to: str | None = None
) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        total = _UFUNCS[combine].reduce(
            terms, axis, wide, keepdims=keepdims, initial=identity_of(combine, wide)
        )
        return np.asarray(total, dtypes.numpy_dtype(rounded_to or wide))

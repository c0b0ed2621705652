"""Dask's arrays as a back end."""

from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import handle_out
from numpy.typing import NDArray

from opgen.language.meta import Meta
from opgen.runtime.call.arguments import map_tensors
from opgen.runtime.call.arrays import Needs, Outs, Run
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.delivery import deliver
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call
from opgen.runtime.frameworks.dask.chunking import apply_formula


class Dask(Backend):
    # As in Dask's own functions, a NumPy array counts as one chunk.
    takes_numpy = True

    def owns(self, array: Any) -> bool:
        return isinstance(array, da.Array | np.ndarray | np.generic)

    def as_array(self, array: Any) -> Any:
        if not isinstance(array, np.ndarray | np.generic):
            return array
        # Naming the array by a hash of its contents would cost a pass over them.
        return da.from_array(np.asanyarray(array), name=False)

    def meta(self, array: Any) -> Meta:
        if np.isnan(array.shape).any():
            raise TypeError("its chunks have unknown sizes; call .compute_chunk_sizes() on it")
        chunk = da.utils.meta_from_array(array)
        if type(chunk) is not np.ndarray:
            raise TypeError(f"its chunks must be plain NumPy arrays, not {type(chunk).__name__}")
        return Meta(array.shape, array.dtype)

    def empty(self, meta: Meta, like: Any) -> Any:
        return self.full(meta, 0, like)

    def full(self, meta: Meta, number: Any, like: Any) -> Any:
        is_alike = isinstance(like, da.Array) and like.shape == meta.shape
        chunks = like.chunks if is_alike else "auto" if meta.size else -1
        return da.full(meta.shape, number, dtype=meta.dtype, chunks=chunks)

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        return da.from_array(array)

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return np.asarray(array)

    def copy(self, target: Any, source: Any) -> None:
        """Makes `target` stand for the new values, as `out=` does in Dask's own functions."""
        handle_out(target, source.astype(target.dtype))

    def why_read_only(self, array: Any) -> str | None:
        is_lazy = isinstance(array, da.Array)
        return None if is_lazy else "must be a Dask array, as the result is lazy"

    def plan(self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        def lazy(args: tuple[Any, ...]) -> tuple[Any, ...]:
            pairs = zip(op.args, args, strict=True)
            return tuple(map_tensors(self.as_array, v) if arg.is_tensor else v for arg, v in pairs)

        run = super().plan(op, args, outs, needs)
        return lambda args, outs: run(lazy(args), outs)

    def plan_formula(self, call: Call, args: tuple[Any, ...], outs: Outs) -> Run:
        def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            return deliver(self, call, args, apply_formula(call, args), outs)

        return run

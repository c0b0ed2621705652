"""NumPy's namespace. Most of it also serves CuPy, which has the same functions."""

import math
from typing import Any

import numpy as np

from opgen.language import dtypes
from opgen.language.namespaces.base import Namespace, Pair
from opgen.undisturbed import import_whole

# For triangular matrices up to this size, one general solve beats a call of SciPy for each.
_SMALL = 24


class NumPy(Namespace):
    @staticmethod
    def _computed_as(name: str) -> Any:
        return dtypes.numpy_dtype(dtypes.computed_as(name))

    def einsum(self, equation: str, *operands: Any) -> Any:
        # Without `optimize`, NumPy does not use BLAS.
        return self._standard.einsum(equation, *operands, optimize=len(operands) > 1)

    def solve_triangular(self, a: Any, b: Any, *, upper: bool, unit: bool = False) -> Any:
        if a.ndim == b.ndim == 2:
            return self._solve_one(a, b, lower=not upper, unit_diagonal=unit)
        size = a.shape[-1]
        if size <= _SMALL:
            # An upper triangle needs no pivots, so the general solve is a back substitution.
            turn = slice(None, None, 1 if upper else -1)
            triangle = self.triu(a[..., turn, turn])
            if unit:
                triangle[..., self.arange(size), self.arange(size)] = 1
            return self.linalg.solve(triangle, b[..., turn, :])[..., turn, :]
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (self.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
        out = self.empty(b.shape, dtype=b.dtype)
        for index in np.ndindex(batch):
            out[index] = self._solve_one(a[index], b[index], lower=not upper, unit_diagonal=unit)
        return out

    def _solve_one(self, a: Any, b: Any, **options: bool) -> Any:
        return import_whole("scipy.linalg").solve_triangular(a, b, check_finite=False, **options)

    def qr_triangle(self, x: Any) -> Any:
        return self.linalg.qr(x, mode="r")

    def argsort(
        self, x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True
    ) -> Any:
        kind = "stable" if stable else None
        if not descending:
            return x.argsort(axis, kind)
        # Reversing both the input and the order leaves ties as they were.
        reverse = (*[slice(None)] * (axis % x.ndim), slice(None, None, -1))
        return x.shape[axis] - 1 - x[reverse].argsort(axis, kind)[reverse]

    def sort(
        self, x: Any, /, *, axis: int = -1, descending: bool = False, stable: bool = True
    ) -> Any:
        ascending = self._standard.sort(x, axis=axis, kind="stable" if stable else None)
        return self.flip(ascending, axis) if descending else ascending

    def sort_with_indices(self, x: Any, *, descending: bool, stable: bool) -> Pair:
        indices = self.argsort(x, descending=descending, stable=stable)
        return self._gather(x, indices), indices

    def topk(self, x: Any, k: int, *, largest: bool) -> Pair:
        length = x.shape[-1]
        if k in (0, length):
            return self.sort_with_indices(x[..., :k], descending=largest, stable=False)
        parted = x.argpartition(length - k if largest else k - 1)
        chosen = parted[..., length - k :] if largest else parted[..., :k]
        order = self._gather(x, chosen).argsort()
        indices = self._gather(chosen.copy(), order[..., ::-1] if largest else order)
        return self._gather(x, indices), indices

    def kthvalue(self, x: Any, k: int) -> Pair:
        indices = x.argpartition(k - 1)[..., k - 1 : k].copy()
        return self._gather(x, indices), indices

    def _gather(self, x: Any, indices: Any) -> Any:
        """Does what `take_along_axis` does along the last axis, in less time."""
        if x.ndim == 1:
            return x.take(indices)
        if not (x.flags.c_contiguous and x.size):
            return self.take_along_axis(x, indices, -1)
        return x.take(indices + self.arange(0, x.size, x.shape[-1]).reshape(*x.shape[:-1], 1))

    def scatter(self, values: Any, indices: Any, length: int) -> Any:
        count, taken = math.prod(values.shape[:-1]), values.shape[-1]
        out = self.zeros((count, length), dtype=values.dtype)
        rows = self.arange(count)[:, None]
        out[rows, indices.reshape(count, taken)] = values.reshape(count, taken)
        return out.reshape(*values.shape[:-1], length)

    def search_rows(self, rows: Any, values: Any, *, side: str) -> Any:
        if rows.ndim == 1:
            return self.searchsorted(rows, values, side=side)
        out = self.empty(values.shape, dtype=self.int64)
        for index in np.ndindex(rows.shape[:-1]):
            out[index] = rows[index].searchsorted(values[index], side)
        return out

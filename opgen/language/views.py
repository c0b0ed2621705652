"""The methods that give views of a traced array. Each checks its arguments and records one step."""

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.language.sizes import SIZE, Unknown, has_unknown


class Step(NamedTuple):
    """One view, named after its method. Axes and positions count from 0, and all are in range."""

    name: str
    args: tuple[Any, ...] = ()


def normalize_axis(axis: int, rank: int, name: str = "axis") -> int:
    """Returns `axis` counted from 0, or raises a ValueError that calls it `name`."""
    if not -rank <= axis < rank:
        allowed = f"the range {-rank} to {rank - 1}" if rank else "a 0-d tensor, which has no axes"
        raise ValueError(f"{name} is {axis}, which is not in {allowed}")
    return axis % rank


class Viewable:
    shape: tuple[Any, ...]
    dtype_name: str

    def take_view(self, step: Step, metas: list[Meta]) -> list[Self]:
        """Records a step, and returns its results."""
        raise NotImplementedError

    def _view(self, name: str, shape: Iterable[Any], *args: Any, dtype: str | None = None) -> Self:
        return self.take_view(Step(name, args), [Meta(shape, dtype or self.dtype_name)])[0]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        if not has_unknown(*self.shape):
            return math.prod(self.shape)
        return SIZE if all(size for size in self.shape if not has_unknown(size)) else 0

    def reshape(self, *shape: Any) -> Self:
        """Returns the same elements in C order, in another shape. One size may be -1."""
        sizes = _integers(shape)
        free = [k for k, size in enumerate(sizes) if not has_unknown(size) and size < 0]
        if len(free) > 1 or any(sizes[k] != -1 for k in free):
            raise ValueError(f"shape {tuple(sizes)} may have one -1, and no other negative size")
        if has_unknown(self.size, *sizes):
            return self._view("reshape", sizes, tuple(sizes))
        given = math.prod(size for k, size in enumerate(sizes) if k not in free)
        if (not given or self.size % given) if free else given != self.size:
            raise ValueError(f"shape {tuple(sizes)} does not fit {self.size} elements")
        resolved = tuple(self.size // given if k in free else size for k, size in enumerate(sizes))
        return self._view("reshape", resolved, resolved)

    def transpose(self, *perm: Any) -> Self:
        """Returns a view whose axis k is this array's axis `perm[k]`. By default it reverses."""
        given = _integers(perm) if perm else list(reversed(range(self.ndim)))
        axes = tuple(axis + self.ndim * (axis < 0) for axis in given)
        if sorted(axes) != list(range(self.ndim)):
            raise ValueError(f"perm {tuple(given)} must name each of {self.ndim} axes once")
        return self._view("transpose", (self.shape[axis] for axis in axes), axes)

    def moveaxis(self, source: int, destination: int) -> Self:
        source = normalize_axis(source, self.ndim)
        axes = [axis for axis in range(self.ndim) if axis != source]
        axes.insert(normalize_axis(destination, self.ndim), source)
        return self.transpose(axes)

    @property
    def T(self) -> Self:
        return self.transpose()

    @property
    def mT(self) -> Self:
        return self.moveaxis(-1, -2)

    def __getitem__(self, key: Any) -> Self:
        """Takes integers, slices, None and `...`, as NumPy does."""
        items = list(key) if isinstance(key, tuple) else [key]
        spare = self.ndim - sum(item is not None and item is not ... for item in items)
        dots = [k for k, item in enumerate(items) if item is ...] or [len(items)]
        if spare < 0 or len(dots) > 1:
            raise ValueError(f"the index {key} does not fit an array with {self.ndim} axes")
        items[dots[0] : dots[0] + 1] = [slice(None)] * spare
        sizes, shape, plain = iter(self.shape), [], []
        for item in items:
            if isinstance(item, slice):
                item, length = _slice(item, next(sizes))
                shape.append(length)
            elif item is None:
                shape.append(1)
            else:
                item = _position(item, next(sizes))
            plain.append(item)
        return self._view("index", shape, tuple(plain))

    def split(self, sizes: Sequence[int], axis: int = 0) -> list[Self]:
        """Returns consecutive parts of an axis. `sizes` must add up to its length."""
        axis = normalize_axis(axis, self.ndim)
        known = [size for size in sizes if not has_unknown(size)]
        is_open = has_unknown(self.shape[axis], *sizes)
        if min(known, default=0) < 0 or not (is_open or sum(sizes) == self.shape[axis]):
            raise ValueError(f"sections {tuple(sizes)} must add up to {self.shape[axis]}")
        shapes = ((*self.shape[:axis], size, *self.shape[axis + 1 :]) for size in sizes)
        metas = [Meta(shape, self.dtype_name) for shape in shapes]
        return self.take_view(Step("split", (tuple(sizes), axis)), metas) if metas else []

    def broadcast_to(self, shape: Iterable[Any]) -> Self:
        sizes = tuple(_integers([shape]))
        pairs = zip(reversed(self.shape), reversed(sizes), strict=False)
        fits = all(has_unknown(own, size) or own in (1, size) for own, size in pairs)
        is_negative = any(size < 0 for size in sizes if not has_unknown(size))
        if not fits or is_negative or len(sizes) < self.ndim:
            raise ValueError(f"shape {self.shape} does not broadcast to shape {sizes}")
        return self._view("broadcast_to", sizes, sizes)

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        """Returns a diagonal as a new last axis, in place of the two axes that it crosses."""
        first = normalize_axis(axis1, self.ndim, "axis1")
        second = normalize_axis(axis2, self.ndim, "axis2")
        if first == second:
            raise ValueError(f"axis1 and axis2 must differ, and both are axis {first}")
        rows, columns = self.shape[first], self.shape[second]
        length: Any = SIZE
        if not has_unknown(rows, columns):
            offset = max(-rows, min(offset, columns))
            length = min(rows + min(offset, 0), columns - max(offset, 0))
        rest = (size for axis, size in enumerate(self.shape) if axis not in (first, second))
        return self._view("diagonal", (*rest, length), offset, first, second)

    def windows(self, axis: int, size: int, step: int = 1) -> Self:
        """Returns windows that start `step` apart along an axis. A new last axis runs in each."""
        axis = normalize_axis(axis, self.ndim)
        length = self.shape[axis]
        if step < 1:
            raise ValueError(f"step must be at least 1, not {step}")
        if size < 0 or (not has_unknown(length) and size > length):
            raise ValueError(f"size must be from 0 to the axis's length of {length}, not {size}")
        count = (length - size) // step + 1
        shape = (*self.shape[:axis], count, *self.shape[axis + 1 :], size)
        # Any step beyond the axis gives one window, and a huge one could overflow as a stride.
        step = step if has_unknown(length) else min(step, length + 1)
        return self._view("windows", shape, axis, size, step)

    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Self:
        """Returns a view of this array's elements in C order. Strides and offset count elements."""
        if len(shape) != len(strides):
            raise ValueError(
                f"stride {tuple(strides)} must have an item for each of {tuple(shape)}"
            )
        if min((*shape, *strides, offset)) < 0:
            raise ValueError("the sizes, each stride and the offset must not be negative")
        if not all(shape):
            strides, offset = [0] * len(shape), 0
        elif not has_unknown(self.size):
            last = offset + sum(
                (size - 1) * step for size, step in zip(shape, strides, strict=True)
            )
            if last >= self.size:
                raise ValueError(
                    f"shape {tuple(shape)}, stride {tuple(strides)} and offset {offset} reach "
                    f"element {last}, and the array has {self.size}"
                )
        steps = tuple(step * (size > 1) for size, step in zip(shape, strides, strict=True))
        return self.reshape(self.size)._view("as_strided", shape, tuple(shape), steps, offset)

    def view(self, dtype: Any) -> Self:
        """Returns the same bytes as another dtype. Another item size resizes the last axis."""
        name = dtypes.name_of(dtype)
        old, new, shape = dtypes.itemsize(self.dtype_name), dtypes.itemsize(name), self.shape
        if old != new:
            if not shape or (not has_unknown(shape[-1]) and shape[-1] * old % new):
                raise ValueError(f"the last axis of shape {shape} must hold whole items of {name}")
            shape = (*shape[:-1], shape[-1] * old // new)
        return self._view("view", shape, name, dtype=name)

    def as_real(self) -> Self:
        """Returns a complex array's real and imaginary parts along a new last axis."""
        if self.dtype_name not in dtypes.COMPLEX:
            raise TypeError(f"the array must be complex, not {self.dtype_name}")
        return self._view("as_real", (*self.shape, 2), dtype=dtypes.REAL_PART[self.dtype_name])

    def as_complex(self) -> Self:
        """Returns the complex numbers whose parts lie along the last axis."""
        if self.dtype_name not in dtypes.COMPLEX_OF:
            raise TypeError(f"the array must be float32 or float64, not {self.dtype_name}")
        if not self.shape or not (has_unknown(self.shape[-1]) or self.shape[-1] == 2):
            raise ValueError(f"the last axis of shape {self.shape} must have size 2")
        return self._view("as_complex", self.shape[:-1], dtype=dtypes.COMPLEX_OF[self.dtype_name])


def _integers(given: Sequence[Any]) -> list[Any]:
    """Returns the integers of a call such as `f(2, 3)` or `f((2, 3))`."""
    return list(given[0] if len(given) == 1 and isinstance(given[0], Iterable) else given)


def _slice(item: slice, length: Any) -> tuple[slice, Any]:
    """Returns a slice whose ends lie within an axis, and the number of positions that it takes."""
    if item.start is None and item.stop is None and item.step in (None, 1, -1):
        return item, length
    if not has_unknown(item.step) and item.step == 0:
        raise ValueError("the step of a slice must not be 0")
    if has_unknown(length, item.start, item.stop, item.step):
        return item, SIZE
    taken = range(length)[item]
    if len(taken) < 2:
        start = taken[0] if taken else 0
        return slice(start, start + len(taken)), len(taken)
    return slice(taken.start, taken.stop if taken.stop >= 0 else None, taken.step), len(taken)


def _position(item: Any, length: Any) -> Any:
    is_integer = hasattr(item, "__index__") and not getattr(item, "ndim", 0)
    if type(item) is bool or not is_integer:
        kind = type(item).__name__
        raise TypeError(f"a view takes integers, slices, None and ... as its index, not {kind}")
    if isinstance(item, Unknown) or has_unknown(length):
        return item
    if not -length <= item < length:
        raise ValueError(f"index {item} is outside an axis of length {length}")
    return operator.index(item) % length

"""Takes the steps of a view with PyTorch's own view operators."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch

from opgen.language.views import Step


def viewer(step: Step) -> Callable[[Any], Sequence[Any]]:
    take, args = _STEPS[step.name], step.args
    if step.name == "split":
        return lambda x: take(x, *args)
    return lambda x: (take(x, *args),)


def _index(x: Any, key: tuple[Any, ...]) -> Any:
    """Takes a reversed slice forwards and flips it, since a tensor has no negative strides."""
    sizes, forwards, flipped = iter(x.shape), list[Any](), []
    for item in key:
        size = 1 if item is None else next(sizes)
        if isinstance(item, slice) and (item.step or 1) < 0:
            flipped.append(sum(not isinstance(other, int) for other in forwards))
            taken = range(size)[item][::-1]
            item = slice(taken.start, taken.stop, taken.step) if taken else slice(0, 0)
        forwards.append(item)
    return x[tuple(forwards)].flip(flipped) if flipped else x[(*forwards, ...)]


def _split(x: Any, sizes: Sequence[int], axis: int) -> Sequence[Any]:
    """Uses a split only for its quick gradient, since autograd forbids writes to its parts."""
    if x.requires_grad or not torch.is_grad_enabled():
        return x.split_with_sizes(sizes, axis)
    starts = accumulate(sizes, initial=0)
    return [x.narrow(axis, start, size) for start, size in zip(starts, sizes, strict=False)]


def _as_strided(x: Any, shape: Sequence[int], steps: Sequence[int], offset: int) -> Any:
    return x[offset:].as_strided(shape, [step * x.stride(0) for step in steps])


def _packed(x: Any, count: int) -> Any:
    """Returns `x`, or a copy if its elements do not lie in aligned groups of `count`."""
    *outer, last = x.stride()
    is_packed = last == 1 and not any(step % count for step in (x.storage_offset(), *outer))
    return x if is_packed else x.clone(memory_format=torch.contiguous_format)


def _view(x: Any, name: str) -> Any:
    dtype, x = getattr(torch, name), x.resolve_conj().resolve_neg()
    if dtype.itemsize != x.itemsize:
        x = _packed(x, max(dtype.itemsize // x.itemsize, 1))
    return x[...] if dtype == x.dtype else x.view(dtype)


_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes: x.permute(axes),
    "index": _index,
    "split": _split,
    "broadcast_to": lambda x, shape: x.expand(shape),
    "diagonal": lambda x, *args: x.diagonal(*args),
    "windows": lambda x, *args: x.unfold(*args),
    "as_strided": _as_strided,
    "view": _view,
    "as_real": lambda x: torch.view_as_real(x.resolve_conj()),
    "as_complex": lambda x: torch.view_as_complex(_packed(x, 2)),
}

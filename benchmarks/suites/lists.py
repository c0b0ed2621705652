"""An optimizer step over the 300 tensors of a small transformer, against PyTorch's fused Adam."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import opgen_ops as ops
from benchmarks.case import Case, normal, positive

_BLOCKS = 25


def _shapes(size: int) -> list[tuple[int, ...]]:
    """Each block has four matrices with their biases, and two norms. They total about `size`."""
    width = max(2, math.isqrt(size // (12 * _BLOCKS)))
    matrices = [(3 * width, width), (width, width), (4 * width, width), (width, 4 * width)]
    return [*matrices, *(shape[:1] for shape in matrices), *[(width,)] * 4] * _BLOCKS


def _inputs(size: int) -> list[Any]:
    """The parameters, then the gradients, and then each of the two moments."""
    return [draw(shape) for draw in (normal, normal, normal, positive) for shape in _shapes(size)]


def _lists(arrays: Any) -> list[list[Any]]:
    count = len(arrays) // 4
    return [list(arrays[start : start + count]) for start in range(0, len(arrays), count)]


def _ours(wrap: Callable[[Any], Any], *arrays: Any) -> Callable[[], Any]:
    params, grads, first, second = _lists(list(map(wrap, arrays)))
    power1, power2 = ([wrap(np.float32([beta])) for _ in params] for beta in (0.9, 0.999))
    args = params, grads, [wrap(np.float32([0.1]))], first, second, None, power1, power2, None
    return lambda: ops.merged_adam_(*args)[0][0]


def _torchs(*arrays: Any) -> Callable[[], Any]:
    params, *others = _lists(arrays)
    lists = params, *others, [], [torch.tensor(1.0) for _ in params]
    options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
    return lambda: torch._fused_adam_(*lists, **options, amsgrad=False, maximize=False) or params[0]


def cases() -> Iterator[Case]:
    for name, wrap in {"arrays": np.asarray, "PyTorch tensors": torch.from_numpy}.items():
        runs = {"opgen": partial(_ours, wrap), "torch": _torchs}
        yield Case(f"merged_adam_ of 300 {name}", _inputs, runs)

"""batch_norm in training, group_norm and instance_norm, forward and backward, in float32."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import paddle
import torch
from torch.nn import functional

import opgen_ops as ops
from benchmarks import gradients
from benchmarks.case import Case, Prepare, normal, plain

CHANNELS, SIDE, GROUPS, EPSILON = 64, 32, 16, 1e-5
aten = torch.ops.aten
# These orders of the axes turn an NHWC tensor into an NCHW view, and back.
_TO_FIRST, _TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def _inputs(layout: str, has_gradient: bool, size: int) -> list[Any]:
    sizes = {"N": max(size // (CHANNELS * SIDE**2), 1), "C": CHANNELS, "H": SIDE, "W": SIDE}
    shape = [sizes[letter] for letter in layout]
    return [normal(shape), normal(CHANNELS), normal(CHANNELS), *[normal(shape)] * has_gradient]


def _arguments(name: str, layout: str, ones: Callable[..., Any]) -> Callable[..., Any]:
    """From x, scale and bias to the arguments that opgen and Paddle both take."""
    running = ones(CHANNELS, "float32"), ones(CHANNELS, "float32")
    training = False, 0.9, EPSILON, layout, False, False
    return {
        "batch_norm": lambda x, w, b: (x, *running, w, b, *training),
        "group_norm": lambda x, w, b: (x, w, b, EPSILON, GROUPS, layout),
        "instance_norm": lambda x, w, b: (x, w, b, EPSILON),
    }[name]


def _called(name: str, package: Any, arguments: Callable[..., Any]) -> Callable[..., Any]:
    function = getattr(package, name)
    if name == "batch_norm":
        return lambda *arrays: function(*arguments(*arrays))[0]
    return lambda *arrays: function(*arguments(*arrays))


def _torchs(name: str) -> Callable[..., Any]:
    running = torch.ones(CHANNELS), torch.ones(CHANNELS)
    return {
        "batch_norm": lambda x, w, b: functional.batch_norm(x, *running, w, b, True, 0.1, EPSILON),
        "group_norm": lambda x, w, b: torch.group_norm(x, GROUPS, w, b, EPSILON),
        "instance_norm": lambda x, w, b: functional.instance_norm(x, weight=w, bias=b, eps=EPSILON),
    }[name]


def _batch_norm_backward(x: Any, w: Any, b: Any, g: Any) -> Callable[[], Any]:
    _, *saved = aten.native_batch_norm(x, w, b, None, None, True, 0.1, EPSILON)
    backward = aten.native_batch_norm_backward.default
    return partial(backward, g, x, w, None, None, *saved, True, EPSILON, [True] * 3)


def _group_norm_backward(x: Any, w: Any, b: Any, g: Any) -> Callable[[], Any]:
    sizes = len(x), CHANNELS, SIDE**2, GROUPS
    _, *saved = aten.native_group_norm(x, w, b, *sizes, EPSILON)
    return partial(aten.native_group_norm_backward.default, g, x, *saved, w, *sizes, [True] * 3)


_KERNELS = {"batch_norm": _batch_norm_backward, "group_norm": _group_norm_backward}


def _pullback(name: str, arguments: Callable[..., Any]) -> Prepare:
    def prepare(x: Any, w: Any, b: Any, g: Any) -> Callable[[], Any]:
        _, pullback = ops.vjp(getattr(ops, name), *arguments(x, w, b))
        return partial(pullback, g, *[None] * 5 * (name == "batch_norm"))

    return prepare


def _on_views(prepare: Prepare) -> Prepare:
    """Runs code that takes only NCHW on views of NHWC tensors, as PyTorch's channels_last does."""

    def turned(array: Any, order: tuple[int, ...]) -> Any:
        if array is None or array.ndim != 4:
            return array
        return array.permute(order) if isinstance(array, torch.Tensor) else array.transpose(order)

    def on_views(*arrays: Any) -> Callable[[], Any]:
        call = prepare(*(turned(array, _TO_FIRST) for array in arrays))

        def run() -> Any:
            results = call()
            first, *rest = results if isinstance(results, tuple | list) else [results]
            return turned(first, _TO_LAST), *rest

        return run

    return on_views


def _pair(name: str, layout: str) -> Iterator[Case]:
    ours, theirs = _arguments(name, layout, np.ones), _arguments(name, layout, _paddle_ones)
    paddles = _called(name, paddle._C_ops, theirs)
    forward = {
        "opgen": plain(_called(name, ops, ours)),
        "torch": plain(_torchs(name)),
        "paddle": plain(paddles),
    }
    backward = {
        "opgen": _pullback(name, ours),
        "torch autograd": gradients.of_torch(_torchs(name)),
        "paddle": gradients.of_paddle(paddles),
    }
    if name in _KERNELS:
        backward["torch"] = _KERNELS[name]
    for suffix, runs in ("", forward), ("_grad", backward):
        for label, prepare in runs.items() if layout == "NHWC" else ():
            if name == "instance_norm" or label.startswith("torch"):
                runs[label] = _on_views(prepare)
        yield Case(f"{name}{suffix}, {layout}", partial(_inputs, layout, bool(suffix)), runs)


def _paddle_ones(length: int, dtype: str) -> Any:
    return paddle.ones([length], dtype)


def cases() -> Iterator[Case]:
    for name in "batch_norm", "group_norm", "instance_norm":
        for layout in "NCHW", "NHWC":
            yield from _pair(name, layout)

"""Activations, reductions, norms and an optimizer, in float32 and bfloat16."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle
import torch
from torch.nn import functional

import opgen_ops as ops
from benchmarks import gradients
from benchmarks.case import ROW, Case, Prepare, normal, plain, positive, rows

aten, native = torch.ops.aten, paddle._C_ops
EPSILON = 1e-5

# PyTorch's gradient with no autograd around it, from x, the result and its gradient.
_UNARY = {
    "exp": lambda x, out, g: g * out,
    "log": lambda x, out, g: g / x,
    "tanh": lambda x, out, g: aten.tanh_backward.default(g, out),
    "sigmoid": lambda x, out, g: aten.sigmoid_backward.default(g, out),
    "gelu": lambda x, out, g: aten.gelu_backward.default(g, x),
    "silu": lambda x, out, g: aten.silu_backward.default(g, x),
    "erf": lambda x, out, g: torch.exp(-(x * x)).mul_(g).mul_(2 / np.pi**0.5),
    "sin": lambda x, out, g: torch.cos(x).mul_(g),
}
_NUMPY_GRADIENTS = {
    "exp": _UNARY["exp"],
    "log": _UNARY["log"],
    "sin": lambda x, _, g: np.cos(x) * g,
}


def _direct(forward: Callable[..., Any], backward: Callable[..., Any]) -> Prepare:
    def prepare(x: Any, g: Any) -> Callable[[], Any]:
        out = forward(x)
        return lambda: backward(x, out, g)

    return prepare


def _unary(name: str, dtype: str) -> Iterator[Case]:
    draw = positive if name == "log" else normal
    ours, theirs = getattr(ops, name), getattr(torch, name, None) or getattr(functional, name)
    paddles = (lambda x: native.gelu(x, False)) if name == "gelu" else getattr(native, name)
    forward = {"opgen": plain(ours), "torch": plain(theirs), "paddle": plain(paddles)}
    backward = {
        "opgen": gradients.of_opgen(ops, ours),
        "torch": _direct(theirs, _UNARY[name]),
        "paddle": gradients.of_paddle(paddles),
    }
    if hasattr(np, name):
        forward["numpy"] = plain(getattr(np, name))
    if name in _NUMPY_GRADIENTS:
        backward["numpy"] = _direct(getattr(np, name), _NUMPY_GRADIENTS[name])
    yield Case(f"{name} {dtype}", lambda n: [draw(n, dtype)], forward)
    yield Case(f"{name}_grad {dtype}", lambda n: [draw(n, dtype), normal(n, dtype)], backward)


def _reduction(name: str, label: str, axes: tuple[int, ...], dtype: str) -> Case:
    ours, numpys = getattr(ops, name), getattr(np.ndarray, name)
    theirs, paddles = torch.sum if name == "sum" else torch.amax, getattr(paddle, name)
    runs = {
        "opgen": plain(lambda x: ours(x, axes)),
        "numpy": plain(lambda x: numpys(x, axes)),
        "torch": plain(lambda x: theirs(x, axes)),
        "paddle": plain(lambda x: paddles(x, list(axes))),
    }
    return Case(f"{name}, {label} {dtype}", lambda n: [normal(rows(n), dtype)], runs)


def _rowwise(dtype: str) -> Iterator[Case]:
    table: dict[str, tuple[int, Any, Any, Any]] = {
        "softmax": (
            0,
            lambda x: (x, -1),
            lambda x: torch.softmax(x, -1),
            lambda x: native.softmax(x, -1),
        ),
        "layer_norm": (
            2,
            lambda x, w, b: (x, w, b, EPSILON, 1),
            lambda x, w, b: functional.layer_norm(x, (ROW,), w, b, EPSILON),
            lambda x, w, b: paddle.nn.functional.layer_norm(x, [ROW], w, b, EPSILON),
        ),
        "rms_norm": (
            1,
            lambda x, w: (x, None, None, w, None, EPSILON, 1, 0.0, 0, 0.0, 0.0),
            lambda x, w: functional.rms_norm(x, (ROW,), w, EPSILON),
            lambda x, w: x * paddle.rsqrt(x.square().mean(-1, keepdim=True) + EPSILON) * w,
        ),
    }
    for name, row in table.items():
        yield from _with_weights(name, dtype, *row)


def _with_weights(
    name: str, dtype: str, weights: int, arrange: Any, theirs: Any, paddles: Any
) -> Iterator[Case]:
    ours = getattr(ops, name)

    def inputs(size: int) -> list[Any]:
        return [normal(rows(size), dtype), *(normal(ROW, dtype) for _ in range(weights))]

    def pullback(*arrays: Any) -> Callable[[], Any]:
        _, pull = ops.vjp(ours, *arrange(*arrays[:-1]))
        # rms_norm's second result is absent here.
        grads = (arrays[-1], None) if name == "rms_norm" else arrays[-1:]
        return lambda: pull(*grads)

    forward = {
        "opgen": plain(lambda *arrays: ours(*arrange(*arrays))),
        "torch": plain(theirs),
        "paddle": plain(paddles),
    }
    backward = {
        "opgen": pullback,
        "torch autograd": gradients.of_torch(theirs),
        "paddle": gradients.of_paddle(paddles),
    }
    if name in _TORCH_ROW_GRADIENTS:
        backward["torch"] = _TORCH_ROW_GRADIENTS[name]
    yield Case(f"{name} {dtype}", inputs, forward)
    yield Case(f"{name}_grad {dtype}", lambda n: [*inputs(n), normal(rows(n), dtype)], backward)


def _layer_norm_backward(x: Any, w: Any, b: Any, g: Any) -> Callable[[], Any]:
    _, mean, scale = aten.native_layer_norm(x, (ROW,), w, b, EPSILON)
    backward = aten.native_layer_norm_backward.default
    return lambda: backward(g, x, (ROW,), mean, scale, w, b, (True, True, True))


_TORCH_ROW_GRADIENTS = {
    "softmax": _direct(
        lambda x: torch.softmax(x, -1),
        lambda x, out, g: torch._softmax_backward_data(g, out, -1, x.dtype),
    ),
    "layer_norm": _layer_norm_backward,
}


def _adam(dtype: str) -> Case:
    """One step with moments in the dtype that each library keeps them in."""

    def inputs(size: int) -> list[Any]:
        scalars = [np.array([value], np.float32) for value in (0.1, 0.9, 0.999)]
        return [normal(size, dtype), normal(size, dtype), normal(size), positive(size), *scalars]

    def ours(p: Any, g: Any, first: Any, second: Any, rate: Any, b1: Any, b2: Any) -> Any:
        return ops.adam_(p, g, rate, first, second, None, b1, b2, None, None)[0]

    def torchs(p: Any, g: Any, first: Any, second: Any, *_: Any) -> Callable[[], Any]:
        lists = [p], [g], [first.to(p.dtype)], [second.to(p.dtype)], [], [torch.tensor(1.0)]
        options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.999, "weight_decay": 0.0, "eps": 1e-8}
        return lambda: torch._fused_adam_(*lists, **options, amsgrad=False, maximize=False) or p

    def paddles(p: Any, g: Any, first: Any, second: Any, rate: Any, b1: Any, b2: Any) -> Any:
        options = 0.9, 0.999, 1e-8, False, 1000, False, False, False
        return native.adam_(p, g, rate, first, second, None, b1, b2, None, None, *options)[0]

    return Case(
        f"adam_ {dtype}", inputs, {"opgen": plain(ours), "torch": torchs, "paddle": plain(paddles)}
    )


def cases() -> Iterator[Case]:
    for dtype in ("float32", "bfloat16"):
        for name in _UNARY:
            yield from _unary(name, dtype)
        for name in ("sum", "max"):
            for label, axes in (("first axis", (0,)), ("last axis", (1,)), ("all axes", (0, 1))):
                yield _reduction(name, label, axes, dtype)
        yield from _rowwise(dtype)
        yield _adam(dtype)

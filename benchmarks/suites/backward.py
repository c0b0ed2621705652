"""Both gradients of a float32 op. Peers run their autograd, and the same maths as array code."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks import gradients
from benchmarks.case import ROW, Case, Prepare, normal, rows


def _maximum(xp: Any, x: Any, y: Any, out: Any, g: Any) -> Any:
    shared = xp.where(x == y, g / 2, g)
    return shared * (x >= y), shared * (y >= x)


def _divide(xp: Any, x: Any, y: Any, out: Any, g: Any) -> Any:
    x_grad = g / y
    return x_grad, -x_grad * out


_BY_HAND = {
    "multiply": lambda xp, x, y, out, g: (g * y, g * x),
    "divide": _divide,
    "maximum": _maximum,
    "copysign": lambda xp, x, y, out, g: (g * xp.sign(x * out), xp.zeros_like(y)),
}


def _by_hand(xp: Any, name: str) -> Prepare:
    def prepare(x: Any, y: Any, g: Any) -> Callable[[], Any]:
        out = getattr(xp, name)(x, y)

        def backward() -> Any:
            x_grad, y_grad = _BY_HAND[name](xp, x, y, out, g)
            return x_grad, y_grad.sum(0) if y_grad.ndim > y.ndim else y_grad

        return backward

    return prepare


def cases() -> Iterator[Case]:
    for name in _BY_HAND:
        runs = {
            "opgen": gradients.of_opgen(ops, getattr(ops, name)),
            "numpy": _by_hand(np, name),
            "torch": _by_hand(torch, name),
            "torch autograd": gradients.of_torch(getattr(torch, name)),
            "paddle": gradients.of_paddle(getattr(paddle._C_ops, name)),
        }
        yield Case(f"{name}_grad", lambda n: [normal(rows(n)) for _ in range(3)], runs)
        yield Case(
            f"{name}_grad, broadcast row",
            lambda n: [normal(rows(n)), normal(ROW), normal(rows(n))],
            runs,
        )

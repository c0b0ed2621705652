"""The backward pass alone, in each library. The last array is the incoming gradient."""

from collections.abc import Callable
from typing import Any

from benchmarks.case import Prepare


def of_opgen(package: Any, function: Callable[..., Any], arrange: Any = None) -> Prepare:
    """The op's pullback. `arrange` makes its arguments from the arrays, if they are not those."""

    def prepare(*arrays: Any) -> Callable[[], Any]:
        *inputs, grad = arrays
        _, pullback = package.vjp(function, *(arrange(*inputs) if arrange else inputs))
        return lambda: pullback(grad)

    return prepare


def of_torch(function: Callable[..., Any]) -> Prepare:
    import torch

    def prepare(*arrays: Any) -> Callable[[], Any]:
        inputs = [array.requires_grad_() for array in arrays[:-1]]
        out = function(*inputs)
        return lambda: torch.autograd.grad(out, inputs, arrays[-1], retain_graph=True)

    return prepare


def of_paddle(function: Callable[..., Any]) -> Prepare:
    import paddle

    def prepare(*arrays: Any) -> Callable[[], Any]:
        inputs = list(arrays[:-1])
        for array in inputs:
            array.stop_gradient = False
        out = function(*inputs)
        return lambda: paddle.grad([out], inputs, [arrays[-1]], retain_graph=True)

    return prepare

"""Records a call with PyTorch's autograd."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C._functorch import TransformType, get_interpreter_stack
from torch.autograd import forward_ad

from opgen.runtime.frameworks.tape import Tape


def is_recorded(tensors: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor.requires_grad:
                return True
    # A forward-mode tangent must reach the Function, which refuses it, or it is silently dropped.
    return forward_ad._current_level >= 0 and any(
        forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors
    )


def is_transformed(tensors: Sequence[Any]) -> bool:
    """Returns whether `torch.func` may differentiate the tensors, whatever `requires_grad` says."""
    if not ((levels := get_interpreter_stack()) and tensors and torch.is_grad_enabled()):
        return False
    return all(level.key() in (TransformType.Grad, TransformType.Vmap) for level in levels)


def record_transformed(tape: Tape, args: Sequence[Any]) -> Sequence[Any]:
    return tape.unflatten(TransformedOp.apply(tape, *tape.flatten(args)))


def record(tape: Tape, args: Sequence[Any]) -> Sequence[Any]:
    return tape.unflatten(GeneratedOp.apply(tape, *tape.flatten(args)))


class GeneratedOp(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, tape: Tape, *inputs: Any) -> tuple[Any, ...]:
        outputs, saved = tape.forward(inputs)
        ctx.tape = tape
        ctx.save_for_backward(*saved)
        ctx.set_materialize_grads(False)
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return None, *ctx.tape.backward(ctx.saved_tensors, grads, ctx.needs_input_grad[1:])


class TransformedOp(GeneratedOp):
    """The same Function in the form that `torch.func` needs, which is slower to call."""

    generate_vmap_rule = True

    @staticmethod
    def forward(tape: Tape, *inputs: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return tuple(tape.forward(inputs)[0])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> None:
        ctx.tape = inputs[0]
        ctx.save_for_backward(*ctx.tape.saved(inputs[1:], outputs))
        ctx.set_materialize_grads(False)

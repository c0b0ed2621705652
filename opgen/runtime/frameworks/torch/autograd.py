"""Records a call with PyTorch's autograd."""

from collections.abc import Sequence
from typing import Any

import torch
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

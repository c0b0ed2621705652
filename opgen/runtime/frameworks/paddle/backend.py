"""Paddle's tensors as a back end. Memory crosses by DLPack, and gradients through a PyLayer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from opgen.language import dtypes, seeds
from opgen.language.meta import Meta
from opgen.runtime.call import registry
from opgen.runtime.call.arguments import map_tensors
from opgen.runtime.call.arrays import Needs, Outs, Run, on_host
from opgen.runtime.call.keys import PLAN_KEYS
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import infer
from opgen.runtime.frameworks.tape import Differentiable, Tape
from opgen.runtime.spec import Formula


def _layout(tensor: Any) -> Any:
    """Returns a tensor's plan key. Shapes and strides matter only to its NumPy view's plan."""
    return tensor.dtype, tensor.place.is_cpu_place(), tensor.is_dense()


PLAN_KEYS[paddle.Tensor] = PLAN_KEYS[paddle.base.framework.EagerParamBase] = _layout


class Paddle(Differentiable):
    def owns(self, array: Any) -> bool:
        return isinstance(array, paddle.Tensor)

    def empty(self, meta: Meta, like: Any) -> Any:
        return _from_numpy(np.empty(meta.shape, meta.dtype))

    def from_numpy(self, array: NDArray[Any], like: Any = None) -> Any:
        return _from_numpy(np.array(array, order="C"))

    def to_numpy(self, array: Any) -> NDArray[Any]:
        return _to_numpy(array)

    def copy(self, target: Any, source: Any) -> None:
        paddle.assign(source.astype(target.dtype), target)

    def may_overlap(self, first: Any, second: Any) -> bool:
        return np.may_share_memory(_to_numpy(first), _to_numpy(second))

    def overlap(self, first: Any, second: Any) -> bool:
        return np.shares_memory(_to_numpy(first), _to_numpy(second))

    def plan(self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        for name, tensor in registry.named_arrays(op, args, outs):
            if not (tensor.is_dense() and tensor.place.is_cpu_place()):
                raise TypeError(f"{op.name}: {name} must be a dense Paddle tensor on the CPU")
        infer(op, args)

        def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
            tensors = self.tensors_in(args + (outs or ()))
            if paddle.is_grad_enabled() and not all(tensor.stop_gradient for tensor in tensors):
                return self._record(op, args, outs, needs)
            results = _compute(op, args, outs, needs)
            for target in self.tensors_in(outs or ()):
                target._bump_inplace_version()
            return results

        return run

    def _record(self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Sequence[Any]:
        if outs is not None:
            targets = self.tensors_in(outs)
            self._check_outs(infer(op, args), args, outs)
            self.check_targets(op, targets)
            for target in targets:
                if not target.is_contiguous() or (target.is_leaf and not target.stop_gradient):
                    raise ValueError(
                        f"{op.name}: while gradients are recorded, a tensor to be written must be "
                        "contiguous, and must not be a leaf that needs a gradient"
                    )
            args = self.spare(op, args, targets)
        tape = Tape(self, op, _compute, needs)
        inputs = tape.flatten(args)
        outputs = GeneratedOp.apply([_Anchor.apply(*inputs), *inputs], tape=tape)
        results = tape.unflatten(outputs if isinstance(outputs, tuple) else [outputs])
        return results if outs is None else self.write(outs, results)


class _Anchor(paddle.autograd.PyLayer):  # type: ignore[misc]
    """An empty tensor that depends on all of an op's inputs.

    `paddle.grad` refuses a PyLayer's gradient for an argument that it was not asked about, and does
    not say which those are. It judges a list by its first tensor, so this one leads the inputs.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        ctx.count = len(inputs)
        ctx.set_materialize_grads(False)
        return paddle.empty([0])

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[None, ...]:
        return (None,) * ctx.count


class GeneratedOp(paddle.autograd.PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, anchored: list[Any], tape: Tape) -> tuple[Any, ...]:
        inputs = anchored[1:]
        outputs, saved = tape.forward(inputs)
        ctx.tape, ctx.needed = tape, [not tensor.stop_gradient for tensor in inputs]
        ctx.save_for_backward(*saved)
        # A PyLayer does not notice by itself that a saved tensor has been overwritten.
        ctx.versions = [tensor.inplace_version for tensor in saved]
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(
            *(t for t in outputs if dtypes.kind(dtypes.name_of(t.dtype)) in "bi")
        )
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        tape, saved = ctx.tape, ctx.saved_tensor() or ()
        if [tensor.inplace_version for tensor in saved] != ctx.versions:
            raise RuntimeError(f"{tape.op.name}: a tensor that its gradient needs was overwritten")
        return ([None, *tape.backward(saved, grads, ctx.needed)],)


def _compute(op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Sequence[Any]:
    if isinstance(op.kernel, Formula):
        results = op.run(_to_numpy(args), _to_numpy(outs), needs)
    else:
        with on_host(), seeds.drawn_from(seeds.SOURCE.get() or _draw_seed):
            results = op.run(_to_numpy(args), _to_numpy(outs), needs)
    return [
        map_tensors(_from_numpy, result) if out is None or result is None else out
        for out, result in zip(outs or [None] * len(results), results, strict=True)
    ]


def _draw_seed() -> int:
    return int(paddle.randint(0, 2**31 - 1, [2]).numpy() @ (2**32, 1))


def _to_numpy(value: Any) -> Any:
    """Returns a NumPy view of each tensor. The dtypes that NumPy lacks cross as bits."""
    if not isinstance(value, paddle.Tensor):
        return type(value)(map(_to_numpy, value)) if type(value) in (list, tuple) else value
    if (name := dtypes.name_of(value.dtype)) in dtypes.EXTENSIONS:
        bits = value.detach().view(dtypes.bits_as(name))
        return np.from_dlpack(bits).view(dtypes.numpy_dtype(name))
    return np.from_dlpack(value.detach())


def _from_numpy(array: NDArray[Any]) -> Any:
    if min(array.strides, default=0) < 0:
        array = array.copy()
    if (name := dtypes.name_of(array.dtype)) in dtypes.EXTENSIONS:
        return paddle.from_dlpack(array.view(dtypes.bits_as(name))).view(getattr(paddle, name))
    return paddle.from_dlpack(array)

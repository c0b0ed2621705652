"""Makes a case's forward and backward calls in each library, checks them, and times them."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import torch
import torch._dynamo.config
import torch._functorch.config

from benchmarks.gpu import timing
from benchmarks.gpu.cases import Case, by_label
from benchmarks.gpu.timing import Time

Function = Callable[..., Any]
# The relative error that a result may have in norm, against PyTorch's in a wider dtype.
_TOLERANCES = {torch.bfloat16: 2e-2, torch.float16: 3e-3, torch.float32: 1e-4, torch.float64: 1e-12}


class Result(NamedTuple):
    name: str
    kind: str
    # The least that the call must read and write.
    bytes: int
    # By library.
    times: dict[str, Time]


@cache
def _compiled(label: str) -> Function:
    # The backward pass runs many times over, so it may not overwrite what was saved for it.
    torch._functorch.config.donated_buffer = False
    # Cases share code objects, and past this limit PyTorch would run them eagerly.
    torch._dynamo.config.recompile_limit = len(by_label()) * 2
    torch._dynamo.config.accumulated_recompile_limit = len(by_label()) * 2
    theirs = by_label()[label].theirs
    return torch.compile(lambda *tensors: theirs(*tensors), dynamic=False, fullgraph=True)


def _tensors(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def _forward(function: Function, inputs: list[Any], grad: Any) -> Function:
    return partial(function, *inputs)


def _backward(function: Function, inputs: list[Any], grad: Any) -> Function:
    """The backward pass alone, through PyTorch's autograd in every library."""
    tensors = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    out, leaves = function(*tensors), [x for x in tensors if x.requires_grad]
    return partial(torch.autograd.grad, out, leaves, grad.to(out.dtype), retain_graph=True)


def _check(case: Case, prepare: Function, inputs: list[Any], grad: Any) -> None:
    """Holds opgen to PyTorch's result in a wider dtype, or to twice PyTorch's own error."""
    wide = torch.float32 if case.dtype.itemsize == 2 else torch.float64

    def computed(function: Function, dtype: torch.dtype | None = None) -> list[Any]:
        own = [x.to(dtype) if dtype and x.is_floating_point() else x for x in inputs]
        # An in-place op must not change the inputs, and a view must keep its strides.
        own = [x.clone() if x.is_contiguous() else x for x in own]
        return _tensors(prepare(function, own, grad)())

    found = computed(case.theirs, wide), computed(case.ours), computed(case.theirs)
    for exact, *others in zip(*found, strict=True):
        ours, theirs = (float((x.to(wide) - exact).norm() / exact.norm()) for x in others)
        if not ours <= max(_TOLERANCES[case.dtype], 2 * theirs):
            raise ArithmeticError(
                f"opgen's error is {ours:.2g} in norm, and PyTorch's {theirs:.2g}"
            )


def results(
    case: Case, elements: int, peers: tuple[str, ...], repeats: int | None
) -> Iterator[Result]:
    """The forward and the backward pass. With no `repeats`, each runs once and is not timed."""
    torch.manual_seed(0)
    inputs = case.draw(elements)
    outputs = _tensors(case.ours(*inputs))
    grad = (torch.rand(outputs[0].shape, device="cuda") + 0.5).to(case.dtype)
    read, full = sum(x.nbytes for x in inputs), inputs[0].nbytes
    passes = [("", _forward, read + sum(x.nbytes for x in outputs) + case.hidden * full)]
    if case.has_backward:
        saved = read if case.saved is None else case.saved * full
        passes.append((" backward", _backward, saved + grad.nbytes + read))
    for suffix, prepare, moved in passes:
        _check(case, prepare, inputs, grad)
        calls = {"opgen": prepare(case.ours, inputs, grad)}
        if "eager" in peers:
            calls["eager"] = prepare(case.theirs, inputs, grad)
        if "compiled" in peers:
            calls["compiled"] = prepare(_compiled(case.label), inputs, grad)
        if "cupy" in peers and case.cupy and not suffix:
            import cupy

            calls["cupy"] = partial(getattr(cupy, case.cupy), *map(cupy.from_dlpack, inputs))
        for call in calls.values():
            call()
        times = {name: timing.measure(call, repeats) for name, call in calls.items() if repeats}
        yield Result(case.label + suffix, case.kind + suffix, moved, times)


def run(
    elements: int, peers: tuple[str, ...], repeats: int, label: str, is_timed: bool
) -> list[Result]:
    try:
        return list(results(by_label()[label], elements, peers, repeats if is_timed else None))
    finally:
        # The other processes need the memory.
        torch.cuda.empty_cache()

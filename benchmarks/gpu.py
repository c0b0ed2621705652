"""Times ops on a GPU beside PyTorch and CuPy, and says which of the targets are met."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import click
import cupy
import torch

import opgen_ops as ops

Function = Callable[[], Any]
# Launches between two events. They overlap their own Python overhead, which is timed apart.
BATCH = 10
SMALL_CALLS = 200
# By opgen's name, PyTorch's and CuPy's.
BINARY = {
    "add": ("add", "add"),
    "multiply": ("mul", "multiply"),
    "divide": ("div", "divide"),
    "maximum": ("maximum", "maximum"),
    "copysign": ("copysign", "copysign"),
    "remainder": ("remainder", "remainder"),
    "elementwise_pow": ("pow", "power"),
}


class Case(NamedTuple):
    name: str
    opgen: Function
    torch: Function
    cupy: Function | None = None
    # The bytes that a contiguous op reads and writes.
    traffic: int = 0
    is_gradient: bool = False


class Timing(NamedTuple):
    case: Case
    speedup: float
    # As a share of a copy's.
    bandwidth: float


def draw(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return (torch.rand(shape, device="cuda") + 0.5).to(dtype)


def binary(name: str, label: str, x: torch.Tensor, y: torch.Tensor, traffic: int = 0) -> Case:
    in_torch, in_cupy = BINARY[name]
    peer = None
    if x.dtype != torch.bfloat16:
        peer = partial(getattr(cupy, in_cupy), cupy.from_dlpack(x), cupy.from_dlpack(y))
    own, theirs = partial(getattr(ops, name), x, y), partial(getattr(torch, in_torch), x, y)
    return Case(f"{name} {label}", own, theirs, peer, traffic)


def gradient(name: str, label: str, x: torch.Tensor, y: torch.Tensor) -> Case:
    """PyTorch runs its own backward pass, on a graph that is built once."""
    out_grad, leaves = draw(*x.shape, dtype=x.dtype), [t.detach().requires_grad_() for t in (x, y)]
    out = getattr(torch, BINARY[name][0])(*leaves)
    _, pullback = ops.vjp(getattr(ops, name), x, y)
    theirs = partial(torch.autograd.grad, out, leaves, out_grad, retain_graph=True)
    return Case(f"{name}_grad {label}", partial(pullback, out_grad), theirs, is_gradient=True)


def bias_gradient(label: str, x: torch.Tensor, y: torch.Tensor) -> Case:
    """Only y's: for x's, PyTorch hands back the tensor that it was given."""
    out_grad, leaf = draw(*x.shape), y.detach().requires_grad_()
    theirs = partial(torch.autograd.grad, x + leaf, leaf, out_grad, retain_graph=True)
    own = partial(ops.add_grad, x, y, out_grad, needs=["y_grad"])
    return Case(f"add_grad {label}", lambda: own()[1:], theirs, is_gradient=True)


def cases(rows: int, columns: int) -> Iterator[Case]:
    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.float64):
        x, y = (draw(rows, columns, dtype=dtype) for _ in range(2))
        label = str(dtype).removeprefix("torch.")
        for name in BINARY if dtype == torch.float32 else ("add", "multiply"):
            yield binary(name, label, x, y, traffic=3 * x.nbytes)
    x = draw(rows, columns)
    yield binary("add", "transposed", x, draw(columns, rows).T)
    yield binary("add", "strided", x, draw(rows, 2 * columns)[:, ::2])
    for label, y in (("row", draw(columns)), ("column", draw(rows, 1)), ("0-d", draw())):
        yield binary("add", label, x, y)
        yield bias_gradient(label, x, y)
        yield from (gradient(name, label, x, y) for name in ("multiply", "divide"))


def seconds(function: Function, repeats: int) -> float:
    """The median time that a call takes on the GPU. All three libraries use the default stream."""

    def batch() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # With work already queued, the first event does not wait for Python.
        function()
        start.record()
        for _ in range(BATCH):
            function()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / BATCH

    return statistics.median(batch() for _ in range(repeats))


def seconds_on_host(function: Function, repeats: int) -> float:
    def batch() -> float:
        function()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(SMALL_CALLS):
            function()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / SMALL_CALLS

    return statistics.median(batch() for _ in range(repeats))


def measure(case: Case, copy_rate: float, repeats: int) -> Timing:
    # PyTorch's sums are not compensated, so they are the less exact side.
    tolerance = {"rtol": 1e-4, "atol": 0.0} if case.is_gradient else {}
    torch.testing.assert_close(case.opgen(), case.torch(), **tolerance)
    own, theirs = seconds(case.opgen, repeats), seconds(case.torch, repeats)
    timing = Timing(case, theirs / own, case.traffic / own / copy_rate)
    in_cupy = f"{seconds(case.cupy, repeats) * 1e6:.1f}" if case.cupy else ""
    share = f"{timing.bandwidth:.0%}" if case.traffic else ""
    show(case.name, f"{own * 1e6:.1f}", f"{theirs * 1e6:.1f}", in_cupy, timing.speedup, share)
    return timing


def small_calls(repeats: int) -> Iterator[tuple[float, str]]:
    """PyTorch's time over opgen's, for each way to call an op on 16 elements."""
    x, y, out = draw(16), draw(16), draw(16)
    for name, own, theirs in (
        ("small add", partial(ops.add, x, y), partial(torch.add, x, y)),
        ("small add, out=", partial(ops.add, x, y, out=out), partial(torch.add, x, y, out=out)),
        ("small add, in place", partial(ops.add_, x, y), partial(x.add_, y)),
    ):
        expected = x + y
        torch.testing.assert_close(own(), expected)
        first, second = seconds_on_host(own, repeats), seconds_on_host(theirs, repeats)
        show(name, f"{first * 1e6:.1f}", f"{second * 1e6:.1f}", "", second / first, "")
        yield second / first, name


def show(name: str, own: str, theirs: str, in_cupy: str, speedup: float, share: str) -> None:
    print(f"{name:<26}{own:>10}{theirs:>10}{in_cupy:>10}{speedup:>9.2f}x{share:>10}")


def judge(target: str, least: float, results: list[tuple[float, str]]) -> None:
    worst, name = min(results)
    print(f"{'met' if worst >= least else 'MISSED':<8}{target}: the worst is {name}, {worst:.2f}")


@click.command(help=__doc__)
@click.option("--log-size", default=26, help="Arrays have 2 to this power of elements.")
@click.option("--repeats", default=15, help="Batches to take the median of.")
def main(log_size: int, repeats: int) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch finds no GPU")
    torch.manual_seed(0)
    source, target = draw(2**log_size), draw(2**log_size)
    copy_rate = 2 * source.nbytes / seconds(partial(target.copy_, source), repeats)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, CuPy {cupy.__version__}")
    print(f"2^{log_size} elements; a copy moves {copy_rate / 1e9:.0f} GB/s; times are in µs\n")
    print(f"{'':<26}{'opgen':>10}{'PyTorch':>10}{'CuPy':>10}{'speed-up':>10}{'of a copy':>10}")
    rows = 2 ** (log_size // 2)
    timings = [measure(case, copy_rate, repeats) for case in cases(rows, 2**log_size // rows)]
    small = list(small_calls(repeats))
    print()
    contiguous = [(t.bandwidth, t.case.name) for t in timings if t.case.traffic]
    gradients = [(t.speedup, t.case.name) for t in timings if t.case.is_gradient]
    judge("contiguous ops at 0.9 of a copy's bandwidth", 0.9, contiguous)
    judge("no case under 0.95x of PyTorch", 0.95, [(t.speedup, t.case.name) for t in timings])
    judge("broadcast gradients at 1.5x of PyTorch", 1.5, gradients)
    judge("a small call at 0.5x of PyTorch", 0.5, small)


if __name__ == "__main__":
    main()

"""Times ops on a GPU beside eager PyTorch, torch.compile and CuPy, and judges the targets."""

import importlib.util
import re
import statistics
from collections.abc import Iterator
from functools import partial

import click
import torch

import opgen_ops as ops
from benchmarks.gpu import calls, timing, workers
from benchmarks.gpu.calls import Result
from benchmarks.gpu.cases import by_label

_LIBRARIES = ("opgen", "eager", "compiled", "cupy")
_HEADINGS = (*_LIBRARIES, "speed-up", "of a copy", *(f"host {name}" for name in _LIBRARIES[:3]))


def _speedup(result: Result, peers: tuple[str, ...] = ("eager", "compiled")) -> float:
    theirs = min(time.kernel for name, time in result.times.items() if name in peers)
    return theirs / result.times["opgen"].kernel


def _share(result: Result, copy_rate: float) -> float:
    return result.bytes / result.times["opgen"].kernel / copy_rate


def _show(name: str, *cells: str) -> None:
    widths = (max(len(heading), 8) + 1 for heading in _HEADINGS)
    print(f"{name:<40}" + "".join(map(str.rjust, cells, widths)), flush=True)


def _show_result(result: Result, copy_rate: float) -> None:
    def microseconds(field: str, names: tuple[str, ...]) -> Iterator[str]:
        for time in map(result.times.get, names):
            yield f"{getattr(time, field) * 1e6:.1f}" if time else ""

    ratios = f"{_speedup(result):.2f}x", f"{_share(result, copy_rate):.0%}"
    _show(
        result.name,
        *microseconds("kernel", _LIBRARIES),
        *ratios,
        *microseconds("host", _LIBRARIES[:3]),
    )


def _small_calls(repeats: int) -> Iterator[tuple[float, str]]:
    """PyTorch's time on the host over opgen's, for each way to call an op on 16 elements."""
    x, y, out = (torch.rand(16, device="cuda") for _ in range(3))
    for name, own, theirs in (
        ("small add", partial(ops.add, x, y), partial(torch.add, x, y)),
        ("small add, out=", partial(ops.add, x, y, out=out), partial(torch.add, x, y, out=out)),
        ("small add, in place", partial(ops.add_, x, y), partial(x.add_, y)),
    ):
        expected = x + y
        torch.testing.assert_close(own(), expected)
        first, second = (timing.measure(call, 5 * repeats).host for call in (own, theirs))
        _show(name, *[""] * 6, f"{first * 1e6:.1f}", f"{second * 1e6:.1f}")
        yield second / first, name


def _judge(target: str, least: float, figures: list[tuple[float, str]]) -> None:
    if figures:
        worst, name = min(figures)
        print(f"{'met' if worst >= least else 'MISSED':<8}{target}: {worst:.2f} for {name}")


@click.command(help=__doc__)
@click.option("--log-size", default=26, help="Arrays have about 2 to this power of elements.")
@click.option("--repeats", default=7, type=click.IntRange(1), help="Batches to take the median of.")
@click.option("--only", default="", help="A regular expression for the names of the cases.")
@click.option(
    "--jobs", default=workers.DEFAULT_JOBS, type=click.IntRange(1), help="Processes that compile."
)
@click.option("--compile/--no-compile", "compiles", default=True, help="Time torch.compile too.")
def main(log_size: int, repeats: int, only: str, jobs: int, compiles: bool) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch finds no GPU")
    peers = ("eager", *["compiled"] * compiles, *["cupy"] * bool(importlib.util.find_spec("cupy")))
    copy_rate = timing.copy_bandwidth(2**log_size, repeats)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, 2^{log_size} elements")
    print(f"A copy moves {copy_rate / 1e9:.0f} GB/s. Times are in µs.\n")
    _show("", *_HEADINGS)
    labels = [label for label in by_label() if re.search(only, label)]
    results, failures = [], 0
    for label, found in workers.each(partial(calls.run, 2**log_size, peers, repeats), labels, jobs):
        if isinstance(found, str):
            print(f"{label:<40}FAILED: {found}", flush=True)
            failures += 1
            continue
        results += found
        for result in found:
            _show_result(result, copy_rate)
    small = list(_small_calls(repeats))
    print()
    dense = [r for r in results if r.kind.startswith(("pointwise", "row-wise"))]
    speedups = [(_speedup(result), result.name) for result in results]
    summing = [(_speedup(r, ("eager",)), r.name) for r in results if r.kind == "broadcast backward"]
    means = [(statistics.geometric_mean(s for s, _ in speedups), "all cases")] if results else []
    _judge(
        "pointwise and row-wise ops at 0.9 of a copy",
        0.9,
        [(_share(r, copy_rate), r.name) for r in dense],
    )
    _judge("a geometric mean of 1.0x the faster PyTorch", 1.0, means)
    _judge("no case under 0.85x the faster PyTorch", 0.85, speedups)
    _judge("broadcast gradients at 1.5x eager PyTorch", 1.5, summing)
    _judge("a small call at 0.5x PyTorch", 0.5, small)
    if failures:
        raise click.ClickException(f"{failures} of {len(labels)} cases failed")


if __name__ == "__main__":
    main()

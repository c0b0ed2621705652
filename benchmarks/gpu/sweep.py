"""Times opgen with other values of each launch constant in opgen/runtime/cuda/plan/tuning.py."""

import re
import statistics
from functools import partial
from typing import Any

import click
import torch

from benchmarks.gpu import calls, workers
from benchmarks.gpu.calls import Result
from benchmarks.gpu.cases import by_label
from opgen.runtime.call.package import PACKAGES
from opgen.runtime.cuda.plan.tuning import TUNING, Tuning

_POINTWISE = r"^(multiply|gelu) (bfloat16|float32)"
_HELD = r"^(softmax (128|768|4096) bfloat16|(softmax|rms_norm) 4096 float32)"
_NORMS = r"^layer_norm (768|4096|8192) bfloat16|^rms_norm 4096 float32"
_SUMS = r"^sum, (first axis|all axes) bfloat16|^multiply row"
# By constant, the other values to try and the cases that it bears on.
TRIALS: dict[str, tuple[tuple[Any, ...], str]] = {
    "threads": ((128, 512), f"{_POINTWISE}|{_HELD}"),
    "loads": ((1, 2, 8), f"{_POINTWISE}|^sum, last axis bfloat16"),
    "packs": ((2, 8), _HELD),
    "groups": (((1, 4, 32, 256, 1024),), _HELD),
    "long_row_threads": ((256, 512), r"^softmax (50257|128256)"),
    "full_grid": ((528, 2048, 4096), _SUMS),
    "column_packs": ((1, 4), _NORMS),
    "column_blocks": ((132, 396, 528), _NORMS),
    "tile_rows": ((16, 64), r"^add transposed"),
}

Trial = tuple[str, Any, str]


def _run(elements: int, repeats: int, trial: Trial, is_timed: bool) -> list[Result]:
    constant, value, label = trial
    vars(TUNING).update(vars(Tuning()) | {constant: value})
    for package in PACKAGES.values():
        for op in package.ops.values():
            op._plans.clear()
    return calls.run(elements, (), repeats, label, is_timed)


def _trials(only: str) -> list[Trial]:
    """For each constant and case, the present value comes first."""
    return [
        (constant, value, label)
        for constant, (values, pattern) in TRIALS.items()
        if re.search(only, constant)
        for value in dict.fromkeys((getattr(TUNING, constant), *values))
        for label in by_label()
        if re.search(pattern, label)
    ]


@click.command(help=__doc__)
@click.option("--log-size", default=26, help="Arrays have about 2 to this power of elements.")
@click.option("--repeats", default=5, type=click.IntRange(1), help="Batches to take the median of.")
@click.option("--only", default="", help="A regular expression for the names of the constants.")
@click.option(
    "--jobs", default=workers.DEFAULT_JOBS, type=click.IntRange(1), help="Processes that compile."
)
def main(log_size: int, repeats: int, only: str, jobs: int) -> None:
    if not torch.cuda.is_available():
        raise click.ClickException("PyTorch finds no GPU")
    print(f"{torch.cuda.get_device_name()}: µs on the GPU, and speed-up over the present value")
    present: dict[tuple[str, str], float] = {}
    gains: dict[tuple[str, Any], list[float]] = {}
    failures = 0
    for (constant, value, label), found in workers.each(
        partial(_run, 2**log_size, repeats), _trials(only), jobs
    ):
        setting = f"{constant} = {value}"
        if isinstance(found, str):
            print(f"{setting:<28} {label:<40}FAILED: {found}", flush=True)
            failures += 1
            continue
        for result in found:
            time = result.times["opgen"].kernel
            gain = present.setdefault((constant, result.name), time) / time
            gains.setdefault((constant, value), []).append(gain)
            print(f"{setting:<28} {result.name:<40}{time * 1e6:9.1f}{gain:7.2f}x", flush=True)
    print("\nThe geometric mean of each value's speed-ups, and the worst of them:")
    for (constant, value), own in gains.items():
        print(
            f"{f'{constant} = {value}':<48}{statistics.geometric_mean(own):7.2f}x{min(own):7.2f}x"
        )
    if failures:
        raise click.ClickException(f"{failures} trials failed")


if __name__ == "__main__":
    main()

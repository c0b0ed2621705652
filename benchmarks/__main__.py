"""Runs the suites, in a process of their own for each number of threads."""

import dataclasses
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import libraries, report

SUITES = (
    "core",
    "layout",
    "backward",
    "catalogue",
    "fused",
    "indexed",
    "copies",
    "random",
    "norms",
    "library",
    "lists",
    "shapes",
    "overheads",
)
_SIZES = 1 << 16, 1 << 24
# These suites also run at a size that fits in a cache, and at which a second thread barely pays.
_MAIN_SUITES, _MIDDLE_SIZE = ("core", "layout", "backward", "catalogue", "fused"), 98 << 10
_PATH = click.Path(path_type=Path)


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--threads", multiple=True, type=int, help="Repeatable. Default: 1, and all cores.")
@click.option("--size", "sizes", multiple=True, type=int, help="Elements. Repeatable.")
@click.option("--only", default="", help="A regular expression for the names of the cases.")
@click.option("--log", type=_PATH, help="Keep every timing here, and skip the cases already in it.")
@click.option("--chart", type=_PATH, help="Write an SVG here.")
@click.option("--avx2", is_flag=True, help="Keep every library from using AVX-512.")
@click.option("--worker", is_flag=True, hidden=True)
def main(suites, threads, sizes, only, log, chart, avx2, worker):
    """Times opgen beside NumPy, PyTorch, Paddle and JAX, and prints Markdown."""
    if worker:
        _work(suites, threads[0], sizes, only, log)
        return
    with tempfile.TemporaryDirectory() as folder:
        log = log or Path(folder, "log")
        log.touch()
        command = [sys.executable, "-m", "benchmarks", "--worker", *(suites or SUITES)]
        command += f"--only={only}", f"--log={log}", *(f"--size={size}" for size in sizes)
        for count in threads or sorted({1, len(os.sched_getaffinity(0))}):
            environment = libraries.environment(count) | (libraries.AVX2 if avx2 else {})
            subprocess.run([*command, f"--threads={count}"], env=environment, check=True)
        results, overheads = _read(log)
    if results:
        click.echo(f"{report.summary(results)}\n{report.tables(results)}")
    if overheads:
        click.echo(report.table(["At one thread", "Measured"], overheads))
    if chart:
        chart.write_text(report.chart(results))


def _read(log):
    records = [json.loads(line) for line in log.read_text().splitlines()]
    results = [report.Result(**record) for record in records if isinstance(record, dict)]
    return results, [record for record in records if isinstance(record, list)]


def _work(suites, threads, sizes, only, log):
    libraries.limit_threads(threads)
    from benchmarks import overheads, timing

    results, lines = _read(log)
    done = {(result.case, result.size) for result in results if result.threads == threads}
    with log.open("a", buffering=1) as file:
        for suite in (suite for suite in suites if suite != "overheads"):
            own = sizes or sorted([*_SIZES, *[_MIDDLE_SIZE] * (suite in _MAIN_SUITES)])
            for case in importlib.import_module(f"benchmarks.suites.{suite}").cases():
                for size in own:
                    if re.search(only, case.name) and (case.name, size) not in done:
                        seconds = timing.measure(case, size, threads)
                        result = report.Result(suite, case.name, size, threads, seconds)
                        print(json.dumps(dataclasses.asdict(result)), file=file)
                        click.echo(
                            f"{threads} {size:>9} {case.name:<32} {result.ratio():5.2f}x", err=True
                        )
        if "overheads" in suites and threads == 1 and not lines:
            file.writelines([json.dumps(line) + "\n" for line in overheads.measure()])


main()

"""Runs the suites, in a process of their own for each number of threads."""

import dataclasses
import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click

from benchmarks import libraries, report

SUITES = ("core", "layout", "backward", "catalogue", "fused", "overheads")


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--threads", multiple=True, type=int, help="Repeatable. Default: 1, and all cores.")
@click.option(
    "--size", "sizes", multiple=True, type=int, default=(1 << 16, 1 << 24), help="Elements."
)
@click.option("--only", default="", help="A regular expression for the names of the cases.")
@click.option("--chart", type=click.Path(path_type=Path), help="Write an SVG here.")
@click.option("--worker", is_flag=True, hidden=True)
def main(suites, threads, sizes, only, chart, worker):
    """Times opgen beside NumPy, PyTorch, Paddle and JAX, and prints Markdown."""
    if worker:
        _work(suites, threads[0], sizes, only)
        return
    results, lines = [], []
    for count in threads or sorted({1, len(os.sched_getaffinity(0))}):
        options = [
            "--worker",
            f"--threads={count}",
            f"--only={only}",
            *(f"--size={n}" for n in sizes),
        ]
        command = [sys.executable, "-m", "benchmarks", *(suites or SUITES), *options]
        done = subprocess.run(
            command, env=libraries.environment(count), stdout=subprocess.PIPE, text=True, check=True
        )
        for record in (
            json.loads(line) for line in done.stdout.splitlines() if line.startswith(('{"', '["'))
        ):
            if isinstance(record, dict):
                results.append(report.Result(**record))
            else:
                lines.append(f"| {' | '.join(record)} |")
    if results:
        click.echo(f"{report.summary(results)}\n{report.tables(results)}")
    if lines:
        click.echo("\n".join(["| At one thread | Measured |", "| --- | --- |", *lines]))
    if chart:
        chart.write_text(report.chart(results))


def _work(suites, threads, sizes, only):
    libraries.limit_threads(threads)
    from benchmarks import overheads, timing

    for suite in suites:
        if suite == "overheads":
            for line in overheads.measure() if threads == 1 else ():
                print(json.dumps(line), flush=True)
            continue
        for case in importlib.import_module(f"benchmarks.suites.{suite}").cases():
            for size in sizes if re.search(only, case.name) else ():
                seconds = timing.measure(case, size, threads)
                result = report.Result(suite, case.name, size, threads, seconds)
                print(json.dumps(dataclasses.asdict(result)), flush=True)
                click.echo(f"{threads} {size:>9} {case.name:<32} {result.ratio():5.2f}x", err=True)


main()

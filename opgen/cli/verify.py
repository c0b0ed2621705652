"""`opgen verify`."""

import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import click

from opgen.cli.options import (
    current,
    dtype_option,
    project_options,
    running_references,
    usable_backend,
)
from opgen.codegen import project
from opgen.codegen.project import Project
from opgen.codegen.settings import Settings
from opgen.diagnostics import InputError
from opgen.runtime import backends
from opgen.testing.verify import Options, Report, Subject, subjects, verify


@click.command("verify")
@click.argument("names", metavar="[OP]...", nargs=-1)
@click.option("--backend", default="cpu", help="cpu (default), cuda, cuda-emulated or a plug-in.")
@dtype_option
@click.option("--quick", is_flag=True, help="Two dtypes per op, and fewer layouts.")
@click.option("--full", is_flag=True, help="Every check in every dtype.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks the inputs. Default: 0.")
@click.option("--jobs", "-j", type=click.IntRange(1), default=1, help="Processes. Default: 1.")
@project_options
def verify_command(
    settings: Settings,
    names: tuple[str, ...],
    backend: str,
    chosen: tuple[str, ...],
    quick: bool,
    full: bool,
    seed: int,
    jobs: int,
) -> None:
    """Test ops and their gradients from their declarations."""
    if quick and full:
        raise click.UsageError("--quick and --full exclude each other")
    usable_backend(backend)
    options = Options(chosen, "quick" if quick else "full" if full else "normal", seed)
    loaded = project.load(settings)
    total = len(loaded.select(names))
    counts: Counter[str] = Counter()
    with current(loaded) as fresh, running_references():
        for done, report in enumerate(_reports(fresh, names, backend, options, jobs), 1):
            counts[report.status] += 1
            click.echo(f"[{done:{len(str(total))}}/{total}] {report}")
    click.echo(
        f"{backend}: {counts['ok']} passed, {counts['FAILED']} failed, "
        f"{counts['skipped']} skipped (seed {seed})"
    )
    if counts["FAILED"]:
        sys.exit(1)
    if not counts["ok"]:
        raise InputError(f"nothing was verified: no op asked for runs on {backend} in these dtypes")


def _reports(
    loaded: Project, names: tuple[str, ...], backend: str, options: Options, jobs: int
) -> Iterator[Report]:
    if jobs == 1:
        for subject in subjects(loaded, loaded.import_package(), names):
            yield verify(subject, backends.get(backend), options)
        return
    # A CUDA context does not survive a fork.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        work = partial(_verify_in_worker, loaded.settings, backend, options)
        yield from pool.map(work, [bound.name for bound in loaded.select(names)])
    finally:
        pool.shutdown(cancel_futures=True)


def _verify_in_worker(settings: Settings, backend: str, options: Options, name: str) -> Report:
    return verify(_subjects(settings)[name], backends.get(backend), options)


@cache
def _subjects(settings: Settings) -> dict[str, Subject]:
    loaded = project.load(settings)
    return {subject.name: subject for subject in subjects(loaded, loaded.import_package())}

"""Verifies entries in worker processes, and carries on if one of them dies."""

import multiprocessing
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from queue import SimpleQueue

from opgen.codegen import project
from opgen.codegen.settings import Settings
from opgen.runtime import backends
from opgen.testing.verify import Failure, Options, Report, Subject, subjects, verify

_DIED = (
    "the process died, as from a crash or a lack of memory. "
    "To see how, run `opgen verify {}` without --jobs"
)


def verify_in_workers(
    settings: Settings, names: Iterable[str], backend: str, options: Options, jobs: int
) -> Iterator[Report]:
    """Yields the reports in order. Each worker has its own pool, so a crash fails one entry."""
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
    for _ in range(jobs):
        idle.put(_worker())

    def run(name: str) -> Report:
        worker = idle.get()
        try:
            return worker.submit(_verify, settings, name, backend, options).result()
        except BrokenProcessPool:
            worker = _worker()
            return Report(name, "", failures=[Failure("worker", "any dtype", _DIED.format(name))])
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(jobs)
    try:
        yield from threads.map(run, names)
    finally:
        threads.shutdown(cancel_futures=True)
        for _ in range(jobs):
            idle.get().shutdown()


def _worker() -> ProcessPoolExecutor:
    # A CUDA context does not survive a fork.
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def _verify(settings: Settings, name: str, backend: str, options: Options) -> Report:
    return verify(_subjects(settings)[name], backends.get(backend), options)


@cache
def _subjects(settings: Settings) -> dict[str, Subject]:
    loaded = project.load(settings)
    return {subject.name: subject for subject in subjects(loaded, loaded.import_package())}

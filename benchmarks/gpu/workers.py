"""Compiles in several processes at once, and then lets them time the GPU one after another."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack
from functools import partial
from typing import Any

DEFAULT_JOBS = min(os.cpu_count() or 1, 16)


def _guarded(work: Callable[[Any, bool], Any], is_timed: bool, item: Any) -> Any:
    try:
        return work(item, is_timed)
    except Exception as error:
        return "".join(traceback.format_exception_only(error)).strip()


def each(
    work: Callable[[Any, bool], Any], items: Sequence[Any], jobs: int
) -> Iterator[tuple[Any, Any]]:
    """Each item with the result of `work(item, True)`, or with the text of its error.

    The process that times an item has first called `work(item, False)`, which compiles its kernels.
    """
    if jobs == 1:
        yield from ((item, _guarded(work, True, item)) for item in items)
        return
    # Each process compiles for itself, and would otherwise start a compiler for every core.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    with ExitStack() as stack:
        pool = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
        pools = [stack.enter_context(pool()) for _ in range(min(jobs, len(items)))]
        owned = [(pools[number % len(pools)], item) for number, item in enumerate(items)]
        for future in [own.submit(_guarded, work, False, item) for own, item in owned]:
            future.exception()
        for own, item in owned:
            try:
                yield item, own.submit(_guarded, work, True, item).result()
            except BrokenProcessPool:
                yield item, "the process that had this case died"

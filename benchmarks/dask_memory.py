"""Sends an array several times the workers' memory through generated ops on a local cluster."""

import argparse
import resource
import sys
import time

import dask.array as da
import numpy as np
from dask.utils import format_bytes, parse_bytes
from distributed import LocalCluster

import opgen_ops as ops

WORKERS, COLUMNS, CHUNK_ROWS = 2, 4096, 1024


def peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def pipeline(x: da.Array, weight: np.ndarray) -> da.Array:
    """Pointwise ops, a row-wise one and a reduction. Rows of a softmax sum to 1."""
    return ops.sum(ops.softmax(ops.gelu(ops.multiply(x, weight)), axis=-1), axis=[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory-limit", type=parse_bytes, default="512MiB", help="per worker")
    parser.add_argument("--times", type=int, default=6, help="array size over all workers' memory")
    options = parser.parse_args()

    memory = WORKERS * options.memory_limit
    rows = options.times * memory // (COLUMNS * 4)
    x = da.random.default_rng(0).random((rows, COLUMNS), np.float32, chunks=(CHUNK_ROWS, COLUMNS))
    result = pipeline(x, np.linspace(-2, 2, COLUMNS, dtype=np.float32))
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=options.memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, cluster.get_client() as client:
        start = time.perf_counter()
        columns = result.compute()
        seconds = time.perf_counter() - start
        peak = max(client.run(peak_memory).values())
    np.testing.assert_allclose(columns.sum(dtype=np.float64), rows, rtol=1e-5)

    print(f"array         {format_bytes(x.nbytes)}, {x.nbytes / memory:.1f}x all workers' memory")
    print(f"workers       {WORKERS}, each limited to {format_bytes(options.memory_limit)}")
    print(f"worker's peak {format_bytes(peak)}")
    print(f"time          {seconds:.1f} s, {format_bytes(int(x.nbytes / seconds))}/s")


if __name__ == "__main__":
    main()

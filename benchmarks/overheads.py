"""What the suites do not show: small calls, start-up, bandwidth, memory and scaling."""

import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks import framework_calls
from benchmarks.case import ROW, normal, rows
from benchmarks.indexed.inputs import INPUTS
from benchmarks.projects import generated
from benchmarks.timing import medians

Line = tuple[str, str]
LARGE = 1 << 24
_FIRST_CALL = "import numpy as np, opgen_ops; x = np.ones(16, 'float32'); opgen_ops.add(x, x)"
_EDITED_CALL = (
    "import numpy as np, edited; x = np.ones(16, 'f4'); edited.bias_gelu_residual(x, x, x)"
)


def measure() -> Iterator[Line]:
    for part in (
        _small_calls,
        framework_calls.in_pytorch,
        framework_calls.in_paddle,
        framework_calls.new_shapes,
        _views,
        _start_up,
        _editing,
        _bandwidth,
        _memory,
        _scaling,
        _scatters,
    ):
        yield from part()


def _small_calls() -> Iterator[Line]:
    x, y = normal(16), normal(16)
    a, b, c, d = torch.tensor(x), torch.tensor(y), paddle.to_tensor(x), paddle.to_tensor(y)
    calls = {
        "opgen": lambda: ops.add(x, y),
        "NumPy": lambda: np.add(x, y),
        "PyTorch": lambda: torch.add(a, b),
        "Paddle": lambda: paddle._C_ops.add(c, d),
    }
    times = medians(calls)
    yield "`add` on 16 elements", ", ".join(f"{k} {1e6 * t:.2f} µs" for k, t in times.items())


def _views() -> Iterator[Line]:
    x = normal((8, 16, 32))
    strided = x[:, ::2]
    calls = {
        "`reshape`": lambda: ops.reshape(x, [128, 32]),
        "`transpose`": lambda: ops.transpose(x, [2, 0, 1]),
        "`unsqueeze`": lambda: ops.unsqueeze(x, [0]),
        "`slice`": lambda: ops.slice(x, [1], [2], [9], [1], []),
        "`split_with_num` in two": lambda: ops.split_with_num(x, 2, -1),
        "`transpose` of a strided array": lambda: ops.transpose(strided, [2, 0, 1]),
    }
    times = (f"{label} {1e6 * t:.1f} µs" for label, t in medians(calls).items())
    yield "A view of a NumPy array, on a shape seen before", ", ".join(times)


def _process(*args: str, repeats: int = 5, **variables: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *args], check=True, env=os.environ | variables, capture_output=True
        )
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def _start_up() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as cache:
        cold = _process("-c", _FIRST_CALL, repeats=1, OPGEN_CACHE_DIR=cache)
        other = _process(
            "-c", _FIRST_CALL.replace("add", "elementwise_pow"), repeats=1, OPGEN_CACHE_DIR=cache
        )
        warm = _process("-c", _FIRST_CALL, OPGEN_CACHE_DIR=cache)
    theirs = _process("-c", "import torch; x = torch.ones(16); x + x")
    bare, whole = (_process("-c", f"import {names}") for names in ("numpy", "numpy, opgen_ops"))
    yield "`import opgen_ops`, after NumPy", f"{whole - bare:.2f} s"
    yield "Process start to first result, cache warm", f"opgen {warm:.2f} s, PyTorch {theirs:.2f} s"
    yield "The same, when `elementwise_pow` must be compiled", f"{other:.2f} s"
    yield "The same with an empty cache, which also compiles the launcher", f"{cold:.2f} s"
    yield "`opgen check` on the catalogue", f"{_process('-m', 'opgen', 'check'):.2f} s"


def _editing() -> Iterator[Line]:
    """Times a process that generates and then calls, each time after a change to a formula."""
    source, times = Path(__file__).with_name("fused"), []
    with tempfile.TemporaryDirectory() as folder, chdir(shutil.copytree(source, f"{folder}/own")):
        kernels, package = Path("kernels.py"), ["--kernels", "kernels.py", "--out", "edited"]
        text = kernels.read_text()
        for _ in range(16):
            kernels.write_text(text.replace("0.7978845608", repr(0.79 + random.random() / 100)))
            generating = _process("-m", "opgen", "generate", *package, repeats=1)
            times.append((generating, _process("-c", _EDITED_CALL, repeats=1)))
    generating, calling = map(statistics.median, zip(*times[1:], strict=True))
    parts = f"{generating:.2f} s in `opgen generate`, {calling:.2f} s in a new process"
    yield "From editing a formula to its first result", f"{generating + calling:.2f} s: {parts}"


def _bandwidth() -> Iterator[Line]:
    x, y, out = normal(LARGE), normal(LARGE), normal(LARGE)
    calls: dict[str, tuple[int, Callable[[], Any]]] = {
        "np.copyto": (2, lambda: np.copyto(out, x)),
        "abs": (2, lambda: ops.abs(x, out=out)),
        "add": (3, lambda: ops.add(x, y, out=out)),
        "multiply": (3, lambda: ops.multiply(x, y, out=out)),
    }
    times = medians({label: call for label, (_, call) in calls.items()})
    rates = (f"`{k}` {calls[k][0] * x.nbytes / t / 1e9:.1f} GB/s" for k, t in times.items())
    yield "Bytes moved with `out=`, 2^24 float32", ", ".join(rates)


def _extra_bytes(call: Callable[[], Any]) -> int:
    call()
    tracemalloc.start()
    results = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - sum(
        result.nbytes for result in (results if isinstance(results, tuple) else [results])
    )


def _memory() -> Iterator[Line]:
    x, flat = normal(rows(LARGE)), normal((2, LARGE // 2))
    row, turned, half = normal(ROW), normal(rows(LARGE)[::-1]).T, normal(rows(LARGE), "bfloat16")
    calls = {
        "transposed `add`": lambda: ops.add(x, turned),
        "float32 + bfloat16": lambda: ops.add(x, half),
        "`multiply_grad` of a row": lambda: ops.multiply_grad(x, row, x),
        "`multiply_grad` of a half": lambda: ops.multiply_grad(flat, flat[0], flat),
    }
    # With the pool on, a recycled output would not count as allocated.
    os.environ["OPGEN_POOL_MB"] = "0"
    extras = (f"{label} {_extra_bytes(call) / 1024:,.0f} KB" for label, call in calls.items())
    yield "Peak memory beyond the outputs, 2^24 elements", ", ".join(extras)
    del os.environ["OPGEN_POOL_MB"]


def _scaling() -> Iterator[Line]:
    for pool, note in (("", "the larger beyond the pool"), ("0", "no pool")):
        os.environ["OPGEN_POOL_MB"], times = pool, []
        for size in (LARGE // 2, 5 * LARGE):
            x, row = normal(rows(size)), normal(ROW)
            call = partial(ops.multiply_grad, x, row, x)
            times.append(f"{size:,} elements {1e3 * medians({'opgen': call})['opgen']:.0f} ms")
        yield f"`multiply_grad` of a row at ten times the size, {note}", ", ".join(times)
    del os.environ["OPGEN_POOL_MB"]
    yield "`opgen check` at ten times the ops", ", ".join(map(_check_copies, (30, 300)))


def _scatters() -> Iterator[Line]:
    """Times a segment sum and measures its scratch memory, with random positions and equal ones."""
    os.environ["OPGEN_POOL_MB"] = "0"
    with generated("indexed") as own:
        for label, factor in ("random", 1), ("equal", 0):
            figures = []
            for size in (LARGE // 2, 5 * LARGE):
                x, ids, out = INPUTS["segment_sum"].arrays(size)
                call = partial(own.segment_sum, x, ids * factor, len(out))
                seconds, extra = medians({"opgen": call})["opgen"], _extra_bytes(call)
                figures.append(f"{size:,} elements {1e3 * seconds:.0f} ms and {extra / 1e6:.1f} MB")
            title = f"A segment sum and its scratch at ten times the size, {label} positions"
            yield title, ", ".join(figures)
    del os.environ["OPGEN_POOL_MB"]


def _check_copies(copies: int) -> str:
    """The fused suite's project, many times over under other names."""
    source = Path(__file__).with_name("fused")
    names = re.compile(r"\b(gate|bias_gelu_residual|gaussian_loss)(?=(_grad)?\b)")
    with tempfile.TemporaryDirectory() as folder:
        options = ["--out", f"{folder}/many"]
        for flag, name in (
            ("ops", "ops.yaml"),
            ("backward", "backward.yaml"),
            ("kernels", "kernels.py"),
        ):
            text = (source / name).read_text()
            Path(folder, name).write_text(
                "\n".join(names.sub(rf"\g<1>_{k}", text) for k in range(copies))
            )
            options += f"--{flag}", f"{folder}/{name}"
        _process("-m", "opgen", "generate", *options, repeats=1)
        return f"{3 * copies} ops {_process('-m', 'opgen', 'check', *options, repeats=1):.1f} s"

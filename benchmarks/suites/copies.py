"""float32 ops that only move elements. The size is that of the result."""

from collections.abc import Iterator

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks.case import ROW, Case, normal, plain, rows


def _parts(count: int, columns: int):
    return lambda n: [normal((n // count // columns, columns)) for _ in range(count)]


def _joining(name: str, functions: tuple, count: int, columns: int, axis: int) -> Case:
    runs = {
        label: lambda *arrays, join=join: lambda parts=list(arrays): join(parts, axis)
        for label, join in zip(("opgen", "numpy", "torch", "paddle"), functions, strict=True)
    }
    return Case(f"{name} of {count} (n, {columns}), axis {axis}", _parts(count, columns), runs)


def cases() -> Iterator[Case]:
    concat = ops.concat, np.concatenate, torch.cat, paddle._C_ops.concat
    stack = ops.stack, np.stack, torch.stack, paddle._C_ops.stack
    yield _joining("concat", concat, 2, ROW, 0)
    yield _joining("concat", concat, 4, ROW // 4, 1)
    yield _joining("stack", stack, 4, ROW, 0)
    yield _joining("stack", stack, 2, ROW, 2)
    pad = {
        "opgen": plain(lambda x: ops.pad(x, (1, 1, 2, 2), 0.0)),
        "numpy": plain(lambda x: np.pad(x, ((1, 1), (2, 2)))),
        "torch": plain(lambda x: torch.nn.functional.pad(x, (2, 2, 1, 1))),
        "paddle": plain(lambda x: paddle._C_ops.pad(x, (1, 1, 2, 2), 0.0)),
    }
    yield Case("pad", lambda n: [normal(rows(n))], pad)
    tile = {
        label: plain(lambda x, library=library: library.tile(x, (2, 2)))
        for label, library in {"opgen": ops, "numpy": np, "torch": torch, "paddle": paddle}.items()
    }
    yield Case("tile (2, 2)", lambda n: [normal((n // ROW // 2, ROW // 2))], tile)
    for axis in 0, 1:
        roll = {
            label: plain(lambda x, library=library, axes=(axis,): library.roll(x, (7,), axes))
            for label, library in {
                "opgen": ops,
                "numpy": np,
                "torch": torch,
                "paddle": paddle,
            }.items()
        }
        yield Case(f"roll, axis {axis}", lambda n: [normal(rows(n))], roll)

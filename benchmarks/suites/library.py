"""Ops that call a library, beside the NumPy call that does the work, in float32.

Each case has two sizes of its own, at which NumPy takes roughly 100 µs and 1 ms.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import opgen_ops as ops
from benchmarks.case import Case, normal, plain


def _definite(side: int) -> Any:
    half = normal((side, side))
    return half @ half.T / side + np.eye(side, dtype=np.float32)


def _sorted(x: Any) -> Any:
    indices = np.argsort(x)
    return x[indices], indices


def _case(
    name: str,
    sizes: tuple[int, int],
    inputs: Callable[[int], list[Any]],
    ours: Callable[..., Any],
    theirs: Callable[..., Any],
) -> Case:
    runs = {"opgen": plain(ours), "numpy": plain(theirs)}
    return Case(name, lambda size: inputs(sizes[size > 1 << 16]), runs)


def cases() -> Iterator[Case]:
    def pair(side: int) -> list[Any]:
        return [_definite(side), normal((side, side))]

    def one(side: int) -> list[Any]:
        return [_definite(side)]

    def row(length: int) -> list[Any]:
        return [np.random.default_rng(0).permutation(length).astype(np.float32)]

    yield _case("matmul", (176, 384), pair, ops.matmul, np.matmul)
    yield _case(
        "einsum",
        (176, 384),
        pair,
        lambda *x: ops.einsum(x, "ij,kj->ik")[0],
        lambda *x: np.einsum("ij,kj->ik", *x, optimize=True),
    )
    yield _case("solve", (64, 160), pair, ops.solve, np.linalg.solve)
    yield _case("cholesky", (128, 320), one, ops.cholesky, np.linalg.cholesky)
    yield _case("eigh", (36, 100), one, lambda x: ops.eigh(x)[0], lambda x: np.linalg.eigh(x)[0])
    yield _case(
        "fft_r2c",
        (1 << 14, 1 << 17),
        lambda length: [normal(length)],
        lambda x: ops.fft_r2c(x, [0], "backward", True, True),
        np.fft.rfft,
    )
    yield _case("argsort", (1 << 13, 1 << 16), row, ops.argsort, _sorted)

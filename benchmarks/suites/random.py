"""float32 random fills and dropout. A fill takes only the shape of its input."""

from collections.abc import Iterator

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks.case import Case, normal, plain, rows

_generator = np.random.default_rng(0)


def _case(name: str, inputs=lambda n: [normal(rows(n))], **functions) -> Case:
    runs = {label: plain(function) for label, function in functions.items()}
    return Case(name, inputs, runs, is_random=True)


def cases() -> Iterator[Case]:
    yield _case(
        "uniform",
        opgen=lambda x: ops.uniform(x.shape, "float32", 0.0, 1.0, 0),
        numpy=lambda x: _generator.random(x.shape, np.float32),
        torch=torch.rand_like,
        paddle=lambda x: paddle.rand(x.shape),
    )
    yield _case(
        "gaussian",
        opgen=lambda x: ops.gaussian(x.shape, 0.0, 1.0, 0, "float32"),
        numpy=lambda x: _generator.standard_normal(x.shape, np.float32),
        torch=torch.randn_like,
        paddle=lambda x: paddle.randn(x.shape),
    )
    yield _case(
        "bernoulli",
        lambda n: [_generator.random(rows(n), np.float32)],
        opgen=ops.bernoulli,
        numpy=lambda x: (_generator.random(x.shape, np.float32) < x).astype(np.float32),
        torch=torch.bernoulli,
        paddle=paddle.bernoulli,
    )
    yield _case(
        "dropout",
        opgen=lambda x: ops.dropout(x, None, 0.25, False, "upscale_in_train", 0, False),
        numpy=lambda x: x * (_generator.random(x.shape, np.float32) >= 0.25) * np.float32(1 / 0.75),
        torch=lambda x: torch.dropout(x, 0.25, True),
        paddle=lambda x: paddle.nn.functional.dropout(x, 0.25),
    )

"""float32 addition with broadcast, transposed and overwritten operands."""

from collections.abc import Iterator

import numpy as np
import paddle
import torch

import opgen_ops as ops
from benchmarks.case import ROW, Case, normal, plain, rows
from benchmarks.suites.core import runs


def cases() -> Iterator[Case]:
    add = runs("add")
    yield Case("add (n, 1024) + (1024,)", lambda n: [normal(rows(n)), normal(ROW)], add)
    yield Case("add (n, 1024) + (n, 1)", lambda n: [normal(rows(n)), normal((n // ROW, 1))], add)
    yield Case("add, one transposed", lambda n: [normal(rows(n)), normal(rows(n)[::-1]).T], add)
    yield Case("add (n, 3) + (3,)", lambda n: [normal((n // 3, 3)), normal(3)], add)
    in_place = {
        "opgen": plain(ops.add_),
        "numpy": plain(lambda x, y: np.add(x, y, out=x)),
        "torch": plain(torch.Tensor.add_),
        "paddle": plain(paddle._C_ops.add_),
    }
    yield Case("add in place", lambda n: [normal(n), normal(n)], in_place)

"""References and samples of the matrix products. They multiply and sum, and use no BLAS."""

import functools
import re
from typing import Any

import numpy as np

Args = dict[str, Any]


def drawn(rng: Any, shape: Any, dtype: Any) -> Any:
    """Returns values whose parts lie between -1 and 1, or small integers."""
    real, imag = rng.uniform(-1, 1, (2, *shape))
    kind = np.dtype(dtype).kind
    return np.asarray(real + 1j * imag if kind == "c" else real * (9 if kind == "i" else 1)).astype(
        dtype
    )


def pick(rng: Any, *options: Any) -> Any:
    return options[rng.integers(len(options))]


def small(shape: Any, rank: int) -> tuple[int, ...]:
    """Returns a shape of this rank like the end of `shape`, with no size above 7."""
    return tuple(min(size, 6 + size % 2) for size in ((2,) * rank + tuple(shape))[-rank:])


def broadcastable(rng: Any, batch: Any) -> tuple[int, ...]:
    """Returns a shape that broadcasts to `batch`."""
    kept = tuple(pick(rng, size, size, 1) for size in batch)
    return kept[pick(rng, 0, 0, 1, len(batch)) :]


def matmul(x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    left = x[None] if x.ndim == 1 else x.mT if transpose_x else x
    right = y[:, None] if y.ndim == 1 else y.mT if transpose_y else y
    out = (left[..., None] * right[..., None, :, :]).sum(-2)
    return out.squeeze((-2,) * (x.ndim == 1) + (-1,) * (y.ndim == 1))


def to_matmul(rng: Any, shape: Any, dtype: Any) -> Args:
    *batch, outer, inner = small(shape, 4)
    args: Args = {}
    for name, matrix in ("x", (outer, inner)), ("y", (inner, 3)):
        is_turned = args[f"transpose_{name}"] = pick(rng, False, True)
        own = broadcastable(rng, batch) + matrix[:: -1 if is_turned else 1]
        args[name] = drawn(rng, pick(rng, own, own, own, (inner,)), dtype)
    return args


def to_bmm(rng: Any, shape: Any, dtype: Any) -> Args:
    batch, rows, inner = small(shape, 3)
    return {"x": drawn(rng, (batch, rows, inner), dtype), "y": drawn(rng, (batch, inner, 2), dtype)}


def to_mv(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"x": drawn(rng, small(shape, 2), dtype), "vec": drawn(rng, small(shape, 1), dtype)}


def addmm(input: Any, x: Any, y: Any, beta: float, alpha: float) -> Any:
    return beta * input + alpha * matmul(x, y)


def to_addmm(rng: Any, shape: Any, dtype: Any) -> Args:
    rows, inner, columns = small(shape, 3)
    return {
        "input": drawn(rng, pick(rng, (rows, columns), (rows, 1), (columns,)), dtype),
        "x": drawn(rng, (rows, inner), dtype),
        "y": drawn(rng, (inner, columns), dtype),
        "beta": pick(rng, 1.0, 0.0, -0.5),
        "alpha": pick(rng, 1.0, 1.5),
    }


def bilinear(x: Any, y: Any, weight: Any, bias: Any) -> Any:
    terms = x[:, None, :, None] * weight * y[:, None, None, :]
    return terms.sum((2, 3)) + (0 if bias is None else bias)


def to_bilinear(rng: Any, shape: Any, dtype: Any) -> Args:
    batch, left, right = small(shape, 3)
    shapes = {"x": (batch, left), "y": (batch, right), "weight": (2, left, right), "bias": (1, 2)}
    args = {name: drawn(rng, own, dtype) for name, own in shapes.items()}
    return args | pick(rng, {}, {}, {"bias": None})


kron = np.kron


def to_kron(rng: Any, shape: Any, dtype: Any) -> Args:
    own = small(shape, 3)[3 - min(len(shape), 3) :]
    return {"x": drawn(rng, own, dtype), "y": drawn(rng, pick(rng, (2, 3), (2, 1, 2, 3)), dtype)}


def multi_dot(x: list[Any]) -> Any:
    return functools.reduce(matmul, x)


def to_multi_dot(rng: Any, shape: Any, dtype: Any) -> Args:
    sizes = (*small(shape, 3), 2, 4)[: pick(rng, 3, 4, 5)]
    shapes = [sizes[k : k + 2] for k in range(len(sizes) - 1)]
    shapes[0], shapes[-1] = shapes[0][pick(rng, 0, 0, 1) :], shapes[-1][: pick(rng, 2, 2, 1)]
    return {"x": [drawn(rng, own, dtype) for own in shapes]}


def einsum(x: list[Any], equation: str) -> Any:
    return np.einsum(equation, *x), x, x


def to_einsum(rng: Any, shape: Any, dtype: Any) -> Args:
    equation = pick(
        rng,
        *("bij,bjk->bik", "...ij,...jk->...ik", "ij,jk", "ij,jk,kb->ib", "iij,k->jki", "ii"),
        *("b...j->...", "ij,iJ->i", ",ji->ij", "bij, bkj -> kb"),
    )
    sizes = dict(zip("bij", small(shape, 3), strict=True)) | {"k": 3, "J": 2}
    operands = []
    for term in re.sub(r" |->.*", "", equation).split(","):
        before, dots, after = term.partition("...")
        middle = broadcastable(rng, (2, 3)) if dots else ()
        own = (*map(sizes.__getitem__, before), *middle, *map(sizes.__getitem__, after))
        operands.append(drawn(rng, own, dtype))
    return {"x": operands, "equation": equation}

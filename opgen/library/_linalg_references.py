"""References and samples of the solvers and decompositions.

Each reference takes another route than its op: elimination by hand, or another eigenproblem.
The samples are well conditioned, and their eigenvalues and singular values lie well apart.
"""

from typing import Any

import numpy as np

from opgen.library._product_references import Args, broadcastable, drawn, matmul, pick, small


def _adjoint(x: Any) -> Any:
    return x.conj().mT


def _eliminated(x: Any) -> tuple[Any, Any]:
    """Returns the inverses and the determinants, by Gauss-Jordan elimination."""
    size = x.shape[-1]
    tables = np.concatenate([x, np.broadcast_to(np.eye(size), x.shape)], -1)
    products = np.ones(x.shape[:-2], x.dtype)
    for index in np.ndindex(x.shape[:-2]):
        table = tables[index]
        for k in range(size):
            best = k + int(abs(table[k:, k]).argmax())
            table[[k, best]] = table[[best, k]]
            products[index] *= table[k, k] * (1 if best == k else -1)
            row = table[k] / table[k, k]
            table -= np.outer(table[:, k], row)
            table[k] = row
    return tables[..., size:], products


def inverse(x: Any) -> Any:
    return _eliminated(x)[0]


def determinant(x: Any) -> Any:
    return _eliminated(x)[1]


def slogdet(x: Any) -> Any:
    value = determinant(x)
    return np.stack([value / abs(value), np.log(abs(value))])


def matrix_power(x: Any, n: int) -> Any:
    base, out = inverse(x) if n < 0 else x, np.broadcast_to(np.eye(x.shape[-1]), x.shape)
    for _ in range(abs(n)):
        out = matmul(out, base)
    return out


def solve(x: Any, y: Any) -> Any:
    if y.shape in (x.shape[:-1], y.shape[-1:]):
        return matmul(inverse(x), y[..., None])[..., 0]
    return matmul(inverse(x), y)


def triangular_solve(x: Any, y: Any, upper: bool, transpose: bool, unitriangular: bool) -> Any:
    used = np.where(np.eye(x.shape[-1]) * unitriangular, 1, np.triu(x) if upper else np.tril(x))
    return matmul(inverse(used), y, transpose)


def cholesky(x: Any, upper: bool) -> Any:
    """Reads both triangles, since the gradient is the one for Hermitian changes."""
    rest, out = (x + _adjoint(x)) / 2, np.zeros_like(x)
    for k in range(x.shape[-1]):
        out[..., k:, k] = rest[..., k:, k] / np.sqrt(rest[..., k, k, None].real)
        rest = rest - out[..., k, None] * out[..., None, :, k].conj()
    return _adjoint(out) if upper else out


def cholesky_solve(x: Any, y: Any, upper: bool) -> Any:
    low = _adjoint(np.triu(y)) if upper else np.tril(y)
    return matmul(inverse(matmul(low, _adjoint(low))), x)


def _completed(basis: Any, size: int) -> Any:
    """Adds the columns that make a basis square. They are masked, since any will do."""
    if basis.shape[-1] >= size:
        return basis
    extras = np.linalg.qr(basis, "complete")[0][..., basis.shape[-1] :]
    whole = np.concatenate([basis, extras], -1)
    return np.ma.array(whole, mask=np.broadcast_to(np.arange(size) >= basis.shape[-1], whole.shape))


def qr(x: Any, mode: str) -> Any:
    """Reflects each column onto the axis, on the side that LAPACK picks."""
    rows, count = x.shape[-2], min(x.shape[-2:])
    q, r = np.broadcast_to(np.eye(rows, dtype=x.dtype), (*x.shape[:-1], rows)).copy(), x.copy()
    for k in range(min(count, rows - (x.dtype.kind != "c"))):
        normal = r[..., k, None] * (np.arange(rows) >= k)[:, None]
        first = normal[..., k, None, :].copy()
        end = -np.copysign(np.linalg.norm(normal, axis=-2, keepdims=True), first.real)
        normal[..., k, None, :] -= end
        mirror = np.eye(rows) - normal * _adjoint(normal) / (end * (end - first).conj())
        q, r = matmul(q, mirror), matmul(_adjoint(mirror), r)
    if mode == "complete":
        return _completed(q[..., :count], rows), np.triu(r)
    return np.zeros(0) if mode == "r" else q[..., :count], np.triu(r[..., :count, :])


def _conventional(vectors: Any) -> Any:
    """Makes a real column start above 0, and a complex column's largest element positive."""
    if not vectors.size:
        return vectors
    places = abs(vectors).argmax(-2, keepdims=True) * (vectors.dtype.kind == "c")
    return vectors / np.sign(np.take_along_axis(vectors, places, -2))


def eigh(x: Any, triangle: str = "L", is_test: bool = False) -> Any:
    """Reads both triangles, since the gradient is the one for Hermitian changes."""
    values, vectors = np.linalg.eig((x + _adjoint(x)) / 2)
    order = values.real.argsort()
    vectors = np.take_along_axis(vectors, order[..., None, :], -1).astype(x.dtype)
    return np.take_along_axis(values.real, order, -1), _conventional(vectors)


def svd(x: Any, full_matrices: bool) -> Any:
    """Uses the eigenvectors of [[0, x], [x^H, 0]], each of which is a u stacked on its v."""
    (rows, columns), count = x.shape[-2:], min(x.shape[-2:])
    joined = np.zeros((*x.shape[:-2], rows + columns, rows + columns), x.dtype)
    joined[..., rows:, :rows] = _adjoint(x)
    s, both = (part[..., ::-1][..., :count] for part in np.linalg.eigh(joined))
    u = _conventional(both[..., :rows, :] * np.sqrt(2))
    v = matmul(_adjoint(x), u) / s[..., None, :]
    if full_matrices:
        u, v = _completed(u, rows), _completed(v, columns)
    return u, s, v.conj().swapaxes(-1, -2)


def _basis(rng: Any, batch: Any, rows: int, count: int, dtype: Any) -> Any:
    wide = np.result_type(dtype, np.float64)
    return np.linalg.qr(drawn(rng, (*batch, rows, count), wide))[0]


def _matrix(rng: Any, shape: Any, dtype: Any, low: float = 0.7, high: float = 1.4) -> Any:
    """Returns matrices whose singular values are evenly spaced between two bounds."""
    *batch, rows, columns = shape
    count = min(rows, columns)
    u, v = (_basis(rng, batch, size, count, dtype) for size in (rows, columns))
    return ((u * np.linspace(low, high, count)) @ v.mT).astype(dtype)


def _square(rng: Any, shape: Any) -> tuple[int, ...]:
    *batch, size = (min(size, 5) for size in small(shape, 3))
    return (*batch[pick(rng, 0, 0, 1, 2) :], size, size)


def _hermitian(rng: Any, shape: Any, dtype: Any, low: float, high: float) -> Any:
    *batch, size, _ = _square(rng, shape)
    basis = _basis(rng, batch, size, size, dtype)
    half = (basis * np.linspace(low, high, size) / 2) @ _adjoint(basis)
    return (half + _adjoint(half)).astype(dtype)


def to_invert(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"x": _matrix(rng, _square(rng, shape), dtype)}


def to_raise(rng: Any, shape: Any, dtype: Any) -> Args:
    x = _matrix(rng, _square(rng, shape), dtype, 0.9, 1.1)
    return {"x": x, "n": pick(rng, 0, 1, 2, 3, 6, -1, -2, -5)}


def _system(rng: Any, shape: Any, dtype: Any) -> tuple[Any, Any]:
    """Returns matrices whose triangles are well conditioned too, and right-hand sides."""
    *batch, size, _ = _square(rng, shape)
    matrix = drawn(rng, (*broadcastable(rng, batch), size, size), dtype) / 4
    right = drawn(rng, (*broadcastable(rng, batch), size, 4), dtype)
    return matrix + np.eye(size, dtype=dtype) * 1.5, right


def to_solve(rng: Any, shape: Any, dtype: Any) -> Args:
    x, y = _system(rng, shape, dtype)
    return {"x": x, "y": drawn(rng, pick(rng, y.shape, y.shape, x.shape[:-1], x.shape[-1:]), dtype)}


def to_substitute(rng: Any, shape: Any, dtype: Any) -> Args:
    flags = {name: pick(rng, False, True) for name in ("upper", "transpose", "unitriangular")}
    return dict(zip("xy", _system(rng, shape, dtype), strict=True)) | flags


def to_cholesky_solve(rng: Any, shape: Any, dtype: Any) -> Args:
    y, x = _system(rng, shape, dtype)
    upper = pick(rng, False, True)
    return {"x": x, "y": np.triu(y) if upper else np.tril(y), "upper": upper}


def to_factor(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"x": _hermitian(rng, shape, dtype, 1, 2), "upper": pick(rng, False, True)}


def to_eigh(rng: Any, shape: Any, dtype: Any) -> Args:
    return {"x": _hermitian(rng, shape, dtype, -2, 2), "UPLO": pick(rng, "L", "U")}


def to_eigvalsh(rng: Any, shape: Any, dtype: Any) -> Args:
    x, triangle = to_eigh(rng, shape, dtype).values()
    return {"x": x, "uplo": triangle, "is_test": pick(rng, False, False, True)}


def to_decompose(rng: Any, shape: Any, dtype: Any) -> Args:
    *batch, size, _ = _square(rng, shape)
    sizes = pick(rng, (size, size), (size, 3), (3, size))
    return {"x": _matrix(rng, (*batch, *sizes), dtype, 1, 4)}


def to_svd(rng: Any, shape: Any, dtype: Any) -> Args:
    return to_decompose(rng, shape, dtype) | {"full_matrices": pick(rng, False, True)}


def to_qr(rng: Any, shape: Any, dtype: Any) -> Args:
    x = to_decompose(rng, shape, dtype)["x"]
    # The gradient inverts the first columns, so those alone must be well conditioned.
    count = min(x.shape[-2:])
    x[..., :count] = _matrix(rng, (*x.shape[:-1], count), dtype, 1, 2)
    return {"x": x, "mode": pick(rng, "reduced", "complete", "r")}

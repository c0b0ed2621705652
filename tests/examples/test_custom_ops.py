"""examples/custom_ops: optional tensors and tensor lists, with their gradients and infer-meta."""

from contextlib import chdir

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opgen import Meta
from opgen.codegen import project, settings
from opgen.runtime.call.arguments import map_tensors
from support import ROOT, run_cli

FOLDER = ROOT / "examples" / "custom_ops"
X, Y1, Y2, GX, G1, G2 = np.arange(36.0).reshape(6, 2, 3) ** 2


@pytest.fixture(scope="module")
def ops():
    with chdir(FOLDER):
        return project.load(settings.resolve()).import_package()


class Arrays:
    """Moves arrays, lists of them and None to a back end, and compares them with NumPy's."""

    def __init__(self, backend, dtype):
        self.backend, self.dtype = backend, dtype

    def put(self, value):
        return map_tensors(lambda array: self.backend.from_numpy(array.astype(self.dtype)), value)

    def check(self, results, *expected):
        for result, wanted in zip(results, expected, strict=True):
            assert isinstance(result, list) == isinstance(wanted, list)
            wanted = map_tensors(lambda array: array.astype(self.dtype), wanted)
            assert_array_equal(map_tensors(self.backend.to_numpy, result), wanted, strict=True)


@pytest.fixture(params=["float32", "float64"])
def arrays(backend, request):
    return Arrays(backend, request.param)


def test_the_committed_package_is_current():
    assert run_cli(FOLDER, "check").exit_code == 0


@pytest.mark.parametrize(
    ("name", "y", "out", "x_grad"),
    [
        ("custom_add", Y1, X + Y1, GX),
        ("custom_add", None, 2 * X, 2 * GX),
        ("custom_add_vec", [Y1, Y2], X + Y1 + Y2, GX),
        ("custom_add_vec", None, 2 * X, 2 * GX),
        ("custom_add_vec", [], 2 * X, 2 * GX),
    ],
)
def test_add(ops, arrays, name, y, out, x_grad):
    result, pullback = ops.vjp(getattr(ops, name), arrays.put(X), arrays.put(y))
    arrays.check([result], out)
    arrays.check(pullback(arrays.put(GX)), x_grad, None)


@pytest.mark.parametrize(
    ("suffix", "y", "gy", "results", "gradients"),
    [
        ("", Y1, G1, (2 * X + Y1, Y1 + X), (2 * GX + G1, GX + G1)),
        ("", Y1, None, (2 * X + Y1, Y1 + X), (2 * GX, GX)),
        ("", None, None, (2 * X, None), (2 * GX, None)),
        (
            "_vec",
            [Y1, Y2],
            [G1, G2],
            (2 * X + Y1 + Y2, [Y1 + X, Y2 + X]),
            (2 * GX + G1 + G2, [GX + G1, GX + G2]),
        ),
        ("_vec", [Y1, Y2], None, (2 * X + Y1 + Y2, [Y1 + X, Y2 + X]), (2 * GX, [GX, GX])),
        ("_vec", None, None, (2 * X, None), (2 * GX, None)),
    ],
)
def test_inplace_add(ops, arrays, suffix, y, gy, results, gradients):
    name = f"custom_optional_inplace_add{suffix}"
    x, own_y, gx, own_gy = map(arrays.put, (X, y, GX, gy))
    outs, pullback = ops.vjp(getattr(ops, name), x, own_y)
    arrays.check(outs, *results)
    arrays.check(pullback(gx, own_gy), *gradients)
    arrays.check([x, own_y, gx, own_gy], X, y, GX, gy)

    arrays.check(getattr(ops, f"{name}_")(x, own_y), *results)
    arrays.check(getattr(ops, f"{name}_grad_")(x, own_y, gx, own_gy), *gradients)
    arrays.check([x, own_y, gx, own_gy], X, results[1], GX, None if gy is None else gradients[1])


def test_infer_meta(ops):
    x, y, infer = Meta((-1, 3), "float32"), Meta((2, 3), "float64"), ops.infer_meta
    assert [infer.custom_add(x, y), infer.custom_add(x)] == [y, x]
    assert [infer.custom_add_vec(x, [y, x]), infer.custom_add_vec(x)] == [y, x]
    assert infer.custom_optional_inplace_add(x) == (x, None)
    assert infer.custom_optional_inplace_add_vec(x, [y, y]) == (x, [y, y])
    assert infer.custom_optional_inplace_add_vec_grad(x, None, x) == (x, None)


def test_bad_calls_write_nothing(ops):
    y, update = Y1.copy(), ops.custom_optional_inplace_add_vec_
    with pytest.raises(ValueError, match=r"y must have the shape of x, \(2, 3\), not \(3,\)"):
        update(X, [y, Y2[0]])
    with pytest.raises(ValueError, match="y is read-only"):
        update(X, [y, np.broadcast_to(1.0, (2, 3))])
    with pytest.raises(ValueError, match="overlap"):
        update(X, [y, y])
    with pytest.raises(TypeError, match="y must be a list of arrays"):
        update(X, y)
    assert_array_equal(y, Y1)


def test_verify():
    result = run_cli(FOLDER, "verify")
    assert result.exit_code == 0, result.output

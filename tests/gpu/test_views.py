"""Views, copies and new arrays on a GPU. None of them may pass through the host."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops
from opgen.runtime import backends
from opgen.runtime.cuda.engine.dlpack import DLPack
from opgen.runtime.cuda.engine.libraries import CuPyArrays

X = np.arange(24, dtype=np.float32).reshape(4, 6)
VIEWS = [
    (ops.reshape, [2, -1]),
    (ops.transpose, [1, 0]),
    (ops.strided_slice, [1], [1], [6], [2]),
    (ops.diagonal, 1),
    (ops.expand, [2, 4, 6]),
    (ops.tensor_unfold, 1, 3, 2),
    (ops.as_strided, [3, 2], [5, 1], 8),
    (ops.view_dtype, "int32"),
]


class Foreign:
    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.fixture
def on_device(monkeypatch, torch):
    """Inside this context, every way to read an array on the host fails."""

    def refuse(*args, **options):
        raise AssertionError("an array was copied to the host")

    @contextmanager
    def context():
        with monkeypatch.context() as patch:
            for name in ("cpu", "numpy", "item", "tolist"):
                patch.setattr(torch.Tensor, name, refuse)
            patch.setattr(CuPyArrays, "to_numpy", refuse)
            patch.setattr(DLPack, "to_numpy", refuse)
            yield

    return context


def test_views_share_memory(cuda, put, on_device):
    x = put(X)
    with on_device():
        views = [op(x, *args) for op, *args in VIEWS]
        ops.add_(x, 1.0)
    for view, (op, *args) in zip(views, VIEWS, strict=True):
        assert type(view) is type(x)
        assert_array_equal(cuda.to_numpy(view), op(X + 1, *args), strict=True)


def test_copies_and_their_gradients(cuda, put, on_device):
    def run(x):
        joined = ops.concat([ops.flip(x, [1]), ops.ones([1, 6], like=x)], 0)
        padded, pullback = ops.vjp(ops.pad, joined, [1, 0, 0, 2], 7.0)
        return padded, *pullback(padded), ops.arange(0, 5, 2, "int64", like=x)

    x = put(X)
    with on_device():
        found = run(x)
    for array, wanted in zip(found, run(X), strict=True):
        assert type(array) is type(x)
        assert_array_equal(cuda.to_numpy(array), wanted, strict=True)


def test_autograd_through_views_and_copies(cuda, torch, on_device):
    x = cuda.from_numpy(X, torch.empty(1, device="cuda")).requires_grad_()
    with on_device():
        ops.concat([ops.add(x, x), ops.flip(x, [0])], 0).sum().backward()
    assert_array_equal(cuda.to_numpy(x.grad), np.full_like(X, 3))


def test_any_dlpack_array_is_viewed_where_it_lies(cuda, cupy, on_device):
    for source, values in [(cupy.array(X), X), (cupy.array(X.T.copy()).T, X)]:
        for op, *args in [*VIEWS[:3], VIEWS[5], (ops.roll, [5], [])]:
            wanted = op(values, *args)
            out = cupy.empty(wanted.shape, wanted.dtype)
            with on_device():
                op(Foreign(source), *args, out=Foreign(out))
            assert_array_equal(out.get(), wanted)
    with pytest.raises(TypeError, match=r"^ones: out can be allocated only"):
        ops.ones([2], like=Foreign(cupy.array(X)))
    with pytest.raises(TypeError, match=r"^matmul calls its arrays' library"):
        ops.matmul(Foreign(source), Foreign(source.T), out=cupy.empty((4, 4), X.dtype))


def test_place_and_like_choose_the_library_and_the_device(cuda, cupy, torch):
    last = cupy.cuda.runtime.getDeviceCount() - 1
    tensor = torch.ones(2, device="cuda")
    made = [
        ops.ones([2], place=f"gpu:{last}"),
        ops.ones_like(np.zeros(2, "float32"), place=f"gpu:{last}"),
        ops.ones_like(cupy.empty(2, "float32"), place=f"gpu:{last}"),
        ops.ones_like(tensor, like=ops.empty([], place=f"gpu:{last}")),
    ]
    for array in made:
        assert (type(array), array.data.device_id) == (cupy.ndarray, last)
        assert array.get().tolist() == [1, 1]
    assert type(ops.ones([2], place="cpu", like=made[0])) is np.ndarray
    assert ops.ones([2], place="gpu:0", like=tensor).is_cuda
    with pytest.raises(backends.BackendError, match=rf"^ones: .*the last GPU is gpu:{last}"):
        ops.ones([2], place=f"gpu:{last + 1}")

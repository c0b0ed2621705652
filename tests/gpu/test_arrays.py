"""PyTorch's, CuPy's and other libraries' arrays, on their streams."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops
from support import make_project


class Foreign:
    """An array of which nothing is known but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def draw(shape, dtype="float32", seed=0):
    """Small integers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-8, 9, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16, "int64", "complex64"])
def test_results_are_of_the_callers_kind(cuda, put, dtype):
    x, y = draw(5003, dtype), draw(5003, dtype, seed=1)
    result = ops.multiply(put(x), put(y))
    assert type(result) is type(put(x))
    assert cuda.to_numpy(result).dtype == x.dtype
    assert_array_equal(cuda.to_numpy(result), x * y)


def test_views_are_read_and_written_where_they_lie(cuda, put):
    x = draw((6, 40))
    moved = put(x)
    view = moved[1:, 1::3]
    assert ops.add_(view, 0.5) is view
    x[1:, 1::3] += 0.5
    assert_array_equal(cuda.to_numpy(moved), x)


def test_a_result_is_laid_out_like_its_inputs(cuda, put):
    x = put(draw((6, 40))).T
    result = ops.add(x, x)
    assert cuda.view(result).strides == cuda.view(x).strides
    assert_array_equal(cuda.to_numpy(result), 2 * draw((6, 40)).T)


def test_one_shape_at_every_alignment(cuda, put):
    x = draw(2052)
    moved = put(x)
    for start in range(4):
        assert_array_equal(cuda.to_numpy(ops.abs(moved[start:][:2048])), abs(x[start:][:2048]))


def test_an_output_may_overlap_an_input(cuda, put):
    x = draw(5001)
    moved = put(x)
    ops.add(moved[:-1], 1.0, out=put(x)[1:])
    ops.add(moved[:-1], 1.0, out=moved[1:])
    assert_array_equal(cuda.to_numpy(moved)[1:], x[:-1] + 1)


def test_scalars_and_empty_arrays(cuda, put):
    assert cuda.to_numpy(ops.add(put(np.float32(1)), 2.0)) == 3
    x = put(draw((0, 3)))
    assert cuda.to_numpy(ops.add_grad(x, put(draw(3)), x)[1]).tolist() == [0, 0, 0]


def test_an_array_on_the_host_is_refused(put):
    with pytest.raises(ValueError, match="move them to one device"):
        ops.add(put(draw(3)), draw(3))


def test_a_second_thread(cuda, put):
    x = put(draw(16))
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(ops.add, x, x).result()
    assert_array_equal(cuda.to_numpy(result), 2 * draw(16))


def test_a_lazy_conjugate(cuda, torch):
    x = draw(16) + 1j * draw(16, seed=1)
    moved = cuda.from_numpy(x, torch.empty(1, device="cuda"))
    assert_array_equal(cuda.to_numpy(ops.multiply(moved, moved)), x * x)
    assert_array_equal(cuda.to_numpy(ops.multiply(moved.conj(), moved)), x.conj() * x)


def test_autograd(torch):
    x, y = (torch.ones(shape, device="cuda", requires_grad=True) for shape in ((4096, 8), 8))
    ops.multiply(x, y).sum().backward()
    assert y.grad.tolist() == [4096] * 8


def test_a_call_queues_behind_a_torch_stream_and_does_not_wait(torch):
    x, y = torch.zeros((4096, 8), device="cuda"), torch.ones(8, device="cuda")
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # Loading a kernel and growing the stream's pool may wait, so both happen first.
        ops.multiply_grad(x.fill_(0), y, x)
        torch.cuda._sleep(2_000_000_000)
        x.fill_(2)
        _, total = ops.multiply_grad(x, y, x)
    assert not stream.query()
    stream.synchronize()
    assert total.tolist() == [4 * 4096] * 8


def test_a_cupy_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x = cupy.array(draw((4096, 8)))
        for _ in range(8):
            x *= 2
            ops.add_(x, 1.0)
        _, total = ops.add_grad(x, x[0], x)
    stream.synchronize()
    assert_array_equal(total.get(), (256 * draw((4096, 8)) + 255).sum(0))


def test_a_cuda_graph_replays_a_call(torch):
    x, graph = torch.zeros(16, device="cuda"), torch.cuda.CUDAGraph()
    ops.add_(x, 1.0)
    with torch.cuda.graph(graph):
        ops.add_(x, 1.0)
    for _ in range(3):
        graph.replay()
    assert x.tolist() == [4] * 16


def test_a_list_and_a_number_in_a_cuda_graph(torch):
    """The gradient's copies are one launch over a table, and the number is a parameter."""
    xs, graph = [torch.zeros(5003, device="cuda") for _ in range(6)], torch.cuda.CUDAGraph()

    def call():
        return ops.add_n_grad(xs, ops.add_n([*xs, *xs]))

    def with_number():
        return ops.add_n([xs[0][0], 1.5])

    call(), with_number()
    with torch.cuda.graph(graph):
        copies, total = call(), with_number()
    xs[0].fill_(2)
    graph.replay()
    assert [copy.unique().tolist() for copy in copies] == [[4]] * 6
    assert total.item() == 3.5


def test_dlpack_with_out(cupy):
    x, out = cupy.array(draw((6, 40))), Foreign(cupy.empty((40, 6), "float32"))
    assert ops.add(Foreign(x.T), x[:, 0], out=out) is out
    assert_array_equal(out.array.get(), x.get().T + x.get()[:, 0])
    with pytest.raises(TypeError, match=r"add: out can be allocated only if .* pass out="):
        ops.add(Foreign(x), 1.0)


def test_dlpack_with_overlap(cupy):
    x = cupy.array(draw(5001))
    ops.add(Foreign(x[:-1]), 1.0, out=Foreign(x[1:]))
    assert_array_equal(x.get()[1:], draw(5001)[:-1] + 1)


def test_dlpack_with_a_composite(cupy, tmp_path):
    entry = """
        - op: quadruple
          args: (Tensor x, Tensor y)
          output: Tensor(out)
          infer_meta: {func: UnchangedInferMeta, param: [x]}
          kernel: {func: quadruple}
    """
    kernels = """
        @opgen.elementwise
        def twice(x, y):
            return 2 * x + y

        @opgen.composite
        def quadruple(ops, x, y):
            return twice(twice(x, 0.0), y)
    """
    x = cupy.array(draw(16))
    make_project(tmp_path, entry, kernels=kernels).quadruple(Foreign(x), 1.0, out=Foreign(x))
    assert_array_equal(x.get(), 4 * draw(16) + 1)

"""Generated ops on Dask arrays."""

import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from opgen import Meta
from opgen.runtime import backends

da = pytest.importorskip("dask.array", reason="Dask is not installed")
dask = pytest.importorskip("dask")


def draw(*shape, dtype=np.float64):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("a call on Dask arrays computed something")


def check(function, *args, chunks=3, exact=False):
    """Calls a function on NumPy arrays, and on the same as Dask arrays, which must stay lazy."""
    lazy = [da.from_array(v, chunks=chunks) if isinstance(v, np.ndarray) else v for v in args]
    with dask.config.set(scheduler=refuse_to_compute):
        results = function(*lazy)
    expected = function(*args)
    pairs = (
        zip(results, expected, strict=True) if type(expected) is tuple else [(results, expected)]
    )
    for result, wanted in pairs:
        if wanted is None:
            assert result is None
            continue
        assert isinstance(result, da.Array)
        actual = result.compute()
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        if exact:
            assert_array_equal(actual, wanted)
        else:
            assert_allclose(actual, wanted, rtol=1e-12, atol=1e-14)
    return results


@pytest.mark.parametrize("dtype", ["int32", "bfloat16", "float32"])
def test_pointwise_ops_keep_chunks_and_bits(dtype):
    x = (9 * draw(7, 5)).astype(Meta((), dtype).dtype)
    assert check(ops.multiply, x, x[0], exact=True).chunks == ((3, 3, 1), (3, 2))
    check(ops.multiply, x, 2, exact=True)


@pytest.mark.parametrize("shapes", [[(), ()], [(0, 4), (4,)], [(5, 1), (1, 4)], [(7, 5), ()]])
def test_gradients_sum_over_chunks(own, shapes):
    x, y = (draw(*shape) for shape in shapes)
    check(own.gate, x, y, 2.0, exact=True)
    check(own.gate_grad, x, y, draw(*np.broadcast_shapes(*shapes)), 2.0)


def test_needs_and_vjp(own):
    x, y = draw(7, 5), draw(5)
    check(lambda *args: own.gate_grad(*args, 1.0, needs=["y_grad"]), x, y, x)
    check(lambda x, y: own.vjp(own.gate, x, y)[1](1.0), x, y)
    check(lambda x: own.vjp(own.average, x, [0])[1](1.0), x)


def test_numpy_arrays_and_other_chunkings_mix():
    x = draw(6, 4)
    result = ops.add(ops.add(da.from_array(x, (2, 3)), da.from_array(x, (3, 2))), x[0])
    assert_array_equal(result.compute(), x + x + x[0])


@pytest.mark.parametrize("axis", [[], [1], [0, 2]])
@pytest.mark.parametrize("name", ["log_total", "average", "first_peak"])
def test_reductions_combine_chunks(own, name, axis):
    result = check(getattr(own, name), draw(4, 7, 5), axis, axis == [1])
    assert not [layer for layer in result.dask.layers if "rechunk" in layer]


def test_a_reductions_gradient_keeps_its_chunks(own):
    x = draw(7, 5)
    assert check(own.log_total_grad, x, x[0], [0], False).chunks == ((3, 3, 1), (3, 2))


def test_partial_sums_are_not_rounded(own):
    x = np.full(4100, 1 + 2**-10, np.float16)
    check(own.average, x, chunks=1025, exact=True)
    check(ops.add_grad, x, x[:1], x, chunks=1025, exact=True)


def test_infinities_warn_of_nothing(own):
    check(own.average, np.array([np.inf, 1, 2, -np.inf]), exact=True)


def test_row_wise_ops_rechunk(own):
    x, weight = draw(8, 7), draw(7)
    result = check(own.norm, x, weight, None, chunks=4, exact=True)
    assert result.chunks == ((2, 2, 2, 2), (7,))
    check(lambda *args: own.vjp(own.norm, *args)[1](args[0]), x, weight, weight)


def test_take_gets_whole_rows(own):
    check(own.surprise, np.asfortranarray(draw(5, 7)), np.array([6, 0, 3, -1, 2]), exact=True)


def test_composites_are_as_lazy_as_what_they_call(own):
    check(lambda *factors: own.product_of(factors), draw(7), draw(7), exact=True)
    check(own.running_total, draw(7))


def test_in_place_rebinds_the_array(own):
    values = np.ones(7)
    param, steps = da.from_array(values, 3), da.ones(1)
    assert own.descend_(param, param, steps, 0.5)[0] is param
    assert (param.compute().tolist(), steps.compute().tolist()) == ([0.75] * 7, [2])
    assert values.tolist() == [1] * 7


def test_mistakes_raise_at_the_call():
    x = da.ones(4, chunks=2, dtype="int8")
    with pytest.raises(ValueError, match=r"add: .*do not broadcast"):
        ops.add(x, da.ones(3))
    with pytest.raises(ValueError, match="add: y is 300"):
        ops.add(x, 300)
    with pytest.raises(TypeError, match=r"add: x: .*compute_chunk_sizes"):
        ops.add(x[x > 0], 1)
    with pytest.raises(TypeError, match=r"add: x: .*not MaskedArray"):
        ops.add(da.ma.masked_equal(x, 0), 1)
    with pytest.raises(ValueError, match="add: out must be a Dask array"):
        ops.add(x, 1, out=np.empty(4, "int8"))


def test_ops_pickle_by_name(own):
    for op in (own.gate, own._specs.op_gate):
        assert pickle.loads(pickle.dumps(op)) is op
        assert len(pickle.dumps(op)) < 200


def test_equal_calls_share_their_tasks_and_others_do_not(own):
    x = da.ones(4, chunks=2)
    assert own.gate(x, x, 2.0).name == own.gate(x, x, 2.0).name != own.gate(x, x, 3.0).name


def test_tasks_run_kernels_on_one_thread(monkeypatch):
    cpu, seen, before = type(backends.get("cpu")), [], ops.get_num_threads()
    plan = cpu.plan_formula
    monkeypatch.setattr(
        cpu, "plan_formula", lambda *args: seen.append(ops.get_num_threads()) or plan(*args)
    )
    ops.set_num_threads(3)
    try:
        ops.add(da.ones(8, chunks=2), 1.0).compute(scheduler="threads")
        assert (seen, ops.get_num_threads()) == ([1] * 4, 3)
    finally:
        ops.set_num_threads(before)


def test_a_cluster_of_two_processes(own):
    distributed = pytest.importorskip("distributed", reason="distributed is not installed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        cluster.get_client() as client,
    ):
        assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
        x, y = draw(8, 7), draw(7)
        check(lambda x, y: own.log_total(own.norm(ops.add(x, y), y, None), [0]), x, y, chunks=4)
        check(own.gate_grad, x, y, x, 2.0, chunks=4)
        assert_array_equal(client.submit(own.gate, x, y).result(), own.gate(x, y))


def test_a_weak_integer_keeps_its_value_or_is_refused_at_once():
    x = np.arange(248, 256).astype("uint8")
    check(lambda x: ops.less_than(x, 256), x, exact=True)
    check(lambda x: ops.clip(x, 250, 2**70), x.astype("int32"), exact=True)
    with pytest.raises(ValueError, match="bias is -1, and uint8 holds"):
        ops.scale(da.from_array(x), 1, -1)

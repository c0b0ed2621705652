"""Views, copies and composites on Dask arrays, which must compute nothing until they are asked."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
import opgen_ops as ops
from family import flat, refuse_to_compute

da = pytest.importorskip("dask.array", reason="Dask is not installed")
dask = pytest.importorskip("dask")

X = np.random.default_rng(0).standard_normal((6, 8))


@pytest.fixture(autouse=True)
def _nothing_is_computed():
    with dask.config.set(scheduler=refuse_to_compute):
        yield


def check(function, x=X):
    for lazy, wanted in zip(flat(function(da.from_array(x, 3))), flat(function(x)), strict=True):
        found = lazy.compute(scheduler="sync")
        assert (lazy.shape, lazy.dtype) == (found.shape, found.dtype)
        assert_allclose(found, wanted, 1e-12, 1e-12, strict=True)


CALLS = {
    "uneven reshape": lambda x: ops.reshape(x, [4, 12]),
    "no axes": lambda x: ops.transpose(ops.reshape(x[:1, :1], []), []),
    "no elements": lambda x: ops.concat([ops.reshape(x[:0], [2, 0, 4])] * 2, 0),
    "reversed slice": lambda x: ops.strided_slice(x, [0, 1], [5, 1], [-9, 8], [-2, 3]),
    "diagonals": lambda x: [
        ops.diagonal(x, k, *axes) for k in (-4, 5) for axes in [(0, 1), (1, 0)]
    ],
    "windows": lambda x: ops.tensor_unfold(x, 1, 4, 3),
    "strides": lambda x: ops.as_strided(x, [3, 2, 4], [7, 0, 2], 16),
    "other bytes": lambda x: ops.view_dtype(ops.view_dtype(x, "int16")[:, 4:], "int64"),
    "complex": lambda x: ops.as_real(ops.as_complex(ops.reshape(x, [6, 4, 2]))),
    "mixed parts": lambda x: ops.concat([x, X[:, :1].astype("int8"), x[:, :0], x], 1),
    "roll": lambda x: ops.roll(x, [1, -3], [0, 1]),
    "pad": lambda x: ops.pad(x, [1, 0, 2, 5], 7.0),
    "embed": lambda x: [ops.diag_embed(x, k, 2, 0) for k in (-2, 1)],
    "set": lambda x: ops.set_value_with_tensor(x, x[0, :3], [1], [8], [3], [1], [], []),
    "shift": lambda x: ops.temporal_shift(ops.reshape(x, [6, 4, 2, 1]), 3, 0.25),
    "ranges": lambda x: [
        ops.arange(1, 9, 2, "int32", like=x),
        ops.linspace(x[0, 0], 3, 5, "float64"),
    ],
    "gradients": lambda x: [
        ops.vjp(op, x, *args)[1](op(x, *args))[0]
        for op, *args in [(ops.diagonal, 1), (ops.split, [3, 5], 1), (ops.tile, [2, 1])]
    ],
}


@pytest.mark.parametrize("name", CALLS)
def test_views_and_copies_are_lazy(name):
    check(CALLS[name])


def test_joining_keeps_the_chunks_and_makes_a_small_graph():
    parts = [da.full((4, 6), k, chunks=(2, 3)) for k in range(60)]
    assert ops.concat(parts[:2], 0).chunks == ((2,) * 4, (3, 3))
    stacked = ops.stack(parts, 1)
    assert stacked.chunks == ((2, 2), (1,) * 60, (3, 3))
    assert len(stacked.dask) < 5 * stacked.npartitions


def test_new_arrays_come_in_chunks():
    like = da.zeros(1)
    for huge in (ops.ones([2**16, 2**16], like=like), ops.arange(0, 2**32, 1, "int64", like=like)):
        assert huge.size == 2**32 and np.prod(huge.chunksize) <= 2**25
    assert isinstance(ops.zeros_like(like, place="cpu"), da.Array)


def test_a_users_composites(layers):
    check(lambda x: layers.interleave(x, x[0]))
    check(lambda x: layers.split_heads(x, 2))
    check(lambda x: layers.shorten(x, 4))
    check(lambda x: layers.vjp(layers.gated_sum, x, x[1])[1](1.0))
    check(lambda x: layers.vjp(layers.gram_trace, x)[1](1.0))


def test_out_and_in_place_rebind_only_their_target(layers):
    def written(x):
        before, out = ops.reshape(x, [6, 8]).copy(), ops.zeros([12, 8], "float64", like=x)
        target = ops.assign(x)
        ops.concat([target, x], 0, out=out)
        layers.damp_(target, x[0])
        return [before, x, out, target]

    check(written)


def test_a_random_composite_draws_its_seed_at_the_call(layers):
    def seeded(x):
        opgen.seed(3)
        out, pullback = layers.vjp(layers.noisy, x)
        return [out, *pullback(1.0)]

    check(seeded)


def test_a_refusal_names_the_op_that_was_called(layers):
    x = da.from_array(X, 3)
    with pytest.raises(NotImplementedError, match=r"^shorten: .*value of a tensor.*dask"):
        layers.shorten(x, da.ones((), dtype=int))
    with pytest.raises(NotImplementedError, match=r"^sum_of_positives: positives: .*size.*dask"):
        layers.sum_of_positives(x)
    with pytest.raises(NotImplementedError, match=r"^fill_diagonal: .*windows.*dask"):
        ops.fill_diagonal(x[:, :2], 1.0, 0, True)

"""Gradients and frameworks draw the same numbers as the op does."""

import numpy as np
import pytest

from opgen.library._random_references import normal_draws, uniform_draws

assert_close = np.testing.assert_allclose


def noisy(xp, x, y, seed):
    shape, dtype = np.broadcast_shapes(x.shape, y.shape), str(x.dtype).removeprefix("torch.")
    u, z = uniform_draws(shape, seed, dtype), normal_draws(shape, seed, dtype, stream=1)
    return xp.tanh(x * xp.asarray(u) + y * 0.5 * xp.asarray(z)), u, z


def test_a_derived_gradient_of_broadcast_tensors(own, on):
    rng = np.random.default_rng(0)
    x, y = rng.random((900, 5), np.float32), rng.random(5, np.float32)
    out, u, z = noisy(np, x, y, 3)
    assert_close(on(own.noisy, x, y, 0.5, 3), out, atol=1e-6)
    x_grad, y_grad = on(own.noisy_grad, x, y, np.ones_like(x), 0.5, 3)
    assert_close(x_grad, (1 - out**2) * u, atol=1e-6)
    assert_close(y_grad, ((1 - out**2) * 0.5 * z).sum(0), atol=1e-4)


def test_a_written_gradient_repeats_its_ops_calls(own):
    x = np.ones(100, np.float32)
    second = uniform_draws(x.shape, 8, "float32", stream=1)
    assert_close(own.vjp(own.written, x, 8)[1](x)[0], 2 * second, rtol=0)


def test_dask_chunks_do_not_matter(own):
    da = pytest.importorskip("dask.array")
    x = np.random.default_rng(0).random((9, 14), np.float32)
    lazy = da.from_array(x, chunks=((4, 1, 4), (5, 9)))
    assert_close(own.flat(lazy, 1).compute(), uniform_draws(x.shape, 1, "float32"), rtol=0)
    assert_close(own.flat(lazy[0, 0], 1).compute(), own.flat(x[0, 0], 1), rtol=0)
    assert_close(own.streams(lazy, np.array(1))[2].compute(), own.streams(x, 1)[2], rtol=0)
    assert_close(own.weighed(lazy, 1, [1]).compute(), own.weighed(x, 1, [1]), rtol=1e-6)
    assert_close(own.swapped(lazy, 1, [1]).compute(), own.swapped(x, 1, [1]), rtol=0)


class TestTorch:
    @pytest.fixture
    def torch(self):
        torch = pytest.importorskip("torch")
        torch.manual_seed(0)
        return torch

    def test_derivatives_up_to_the_third(self, own, torch):
        x, y = (torch.rand(s, dtype=torch.float64, requires_grad=True) for s in ((3, 1), (7,)))
        ours, theirs = own.noisy(x, y, 0.5, 3), noisy(torch, x, y, 3)[0]
        for wrt in (x, y, x):
            ours, theirs = (
                torch.autograd.grad(each.sum(), wrt, create_graph=True)[0]
                for each in (ours, theirs)
            )
            torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=1e-14)

    def test_the_second_derivative_through_take(self, own, torch):
        x = torch.rand(3, 8, requires_grad=True)
        (slope,) = torch.autograd.grad(own.swapped(x, 6, [1]).sum(), x, create_graph=True)
        (curve,) = torch.autograd.grad(slope.sum(), x)
        assert_close(curve, 2 * uniform_draws((3, 8), 6, "float32"), rtol=0)

    def test_the_axis_of_vmap_is_not_counted(self, own, torch):
        x, seeds = torch.zeros(2, 10), torch.tensor([4, 5])
        expected = [uniform_draws((10,), seed, "float32") for seed in (4, 5)]
        assert_close(torch.vmap(lambda x: own.flat(x, 4))(x), [expected[0]] * 2, rtol=0)
        assert_close(torch.vmap(own.streams)(x, seeds)[0], expected, rtol=0)

    def test_compiling_changes_nothing(self, own, torch):
        def model(x, seed):
            return own.written(x, 3) * own.streams(x.detach(), seed)[1]

        x = torch.rand(50, requires_grad=True)
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
        for seed in map(torch.tensor, (1, 2)):
            outs = [each(x, seed) for each in (model, compiled)]
            assert torch.equal(*outs)
            assert torch.equal(*(torch.autograd.grad(out.sum(), x)[0] for out in outs))

"""Views, copies, new tensors and a user's composites in PyTorch."""

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime import backends

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
assert_close = torch.testing.assert_close


def draw(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.fixture(autouse=True)
def reset():
    torch.manual_seed(0)
    torch.compiler.reset()


def gated_sum(x, w):
    gate, up = (x * w).chunk(2, -1)
    return (gate.tanh() * up.flip(-1) + gate).sum(-1)


def arranged(x, w):
    rows = torch.cat([x.T.reshape(3, 4), w.expand(2, 4)])
    padded = torch.nn.functional.pad(rows, (1, 0, 0, 2), value=2.0).roll(2, 0)
    return padded.unfold(1, 3, 1).flip(0) * torch.eye(3, dtype=x.dtype, device=x.device)[1] + 1


def arranged_by_ops(x, w):
    rows = ops.concat([ops.reshape(ops.transpose(x, [1, 0]), [3, 4]), ops.expand(w, [2, 4])], 0)
    padded = ops.roll(ops.pad(rows, [0, 2, 1, 0], 2.0), [2], [0])
    mask = ops.unbind(ops.eye(3, 3, "float64", like=x), 0)[1]
    return ops.flip(ops.tensor_unfold(padded, 1, 3, 1), [0]) * mask + ops.ones_like(w)[0]


@pytest.fixture(params=["derived", "lists", "in place", "library", "catalogue"])
def pair(request, layers):
    """A function of a matrix and a vector that calls ops, and the same in plain PyTorch."""
    return {
        "derived": (layers.gated_sum, gated_sum),
        "lists": (
            lambda x, w: torch.mul(*layers.weigh([w, x], w)),
            lambda x, w: w.tanh() * w * x.tanh() * w,
        ),
        "in place": (lambda x, w: layers.damp_(x + 0 * w, w), lambda x, w: x.tanh() * w + x * x),
        "library": (
            lambda x, w: layers.gram_trace(x) * w,
            lambda x, w: x.tanh().square().sum() * w,
        ),
        "catalogue": (arranged_by_ops, arranged),
    }[request.param]


def with_gradients(function, x, w, order=1):
    found = [function(x, w)]
    for _ in range(order):
        loss = sum(item.square().sum() for item in found)
        found += torch.autograd.grad(loss, [x, w], create_graph=order > 1)
    return found


def test_first_and_second_order(pair):
    x, w = draw(4, 3).T, draw(8)[::2]
    assert_close(*(with_gradients(function, x, w, order=2) for function in pair))


def test_each_gradient_has_its_inputs_dtype(layers):
    x, w = draw(3, 4), draw(4, dtype=torch.float32)
    assert_close(*(with_gradients(function, x, w) for function in (layers.gated_sum, gated_sum)))


def test_compiled(pair):
    ours, plain = pair
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    x, w = draw(3, 4), draw(4)
    assert_close(with_gradients(compiled, x, w), with_gradients(plain, x, w))


def test_compiled_for_any_batch(layers):
    def block(x, w):
        rows = ops.concat([x, ops.ones([x.shape[0], 4], "float64", like=x)], 0)
        return layers.gated_sum(ops.reshape(layers.split_heads(rows, 2), [-1, 4]), w)

    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (3, 5):
        x, w = draw(rows, 4), draw(4)
        assert_close(with_gradients(compiled, x, w), with_gradients(block, x, w))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_and_func_grad(pair):
    x, ws = draw(3, 4), draw(2, 4)

    def transformed(function):
        mapped = torch.vmap(function, (None, 0))
        slope = torch.func.grad(lambda x, w: function(x, w).square().sum(), (0, 1))
        return (
            with_gradients(mapped, x, ws),
            torch.vmap(slope, (None, 0))(x, ws),
            torch.func.grad(lambda x: mapped(x, ws).square().sum())(x),
            torch.func.grad(lambda w: slope(x, w)[1].sum())(ws[0]),
            torch.func.jacrev(function)(x, ws[0]),
        )

    assert_close(*map(transformed, pair))


def test_meta_and_fake_tensors(pair):
    def described(function, x, w):
        return [(t.shape, t.dtype, t.device, type(t)) for t in with_gradients(function, x, w)]

    x, w = draw(3, 4).to("meta"), draw(4).to("meta")
    assert described(pair[0], x, w) == described(pair[1], x, w)
    with torch._subclasses.FakeTensorMode():
        x, w = draw(3, 4), draw(4)
        assert described(pair[0], x, w) == described(pair[1], x, w)


def test_a_write_through_a_view_reaches_its_base_and_autograd(layers):
    def written(heads, add_, x, w):
        base = x * 2
        add_(heads(base, 2)[1], w[:2])
        return base

    def heads(x, count):
        return x.unflatten(-1, (count, -1)).movedim(-2, -3)

    x, w = draw(3, 4), draw(4)
    assert_close(
        with_gradients(lambda *args: written(layers.split_heads, ops.add_, *args), x, w),
        with_gradients(lambda *args: written(heads, torch.Tensor.add_, *args), x, w),
    )
    base = torch.zeros(2, 4)
    ops.split(base, [1, 3], 1)[1].copy_(w[1:]).sum().backward()
    assert base[1].tolist() == pytest.approx([0, *w[1:].tolist()])
    assert w.grad.tolist() == [0, 2, 2, 2]


def test_a_copy_can_be_written_while_autograd_records():
    x = draw(3, 4)
    ops.diag(x).mul_(2).sum().backward()
    ops.frame(x, 2, 2).mul_(3).sum().backward()
    assert_close(x.grad, 2 * torch.eye(3, 4, dtype=x.dtype) + 3)


def test_a_random_composite_follows_torchs_generator(layers):
    x, results = draw(64), []
    compiled = torch.compile(layers.noisy, backend="aot_eager", fullgraph=True)
    for seed, function in [(1, layers.noisy), (1, compiled), (2, compiled)]:
        torch.manual_seed(seed)
        results.append(function(x))
        assert_close(torch.autograd.grad(results[-1].sum(), x)[0] * x, results[-1])
    assert results[0].equal(results[1]) and not results[1].equal(results[2])


def test_like_and_place(layers):
    x, hollow = torch.ones(3), torch.ones(3, device="meta")
    assert_close(ops.arange(0, 3, 1, "int64", like=x), torch.arange(3))
    assert_close(ops.ones_like(np.zeros(3, "float32"), like=x), x)
    assert isinstance(ops.ones_like(x, like=np.empty(0)), np.ndarray)
    assert_close(ops.ones([3], place="cpu", like=hollow), x)
    assert ops.ones_like(x, like=hollow).is_meta and layers.hann(5, like=hollow).is_meta

    def made(x):
        ramp = ops.arange(0, x.shape[0], 1, "float64", like=x)
        return layers.hann(3, like=x) + ramp, ops.full([2], 1.5, "float32")

    window, array = torch.compile(made, backend="aot_eager", fullgraph=True)(x)
    assert_close(window, torch.tensor([0, 2, 2], dtype=torch.float64))
    assert isinstance(array, np.ndarray) and array.tolist() == [1.5, 1.5]
    if not torch.cuda.is_available():
        with pytest.raises(backends.BackendError, match=r"^ones: .*gpu:0"):
            ops.ones([3], place="gpu:0", like=x)


def test_many_targets_are_checked_for_overlap(layers):
    flat, w = torch.randn(40, dtype=torch.float64), torch.ones((), dtype=torch.float64)
    wanted, parts = flat.tanh(), list(flat.split(4))
    layers.weigh(parts, w, out=parts[::-1])
    assert_close(flat.view(10, 4).flip(0).flatten(), wanted)
    with pytest.raises(ValueError, match="overlap"):
        layers.weigh(parts, w, out=[*parts[1:], flat[2:10:2]])


def test_an_op_that_needs_values_breaks_the_graph(layers):
    def block(x, count):
        return layers.positives(layers.shorten(x, count)) + ops.arange(0, count, 9, "int64")

    compiled, x = torch.compile(block, backend="aot_eager"), torch.tensor([2.0, -1, 3, 4])
    assert compiled(x, torch.tensor(3)).tolist() == [2, 3]
    assert compiled(x, torch.tensor(4)).tolist() == [2, 3, 4]


def test_second_order_through_writes_into_views():
    assert torch.autograd.gradgradcheck(lambda x: ops.temporal_shift(x, 2, 0.25), draw(2, 4, 1, 1))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_of_a_formula_that_writes_into_views():
    found = torch.vmap(lambda x: ops.tril_indices(3, 3, 0, "int64", like=x))(torch.zeros(2))
    assert_close(found[1], torch.tril_indices(3, 3))

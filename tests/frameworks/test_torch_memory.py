"""Tensors that have no memory, and copies that are laid out unlike their originals."""

import pytest

import opgen_ops as ops

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
assert_close = torch.testing.assert_close


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autograds_zeros_are_read_as_zeros(dtype):
    x = torch.ones(6, dtype=dtype, requires_grad=True)
    ops.tanh(x).sum().backward()
    x.grad = None
    torch.sgn(ops.tanh(x)).sum().backward()
    assert x.grad.tolist() == [0] * 6
    zeros = torch._efficientzerotensor((8,), dtype=dtype)
    assert ops.add(zeros[2:], x).tolist() == ops.add_n([x, zeros[:6]]).tolist() == [1] * 6
    with pytest.raises(ValueError, match="is a ZeroTensor, which cannot be written"):
        ops.add_(zeros[2:], x.detach())


def test_a_tensor_whose_storage_is_freed_is_refused():
    assert ops.relu(torch.ones(0)).shape == (0,)
    assert ops.relu(torch.ones(8)[2:]).tolist() == [1] * 6
    x = torch.ones(8)
    view = x[2:]
    x.untyped_storage().resize_(0)
    for tensor in (x, view):
        with pytest.raises(ValueError, match="relu: x has no memory"):
            ops.relu(tensor)


@pytest.mark.parametrize("is_in_place_first", [True, False])
def test_a_recorded_write_shares_no_plan_with_its_copy(is_in_place_first):
    # Each order has its own length, and so its own plans.
    length = 16 + 4 * is_in_place_first
    source = torch.arange(2.0 * length, requires_grad=True)
    y = torch.full((length,), 2.0, requires_grad=True)
    for is_in_place in (is_in_place_first, not is_in_place_first):
        x, z = (source * 1)[::2], torch.zeros(2 * length)[::2]
        result = ops.divide_(x, y) if is_in_place else ops.divide(x, y, out=z)
        assert_close(result, source[::2] / y)
        assert_close(*(torch.autograd.grad(r.sum(), y) for r in (result, source[::2] / y)))


def test_a_plan_checks_the_numbers_of_each_call():
    x = torch.tensor([10, 200], dtype=torch.uint8)
    assert [ops.less_than(x, n).tolist() for n in (100, 256, -1)] == [[1, 0], [1, 1], [0, 0]]
    assert ops.scale(x, 1, 2).tolist() == [12, 202]
    with pytest.raises(ValueError, match="bias is 256, and uint8 holds"):
        ops.scale(x, 1, 256)

"""A plan is kept per layout, so each test calls twice with something that the key must notice."""

import copy
import itertools

import numpy as np
import pytest

import opgen_ops as ops
from opgen.runtime.call import op, plans
from opgen.runtime.cpu.engine import native


def twice(function, *args, **options):
    function(*args, **options)
    return function(*args, **options)


def test_a_target_that_became_read_only_is_refused():
    x, out = np.ones(4, np.float32), np.zeros(4, np.float32)
    twice(ops.add, x, x, out=out)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ops.add(x, x, out=out)


@pytest.mark.parametrize("shift", [-40, -1, 0, 1, 40])
def test_overlap_is_found_under_a_plan_made_without_it(shift):
    twice(ops.add, np.ones(100, np.float32), np.ones(100, np.float32), out=np.ones(100, np.float32))
    for _ in range(3):
        memory = np.arange(200, dtype=np.float32)
        x, out = memory[50:150], memory[50 + shift : 150 + shift]
        expected = x + x
        np.testing.assert_array_equal(ops.add(x, x, out=out), expected)


def test_an_array_that_is_both_target_and_a_broadcast_input():
    for _ in range(3):
        x = np.arange(6000, dtype=np.float32).reshape(60, 100)
        expected = x + x[0]
        np.testing.assert_array_equal(ops.add_(x, x[0]), expected)


def test_byte_order_and_the_kind_of_a_number_are_in_the_key():
    x = np.arange(3, dtype=np.int32)
    assert twice(ops.add, x, 1).tolist() == [1, 2, 3]
    assert twice(ops.add, x.astype(x.dtype.newbyteorder()), 1).tolist() == [1, 2, 3]
    assert twice(ops.add, x, 1.0).dtype == np.float64
    assert twice(ops.add, x, 7).tolist() == [7, 8, 9]
    with pytest.raises(ValueError, match="int32 holds"):
        ops.add(x, 1 << 40)


def test_an_attribute_is_checked_after_a_good_call():
    x = np.ones(3, np.float32)
    twice(ops.add_grad, x, x, x, -1)
    with pytest.raises(ValueError, match="axis must be -1"):
        ops.add_grad(x, x, x, 0)
    with pytest.raises(TypeError, match="axis must be an integer"):
        ops.add_grad(x, x, x, -1.0)
    assert twice(ops.add_grad, x, x, x, needs=["y_grad"])[0] is None
    assert ops.add_grad(x, x, x)[0] is not None


def test_numpy_scalars_reuse_a_plan_and_keep_their_own_values(monkeypatch):
    x = np.arange(3, dtype=np.float32)
    twice(ops.scale, x, np.float64(2), 0.0)
    twice(ops.multiply, x, np.float32(2))
    monkeypatch.setattr(op.registry, "owner", None)
    assert ops.scale(x, np.float32(3), 0.0).tolist() == [0, 3, 6]
    assert ops.multiply(x, np.float32(5)).tolist() == [0, 5, 10]
    monkeypatch.undo()
    assert ops.multiply(x, np.float64(5)).dtype == np.float64
    assert [ops.sum(np.ones((2, 3)), np.int64(axis)).shape for axis in (0, 1)] == [(3,), (2,)]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_number_is_rounded_to_its_tensors_dtype(dtype):
    zero = np.zeros(2, dtype)
    for number in (0.1, 1e300, -1e-300, 3, 1 << 70, float("nan")):
        with np.errstate(all="ignore"):
            expected = np.full(2, float(number)).astype(dtype)
        np.testing.assert_array_equal(ops.add(zero, number), expected, strict=True)


def test_a_pullback_takes_a_gradient_in_any_layout():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    _, pullback = ops.vjp(ops.multiply, x, x)
    for _ in range(3):
        np.testing.assert_array_equal(pullback(-x)[1], -x * x, strict=True)
    for grad in (x, np.asfortranarray(x), x.astype(np.float64), np.broadcast_to(x[0], x.shape)):
        np.testing.assert_array_equal(pullback(grad)[0], (grad * x).astype(x.dtype), strict=True)
    with pytest.raises(ValueError, match="must have shape"):
        pullback(x[0])


def test_the_highest_rank():
    x = np.arange(8, dtype=np.float32).reshape((2, 2, 2) + (1,) * 61).T
    np.testing.assert_array_equal(twice(ops.add, x, x, out=np.empty_like(x)), x + x)


def test_plans_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(plans, "_MOST_PLANS", 32)
    monkeypatch.setattr(sign := ops._specs.op_sign, "_plans", {})
    keys = []
    for size in range(1, 100):
        x = np.ones(size, np.float32)
        assert ops.sign(x).sum() == size
        keys.append(sign.fingerprint((x,), sign._counts))
        assert len(sign._plans) <= 32
        # A full cache drops only its oldest plans.
        assert all(key in sign._plans for key in keys[-8:] if size > 9)


@pytest.mark.parametrize("function", [ops.add_grad, ops.add_grad_])
def test_needs_may_be_an_iterator(function):
    x, out_grad = np.zeros(3, "float32"), np.float32([1, 2, 3])
    x_grad, y_grad = function(x, x, out_grad, needs=iter(["x_grad"]))
    assert x_grad.tolist() == [1, 2, 3]
    assert y_grad is None


def test_the_values_of_attributes_are_in_the_key():
    x, axes = np.ones((2, 3, 4), np.float32), [0]
    assert twice(ops.sum, x, axes).shape == (3, 4)
    axes[0] = 1
    assert twice(ops.sum, x, axes).shape == (2, 4)
    assert twice(ops.sum, x, [1, 2]).shape == (2,)
    assert twice(ops.sum, x, [1], None, True).shape == (2, 1, 4)
    for dtype in ("int16", "int32", "float64", "complex128", np.int8, np.dtype("uint8")):
        assert twice(ops.sum, x, [1], dtype).dtype == dtype
    with pytest.raises(TypeError, match="axis"):
        ops.sum(x, [1.0])


def test_unequal_attributes_never_share_a_fingerprint():
    fingerprint, x, keyed = native.fingerprint(), np.ones(2), np.array([1, 3, 1, 2])
    texts = ["", "a", "a\0", "abcdefgh", "abcdefgh\0", "abcdefghi", "\u00e9"]
    values = [None, True, False, 0, 1, -1, 0.0, -0.0, 1.0, [], [0], [0, 0], [0.0], (0,), *texts]
    pairs = list(itertools.product(values, values))
    keys = [fingerprint((x, *pair), keyed) for pair in pairs]
    assert None not in keys and len(set(keys)) == len(pairs)
    assert keys == [fingerprint((x, *copy.deepcopy(pair)), keyed) for pair in pairs]
    # Python makes the key for these, which are too long or are not plain data.
    for value in (1 << 70, [[0]], "a" * 5000, [0] * 5000, "\ud800", np.int64(0), np.float32):
        assert fingerprint((x, value, 0), keyed) is None


def test_a_composites_target_is_checked_under_a_plan_made_for_another():
    memory = np.arange(12, dtype=np.float32)
    parts, out = [memory[:4], memory[4:8]], np.zeros(8, np.float32)
    for _ in range(4):
        assert ops.concat(parts[::-1], 0, out=out) is out
        assert out.tolist() == [4, 5, 6, 7, 0, 1, 2, 3]
    assert ops.concat(parts[::-1], 0, out=memory[:8]).tolist() == out.tolist()
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        ops.concat(parts, 0, out=out)

"""Calls with long lists of tensors: their plans, their cost per tensor, and their launches."""

import sys
import tracemalloc
import weakref
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from opgen.runtime import backends

SHAPES = [(12, 4), (12,), (4, 4), (4,)]


def adam_lists(count, wrap=np.array):
    """Returns the tensor arguments of merged_adam_, with no moment2_max and no master_param."""
    rng = np.random.default_rng(0)

    def draw(shapes):
        return [wrap(rng.uniform(0.1, 0.9, shape).astype("float32")) for shape in shapes]

    shapes, ones = (SHAPES * count)[:count], [(1,)] * count
    return [*map(draw, (shapes, shapes, ones, shapes, shapes)), None, draw(ones), draw(ones), None]


def one_by_one(lists, **modes):
    for k in range(len(lists[0])):
        ops.adam_(*(items and items[k] for items in lists), None, **modes)


def assert_same(found, wanted, get=np.asarray):
    for items, expected in zip(found, wanted, strict=True):
        for item, value in zip(items or (), expected or (), strict=True):
            assert_allclose(get(item), value, 1e-5, 1e-6)


def python_calls(function, *args):
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return events.count("call")


@pytest.fixture(params=["numpy", "torch"])
def wrap(request):
    return np.array if request.param == "numpy" else pytest.importorskip("torch").tensor


def test_a_repeated_call_runs_no_python_code_per_tensor(wrap):
    counts = []
    for count in (20, 60):
        lists, wanted = adam_lists(count, wrap), adam_lists(count)
        for _ in range(4):
            calls = python_calls(ops.merged_adam_, *lists)
            one_by_one(wanted)
        assert_same(lists, wanted)
        counts.append(calls)
    assert counts[0] == counts[1]


def test_lists_are_updated_with_no_copy():

    x, scale = [np.ones(1 << 16, "float32") for _ in range(4)], np.ones(1, "float32")
    rest, powers = [[item + 0 for item in x] for _ in range(3)], adam_lists(4)[6:8]
    counters = np.zeros((2, 1), "int32")

    def step():
        _, found = ops.check_finite_and_unscale_(x, scale)
        ops.update_loss_scaling_(x, found, scale, *counters, 9, 9, 2, 0.5)
        ops.merged_adam_(rest[0], x, [0.1], *rest[1:], None, *powers, None)
        ops.merged_momentum_(rest[0], x, rest[1], [0.1], None, 0.9)

    step()
    tracemalloc.start()
    try:
        step()
        assert tracemalloc.get_traced_memory()[1] < x[0].nbytes
    finally:
        tracemalloc.stop()


def test_a_new_learning_rate_needs_no_new_plan():
    lists, wanted = adam_lists(20), adam_lists(20)
    for rate in (0.5, 0.25, 0.125):
        lists[2], wanted[2] = [rate], [rate] * 20
        calls = python_calls(ops.merged_adam_, *lists)
        one_by_one(wanted)
    assert calls < 200
    assert_same(lists[:2] + lists[3:], wanted[:2] + wanted[3:])


@pytest.mark.parametrize("change", [np.flip, np.asfortranarray, lambda x: x.astype(">f4")])
def test_one_item_of_another_layout_gets_its_own_plan(change):
    ops.merged_adam_(*adam_lists(20))
    lists, wanted = adam_lists(20), adam_lists(20)
    lists[1][16] = change(lists[1][16])
    wanted[1][16] = np.array(lists[1][16], "float32", order="C")
    ops.merged_adam_(*lists)
    one_by_one(wanted)
    assert_same(lists, wanted)


def test_a_kept_plan_still_checks_what_it_writes(wrap):
    for _ in range(2):
        ops.merged_adam_(*adam_lists(20, wrap))
    lists, before = adam_lists(20, wrap), adam_lists(20)
    lists[3][17], before[3][17] = lists[0][13], before[0][13]
    with pytest.raises(ValueError, match=r"^merged_adam_: two of the arrays to be written overlap"):
        ops.merged_adam_(*lists)
    assert_same(lists, before)


def test_a_kept_plan_refuses_a_read_only_array():
    ops.merged_adam_(*adam_lists(20))
    lists = adam_lists(20)
    lists[4][19].flags.writeable = False
    with pytest.raises(ValueError, match=r"^merged_adam_: .* is read-only"):
        ops.merged_adam_(*lists)
    assert_same(lists, adam_lists(20))


def test_an_input_that_is_overwritten_is_read_first(backend):
    lists, wanted = adam_lists(20, backend.from_numpy), adam_lists(20)
    ops.merged_adam_(*adam_lists(20, backend.from_numpy))
    lists[1][19], wanted[1][19] = lists[0][3], wanted[0][3].copy()
    ops.merged_adam_(*lists)
    one_by_one(wanted)
    assert_same([lists[0], *lists[3:]], [wanted[0], *wanted[3:]], backend.to_numpy)


def test_pytorch_sees_that_parameters_were_written():
    torch = pytest.importorskip("torch")
    lists = adam_lists(20, torch.tensor)
    lists[0] = list(map(torch.nn.Parameter, lists[0]))
    loss = (lists[0][19] ** 2).sum()
    with torch.no_grad():
        assert ops.merged_adam_(*lists)[0] is lists[0]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_known_list_of_tensors_may_change_and_is_not_kept_alive():
    torch = pytest.importorskip("torch")
    x = [torch.full((2, 2), 256.0, dtype=torch.bfloat16) for _ in range(20)]

    def halve(times=1):
        for _ in range(times):
            ops.check_finite_and_unscale_(x, torch.tensor([2.0]))

    halve(4)
    # Both of these have the address of the tensor that they replace.
    whole, x[7] = x[7], x[7][:1]
    halve()
    x[7] = whole.T[:1]
    halve()
    assert whole.tolist() == [[4, 8], [8, 16]]
    x[7] = whole
    x[0].data = torch.ones((2, 2), dtype=torch.bfloat16)
    halve(4)
    assert (x[0].tolist(), x[1].tolist()) == ([[1 / 16] * 2] * 2, [[1 / 4] * 2] * 2)
    storage = weakref.ref(x[1].untyped_storage())
    x.clear()
    assert storage() is None


@pytest.mark.parametrize("is_full", [False, True])
def test_adam_on_300_tensors_takes_two_launches(monkeypatch, is_full):
    gpu, modes = backends.get("cuda-emulated"), {"amsgrad": is_full, "multi_precision": is_full}
    # Each tensor has one block. Emulating all of them would take many seconds.
    tested = [0, 150, 299]
    monkeypatch.setattr(gpu, "run", partial(gpu.run, blocks=[(k, 0, 0) for k in tested]))

    def made(wrap):
        lists = adam_lists(300, wrap)
        if is_full:
            lists[5], lists[8] = adam_lists(300, wrap)[:2]
        return lists

    def picked(lists):
        return [items and [items[k] for k in tested] for items in lists]

    wanted = picked(made(np.array))
    one_by_one(wanted, **modes)
    # The second call has other arrays, which go to the launches that the first call made.
    for lists in [made(gpu.from_numpy), made(gpu.from_numpy)]:
        with gpu.counting() as launches:
            ops.merged_adam_(*lists, **modes)
        assert len(launches) == 2
        assert_same(picked(lists), wanted, gpu.to_numpy)


def test_loss_scaling_takes_as_many_launches_for_any_number_of_tensors():
    gpu, counts = backends.get("cuda-emulated"), []
    for count in (8, 16):
        x, scale = adam_lists(count, gpu.from_numpy)[0], gpu.from_numpy(np.float32([0.5]))
        counters = [gpu.from_numpy(np.int32([0])) for _ in range(2)]
        with gpu.counting() as launches:
            _, found = ops.check_finite_and_unscale_(x, scale)
            ops.update_loss_scaling_(x, found, scale, *counters, 1, 1, 2, 0.5)
        counts.append(len(launches))
        assert_array_equal(gpu.to_numpy(x[-1]), 2 * adam_lists(count)[0][-1])
    assert counts[0] == counts[1]

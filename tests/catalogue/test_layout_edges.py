"""Edge cases and bad input of the views, copies and creation ops."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgen_ops as ops

X = np.arange(24.0).reshape(2, 3, 4)
IMAGE = np.zeros((2, 6, 4, 4))
BIG = 2**63 - 2


@pytest.mark.parametrize(
    ("name", "args", "argument"),
    [
        ("reshape", (X, [5, -1]), "shape"),
        ("reshape", (X, [-1, -1]), "shape"),
        ("reshape", (X, [24, 1, 1, 0]), "shape"),
        ("view_shape", (X, [7]), "dims"),
        ("flatten", (X, 2, 1), "start_axis"),
        ("flatten", (X, 0, 3), "stop_axis"),
        ("squeeze", (X, [3]), "axis"),
        ("unsqueeze", (X, [-5]), "axis"),
        ("transpose", (X, [0, 1, 1]), "perm"),
        ("transpose", (X, [0, 1]), "perm"),
        ("flip", (X, [0, -3]), "axis"),
        ("diagonal", (X, 0, 1, -2), "axis1"),
        ("expand", (X, [2, 6, 4]), "shape"),
        ("expand", (X, [-1, 2, 3, 4]), "shape"),
        ("meshgrid", ([X],), "inputs"),
        ("as_strided", (X, [25], [1]), "stride"),
        ("as_strided", (X, [2], [-1], 8), "stride"),
        ("as_strided", (X, [2, 2], [2**62, 2**62]), "stride"),
        ("as_strided", (X, [1], [1], 8 * 24), "offset"),
        ("as_strided", (X, [1], [1], 3), "offset"),
        ("as_strided", (X[0], [13], [1]), "stride"),
        ("tensor_unfold", (X, 2, 5, 1), "size"),
        ("tensor_unfold", (X, 2, 2, 0), "step"),
        ("as_complex", (X,), "last axis"),
        ("view_dtype", (X.astype("uint8"), "int64"), "last axis"),
        ("slice", (X, [0, 0], [0, 0], [1, 1], [], []), "axes"),
        ("slice", (X, [0], [0], [2], [], [0]), "decrease_axis"),
        ("strided_slice", (X, [0], [0], [2], [0]), "step"),
        ("crop", (X, [1, 1, 4], [0, 0, 1]), "offsets"),
        ("split", (X, [1, 1], 1), "sections"),
        ("split", (X, [5, -1], 1), "sections"),
        ("split_with_num", (X, 0, 1), "num"),
        ("unstack", (X, 0, 3), "num"),
        ("concat", ([X, X[:, :2]], 0), "tensors of x"),
        ("concat", ([X, X], 3), "axis"),
        ("stack", ([X, X[0]],), "tensors of x"),
        ("pad", (X, [1, 1], 0), "paddings"),
        ("pad", (X.astype("uint8"), [1] * 6, 256), "value"),
        ("tile", (X, [-1]), "repeat_times"),
        ("roll", (X, [1], [0, 1]), "shifts"),
        ("frame", (X, 5, 1), "frame_length"),
        ("diag", (X,), "x must"),
        ("diag_embed", (X, 0, 1, -3), "dim1"),
        ("fill_diagonal", (X,), "x must"),
        ("fill_diagonal_tensor", (X, X), "y must"),
        ("tril", (X[0, 0], 0), "x must"),
        ("channel_shuffle", (IMAGE, 4), "groups"),
        ("pixel_shuffle", (IMAGE, 2), "upscale_factor"),
        ("pixel_unshuffle", (IMAGE, 0), "downscale_factor"),
        ("temporal_shift", (IMAGE, 2, 0.5), "shift_ratio"),
        ("full", ([2, -1], 0), "shape"),
        ("eye", (2.5, 2), "num_rows"),
        ("arange", (0, 5, 0, "int32"), "step"),
        ("arange", (0, np.inf, 1, "float32"), "finite"),
        ("arange", (0, 300, 1, "uint8"), "fit uint8"),
        ("arange", (0, X, 1, "int32"), "end"),
        ("linspace", (0, 1, -1, "float32"), "number"),
        ("tril_indices", (-1, 2, 0, "int64"), "rows"),
    ],
)
def test_bad_input_names_the_op_and_the_argument(name, args, argument):
    with pytest.raises(ValueError, match=f"^{name}: .*{argument}"):
        getattr(ops, name)(*args)


def test_a_refused_call_writes_nothing():
    x = np.ones((2, 2), "int8")
    for call in lambda: ops.fill_(x, 999), lambda: ops.pad(x[:1], [0, 1, 0, 0], 999, out=x):
        with pytest.raises(ValueError, match="int8 holds"):
            call()
    assert x.all()


def test_no_int64_passes_through_a_float():
    assert ops.arange(BIG - 4, BIG, 3, "int64").tolist() == [BIG - 4, BIG - 1]
    assert ops.arange(-BIG, BIG, BIG, "int64").tolist() == [-BIG, 0]
    assert ops.pad(np.array([BIG - 1]), [1, 0], BIG).tolist() == [BIG, BIG - 1]
    assert ops.fill(np.array([0]), BIG).tolist() == ops.full([1], BIG, "int64").tolist() == [BIG]


def test_a_mask_selects_and_does_not_multiply():
    x = np.array([[np.inf, np.nan], [-np.inf, 1]])
    assert ops.tril(x, -1).tolist() == [[0, 0], [-np.inf, 0]]
    assert ops.triu_grad(x, 2).tolist() == [[0, 0], [0, 0]]


def test_the_ends_of_a_linspace_are_exact():
    assert ops.linspace(-1.7e308, 1.7e308, 3, "float64").tolist() == [-1.7e308, 0, 1.7e308]
    assert ops.linspace(0.1, 0.7, 7, "float64")[[0, -1]].tolist() == [0.1, 0.7]
    assert ops.linspace(3, 9, 1, "float64").tolist() == [3]


def test_a_whole_number_in_a_space_is_not_truncated_to_the_one_below():
    assert ops.linspace(3, 0, 2503, "int8")[::834].tolist() == [3, 2, 1, 0]
    assert ops.logspace(3, 0, 2503, 3, "int8")[::834].tolist() == [27, 9, 3, 1]


def test_every_small_triangle():
    for rows, cols, offset in np.ndindex(4, 4, 9):
        for name in "tril_indices", "triu_indices":
            wanted = getattr(np, name)(rows, offset - 4, cols)
            assert_array_equal(getattr(ops, name)(rows, cols, offset - 4, "int64"), wanted)


def test_concat_promotes():
    assert ops.concat([np.ones(1, "int8"), np.ones(1, "float16")]).dtype == "float16"


def test_a_copy_onto_its_own_input():
    x = X.copy()
    assert ops.roll(x, [1], [2], out=x) is x
    assert_array_equal(x, np.roll(X, 1, 2))
    row = np.arange(4.0)
    ops.set_value_with_tensor_(row, row[:3], [1], [4], [1], [0], [], [])
    assert row.tolist() == [0, 0, 1, 2]


def test_a_copy_into_an_array_with_other_strides():
    out = np.zeros((8, 3, 2)).T
    assert_array_equal(ops.tile(X, [2], out=out), np.tile(X, 2))
    assert_array_equal(ops.concat([X, X], 2, out=out), np.tile(X, 2))


def test_an_update_in_place_makes_no_copy():
    x = np.zeros((700, 700))

    def update():
        ops.fill_(x, 2)
        ops.fill_diagonal_(x, 1)
        ops.set_value_with_tensor_(x, 5.0, [0], [1], [1], [0], [], [])

    update()
    tracemalloc.start()
    update()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert x[:2, :3].tolist() == [[5, 5, 5], [2, 1, 2]]


@pytest.mark.parametrize(
    ("lists", "key"),
    [
        (([1], [2], [1], [0], [0], [1]), np.s_[1, None]),
        (([1], [2], [1], [1], [1], [0, 3]), np.s_[None, :, 1, None]),
        (([-1], [-9], [-2], [2], [], [1]), np.s_[:, None, :, ::-2]),
    ],
)
def test_set_value_with_new_axes(lists, key):
    values, wanted = -1 - np.arange(X[key].size).reshape(X[key].shape).astype(float), X.copy()
    wanted[key] = values
    assert_array_equal(ops.set_value_with_tensor(X, values, *lists), wanted)


def test_a_place_and_like():
    assert type(ops.zeros([2], "float32", "cpu")) is np.ndarray
    with pytest.raises(TypeError, match=r'^zeros: place must be None, "cpu" or "gpu:N"'):
        ops.zeros([2], "float32", "tpu")
    with pytest.raises(TypeError, match=r"^zeros: like"):
        ops.zeros([2], like="torch")


def test_like_picks_the_back_end(backend):
    like = backend.from_numpy(np.zeros(1))
    for _ in range(2):
        assert (
            type(ops.eye(2, 2, like=like))
            is type(ops.arange(0, 2, 1, "int64", like=like))
            is type(like)
        )
        assert type(ops.eye(2, 2)) is np.ndarray

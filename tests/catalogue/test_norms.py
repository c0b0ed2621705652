"""The norms over channels, the ops that divide by a norm, and the masked softmaxes."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from family import Family, OnPaddle, OnTorch
from opgen import Meta

# These are is_test, use_global_stats and trainable_statistics.
TRAINING, INFERENCE, GLOBAL, TRAINABLE = (0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 0, 1)


def normal(*shape, dtype="float32", seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def image(data_format="NCHW", **options):
    return normal(*((3, 6, 4, 5) if data_format == "NCHW" else (3, 4, 5, 6)), **options)


def weights(dtype="float32"):
    return {"scale": normal(6, dtype=dtype, seed=1), "bias": normal(6, dtype=dtype, seed=2)}


def batch(mode=TRAINING, data_format="NCHW", **changes):
    is_test, use_global_stats, trainable_statistics = map(bool, mode)
    return {
        "x": image(data_format),
        "mean": normal(6),
        "variance": 1 + normal(6) ** 2,
        **weights(),
        "is_test": is_test,
        "momentum": 0.75,
        "epsilon": 1e-5,
        "data_format": data_format,
        "use_global_stats": use_global_stats,
        "trainable_statistics": trainable_statistics,
    } | changes


def group(data_format="NCHW", **changes):
    attributes = {"epsilon": 1e-5, "groups": 2, "data_format": data_format}
    return {"x": image(data_format), **weights(), **attributes} | changes


def instance(**changes):
    return {"x": image(), **weights(), "epsilon": 1e-5} | changes


BARE = {"scale": None, "bias": None}
CALLS = {
    "batch_norm": lambda: [
        *(batch(mode, order) for mode in (TRAINING, INFERENCE) for order in ("NCHW", "NHWC")),
        *(batch(mode) for mode in (GLOBAL, TRAINABLE)),
        *(batch(x=normal(*shape)) for shape in [(20, 6), (3, 6, 20), (3, 6, 2, 2, 5)]),
        batch(**BARE),
    ],
    "group_norm": lambda: [group(), group("NHWC"), group(x=normal(3, 6, 20)), group(**BARE)],
    "instance_norm": lambda: [instance(), instance(x=normal(3, 6, 20)), instance(**BARE)],
    "fused_softmax_mask": lambda: [{"x": image(), "mask": normal(3, 1, 4, 5)}],
}


class TestNorms(Family):
    names = """
        batch_norm clip_by_norm fused_softmax_mask fused_softmax_mask_upper_triangle group_norm
        instance_norm norm renorm
    """
    # Each other layout, shape or mode compiles several kernels. `CALLS` has the modes.
    checks = "values", "infer-meta", "gradient"

    def calls(self, subject):
        return iter(CALLS[subject.name]()) if subject.name in CALLS else super().calls(subject)

    def differs_from_paddle(self, name, args):
        if name == "batch_norm" and args["is_test"] and args["trainable_statistics"]:
            return "gradients"
        if name == "group_norm" and args["scale"] is None:
            return "gradients"
        if (name == "norm" and args["is_test"]) or (name == "renorm" and args["p"] == np.inf):
            return "values"
        return None

    def call_paddle(self, paddle, name, args):
        if name == "fused_softmax_mask_upper_triangle":
            # Paddle has no CPU kernel for this op.
            (x,) = args.values()
            return paddle.nn.functional.softmax(x + paddle.triu(paddle.full_like(x, -1e9), 1))
        if name == "renorm":
            # A negative axis aborts the process.
            args = args | {"axis": args["axis"] % args["x"].ndim}
        results = super().call_paddle(paddle, name, args)
        if name != "batch_norm":
            return results
        if args["use_global_stats"] or args["is_test"] > args["trainable_statistics"]:
            # Paddle leaves the saved statistics uninitialised.
            return (*results[:3], args["mean"], (args["variance"] + 1e-5).rsqrt(), None)
        return tuple(results)


@pytest.fixture(params=["torch", "paddle"])
def framework(request):
    return {"torch": OnTorch, "paddle": OnPaddle}[request.param](
        request.getfixturevalue(request.param)
    )


def put(framework, args, *leaves):
    arrays = {k: v for k, v in args.items() if isinstance(v, np.ndarray)}
    return args | {name: framework.put(array, name in leaves) for name, array in arrays.items()}


def moved(args, steps=1):
    """Returns the running statistics after so many steps on the same batch."""
    kept, x = args["momentum"] ** steps, args["x"].astype(float)
    pairs = (args["mean"], x.mean((0, 2, 3))), (args["variance"], x.var((0, 2, 3)))
    return [kept * old + (1 - kept) * new for old, new in pairs]


@pytest.mark.parametrize("mode", [TRAINING, INFERENCE])
def test_running_statistics_are_updated_in_place(backend, mode):
    args = batch(mode)
    given = {k: backend.from_numpy(v.copy()) if hasattr(v, "shape") else v for k, v in args.items()}
    for _ in range(2):
        _, mean, variance, *_, reserve_space = ops.batch_norm(**given)
    assert mean is given["mean"] and variance is given["variance"] and reserve_space is None
    found = [backend.to_numpy(each) for each in (mean, variance)]
    assert_allclose(found, moved(args, 2 if mode == TRAINING else 0), 1e-6, 1e-7)


def test_running_statistics_may_be_parts_of_one_array():
    args = batch()
    state = np.stack([args["mean"], args["variance"]], 1)
    ops.batch_norm(**args | {"mean": state[:, 0], "variance": state[:, 1]})
    assert_allclose(state.T, moved(args), 1e-6, 1e-7)


@pytest.mark.parametrize("leaves", [(), ("x", "scale")])
def test_a_frameworks_running_statistics_are_updated(framework, leaves):
    given = put(framework, batch(), *leaves)
    _, mean, variance, *_ = ops.batch_norm(**given)
    assert mean is given["mean"] and variance is given["variance"]
    assert not (mean.requires_grad or variance.requires_grad)
    assert_allclose([framework.get(mean), framework.get(variance)], moved(batch()), 1e-6, 1e-7)


@pytest.mark.parametrize("mode", [TRAINING, INFERENCE])
def test_a_later_update_does_not_change_a_gradient(framework, mode):
    args, weight = batch(mode), image(seed=3)
    wanted = ops.vjp(ops.batch_norm, **batch(mode))[1](weight, *[None] * 5)[0]
    _, pullback = ops.vjp(ops.batch_norm, **args)
    ops.batch_norm(**args | {"is_test": False})
    assert_array_equal(pullback(weight, *[None] * 5)[0], wanted)
    given = put(framework, batch(mode), "x")
    out = ops.batch_norm(**given)[0]
    ops.batch_norm(**given | {"is_test": False})
    (found,) = framework.gradients([out], [framework.put(weight, False)], [given["x"]])
    assert_array_equal(framework.get(found), wanted)


def test_a_compiled_graph_updates_the_running_statistics_once(torch):
    given = put(OnTorch(torch), batch(), "x")
    step = torch.compile(lambda: ops.batch_norm(**given)[0], backend="aot_eager", fullgraph=True)
    step().sum().backward()
    assert_allclose([given["mean"].numpy(), given["variance"].numpy()], moved(batch()), 1e-6, 1e-7)


def test_dask_points_the_running_statistics_at_their_update():
    da, args = pytest.importorskip("dask.array"), batch()
    lazy = {k: da.from_array(v, {0: 2}) if hasattr(v, "shape") else v for k, v in args.items()}
    ops.batch_norm(**lazy)
    assert_allclose([lazy["mean"].compute(), lazy["variance"].compute()], moved(args), 1e-6, 1e-7)


@pytest.mark.parametrize(
    "name, args, theirs",
    [
        ("batch_norm", batch(), lambda f, a: f.batch_norm(a[0], None, None, *a[1:3], True)),
        (
            "batch_norm",
            batch(TRAINABLE),
            lambda f, a: f.batch_norm(a[0], None, None, *a[1:3], True),
        ),
        ("batch_norm", batch(INFERENCE), lambda f, a: f.batch_norm(a[0], *a[3:], *a[1:3])),
        ("group_norm", group(), lambda f, a: f.group_norm(a[0], 2, *a[1:])),
        ("instance_norm", instance(), lambda f, a: f.instance_norm(a[0], None, None, *a[1:])),
    ],
)
def test_second_order_agrees_with_pytorch(torch, name, args, theirs):
    def penalised(function):
        given = put(OnTorch(torch), args, "x", "scale", "bias")
        leaves = [given[name] for name in ("x", "scale", "bias")]
        first = torch.autograd.grad(function(given, leaves).sin().sum(), leaves, create_graph=True)
        return [*first, *torch.autograd.grad(sum(each.sin().sum() for each in first), leaves)]

    def ours(given, _):
        results = getattr(ops, name)(**given)
        return results[0] if name == "batch_norm" else results

    running = [torch.tensor(args[key]) for key in ("mean", "variance") if key in args]
    wanted = penalised(lambda _, leaves: theirs(torch.nn.functional, leaves + running))
    for found, value in zip(penalised(ours), wanted, strict=True):
        assert_allclose(found.detach(), value.detach(), 1e-3, 1e-3)


def test_the_result_of_group_norm_may_be_overwritten(torch):
    given = put(OnTorch(torch), group(), "x")
    ops.group_norm(**given).relu_().sum().backward()
    y, pullback = ops.vjp(ops.group_norm, **group())
    assert_array_equal(given["x"].grad, pullback((y > 0).astype("float32"))[0])


def test_an_absent_bias_has_no_gradient():
    y, pullback = ops.vjp(ops.instance_norm, **instance(bias=None))
    assert [each is None for each in pullback(y)] == [False, False, True]


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
def test_a_large_mean_does_not_spoil_the_variance(data_format):
    x = image(data_format) + np.float32(3000)
    exact = x.astype(float) if data_format == "NCHW" else np.moveaxis(x.astype(float), 3, 1)
    inverse = ops.batch_norm(**batch(TRAINING, data_format, x=x, epsilon=0.0))[4]
    assert_allclose(inverse, 1 / exact.std((0, 2, 3)), 3e-7)
    _, _, variance = ops._specs.op_group_norm.run(tuple(group(data_format, x=x).values()))
    assert_allclose(variance, exact.reshape(3, 2, -1).var(2), 3e-7)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_statistics_are_float32_beside_16_bits(dtype):
    half, wide = Meta((3, 6, 4, 5), dtype), Meta((6,), "float32")
    out, *statistics, _ = ops.infer_meta.batch_norm(**batch(x=half))
    assert out == half and statistics == [wide] * 4
    for name, args in ("group_norm", group(x=half, **BARE)), ("instance_norm", instance(x=half)):
        assert getattr(ops.infer_meta, name)(**args) == half


def test_a_variance_may_exceed_the_range_of_float16():
    x = (image() * 1000).astype("float16")
    exact = x.astype(float)
    wanted = (exact - exact.mean((2, 3), keepdims=True)) / exact.std((2, 3), keepdims=True)
    assert_allclose(ops.group_norm(x, groups=6), wanted, 1e-3, 1e-6)


def test_the_names_of_other_ranks_place_the_channels():
    wanted = ops.group_norm(**group("NHWC")).reshape(3, 20, 6)
    x = image("NHWC").reshape(3, 20, 6)
    assert_array_equal(ops.group_norm(**group("NLC", x=x)), wanted)


def test_an_empty_batch_leaves_the_statistics_and_gives_zero_gradients():
    args = batch(x=normal(0, 6, 4, 5))
    (out, mean, variance, *_), pullback = ops.vjp(ops.batch_norm, **args)
    assert_array_equal([mean, variance], moved(batch(), 0))
    assert_array_equal(pullback(out, *[None] * 5)[3:], np.zeros((2, 6)))


def test_a_nan_stays_in_its_group():
    x = image()
    x[1, 4, 0, 0] = np.nan
    is_nan = np.isnan(ops.group_norm(**group(x=x)))
    assert is_nan[1, 3:].all() and is_nan.sum() == 60


def test_the_upper_triangle_is_selected_away():
    x = np.where(np.tri(3), 0, [[0, np.nan, np.inf]]).astype("float32")
    out, pullback = ops.vjp(ops.fused_softmax_mask_upper_triangle, x)
    assert_allclose(out, np.tri(3) / [[1], [2], [3]], 1e-6)
    assert_array_equal(pullback(x)[0], np.zeros((3, 3)))


@pytest.mark.parametrize("p", [0.5, 1, 2, 20, np.inf])
def test_renorm_takes_zeros_and_large_values(torch, p):
    x = np.array([[0, 0, 0], [0, 3e4, -4e4], [0, 0.1, 0.2]], "float32")
    out, pullback = ops.vjp(ops.renorm, x, p, 0, 1.0)
    assert_allclose(out, torch.renorm(torch.tensor(x).double(), p, 0, 1.0), 1e-5)
    (gradient,) = pullback(1.0)
    assert np.isfinite(gradient).all() and (gradient[::2] == 1).all()


def test_renorm_of_a_vector_limits_each_element():
    assert ops.renorm(np.float32([-4, 1, 8]), 2, 0, 2).tolist() == [-2, 1, 2]


def test_clip_by_norm_leaves_what_is_within_the_limit():
    for x, limit in (np.zeros((2, 3), "float32"), 1), (normal(2, 3), np.inf):
        assert_array_equal(ops.clip_by_norm(x, limit), x)


READ_ONLY = np.broadcast_to(np.float32(1), 6)


@pytest.mark.parametrize(
    "name, args, message",
    [
        ("batch_norm", batch(x=normal(6)), "x must have an axis of samples"),
        ("batch_norm", batch(variance=normal(5)), r"variance must have shape \(6,\)"),
        ("batch_norm", batch(bias=normal(6, 1)), r"bias must have shape \(6,\)"),
        ("batch_norm", batch() | {"data_format": "HWCN"}, "data_format"),
        ("batch_norm", batch(variance=READ_ONLY), "read-only"),
        ("group_norm", group(groups=-1), "groups must be positive"),
        ("group_norm", group(groups=4), "groups must .* divide the 6 channels"),
        ("instance_norm", instance(scale=normal(1)), r"scale must have shape \(6,\)"),
        ("clip_by_norm", {"x": image(), "max_norm": 0}, "max_norm must be positive"),
        ("norm", {"x": image(), "axis": 4, "epsilon": 0, "is_test": False}, "axis"),
        ("renorm_", {"x": image(), "p": 0, "axis": 0, "max_norm": 1}, "p must be positive"),
        ("renorm_", {"x": image(), "p": 2, "axis": -5, "max_norm": 1}, "axis"),
        ("renorm_", {"x": image(), "p": 2, "axis": 0, "max_norm": -1}, "max_norm must not be"),
        ("fused_softmax_mask", {"x": normal(1, 5), "mask": normal(4, 5)}, "mask must broadcast"),
        ("fused_softmax_mask_upper_triangle", {"X": image()}, "axes of X must be equally long"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(name, args, message):
    before = {k: v.copy() for k, v in args.items() if isinstance(v, np.ndarray)}
    with pytest.raises(ValueError, match=f"^{name.rstrip('_')}: .*{message}"):
        getattr(ops, name)(**args)
    for key, value in before.items():
        assert_array_equal(args[key], value)

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen_ops as ops
from family import Family
from opgen.testing.verify.subject import map_arrays

INF, NAN = np.inf, np.nan


def f32(*values):
    return np.array(values, "float32")


def i32(*values):
    return np.array(values, "int32")


class TestOptimizers(Family):
    names = """
        adadelta_ asgd_ decayed_adagrad ftrl lamb_ merged_adam_ merged_momentum_ nadam_ radam_
        rprop_ check_finite_and_unscale_ update_loss_scaling_
    """

    def calls(self, subject):
        """A function samples these ops, so it takes more draws to reach every mode."""
        for seed in range(16):
            drawn = subject.sample(np.random.default_rng(seed), (3, 5, 38), np.dtype("float32"))
            yield dict.fromkeys(subject.bound.arg_names) | subject.defaults | drawn

    def call_paddle(self, paddle, name, args):
        if name == "merged_adam_":
            args = args | {"learning_rate": (args["learning_rate"] * 3)[:3]}
        if name == "merged_momentum_":
            # Paddle ignores rescale_grad in some modes.
            grads = [grad * args["rescale_grad"] for grad in args["grad"]]
            args = args | {"grad": grads, "rescale_grad": 1.0}
        results = super().call_paddle(paddle, name, args)
        if not name.startswith("merged_"):
            return results
        # Paddle returns a list even for state that it does not write.
        unwritten = {2: True}
        if name == "merged_adam_":
            is_global = args["use_global_beta_pow"]
            unwritten = {3: not args["amsgrad"], 4: is_global, 5: is_global, 6: True}
        return tuple(None if unwritten.get(k) else result for k, result in enumerate(results))

    def differs_from_paddle(self, name, args):
        is_unscale = name == "check_finite_and_unscale_"
        return "values" if is_unscale and not np.isfinite(args["x"][-1]).all() else None


def run(backend, function, *args):
    """Calls an op on a back end, and returns its results as NumPy arrays."""
    results = function(*map_arrays(backend.from_numpy, dict(enumerate(args))).values())
    return list(map_arrays(backend.to_numpy, dict(enumerate(results))).values())


@pytest.mark.parametrize("name", ["Adadelta", "NAdam", "RAdam", "Rprop"])
def test_many_steps_follow_pytorchs_optimizer(torch, name):
    rng = np.random.default_rng(0)
    param, rate = rng.normal(size=9), 0.01
    theirs = torch.tensor(param)
    optimizer = getattr(torch.optim, name)([theirs], lr=rate)
    a, b, c, d, e = np.ones(9), np.ones(9), np.ones(9), np.zeros(9), np.zeros(9)
    limits, etas = np.array([1e-6, 50]), np.array([0.5, 1.2])
    a *= rate if name == "Rprop" else 1
    step = {
        "Adadelta": lambda grad: ops.adadelta_(param, grad, d, e, rate, None, 0.9),
        "NAdam": lambda grad: ops.nadam_(param, grad, rate, a, b, c, d, e, None),
        "RAdam": lambda grad: ops.radam_(param, grad, rate, a, b, c, d, e, None),
        "Rprop": lambda grad: ops.rprop_(param, grad, d, a, None, limits, etas),
    }[name]
    for grad in rng.normal(size=(20, 9)):
        theirs.grad = torch.tensor(grad)
        optimizer.step()
        step(grad)
    assert_allclose(param, theirs.numpy(), 1e-6)


def test_ftrl_starts_from_empty_accumulators():
    for power in (-0.5, 0.0):
        new, total, linear = ops.ftrl(f32(1, 1), f32(0, 0), f32(0, 0), f32(0, 2), 0.5, 0, 0, power)
        assert total.tolist() == [0, 4]
        assert linear.tolist() == [0, -2 if power else 2]
        assert new.tolist() == [0, 0.5 if power else -1]


def test_rprop_sees_the_signs_of_tiny_gradients():
    tiny, rate = f32(1e-30, 1e-30), f32(1, 1)
    ops.rprop_(f32(0, 0), tiny, tiny * f32(1, -1), rate, None, f32(0, 9), f32(0.5, 2))
    assert rate.tolist() == [2, 0.5]


def test_lamb_moves_a_parameter_of_zeros():
    param, state = f32(0, 0), (f32(0, 0), f32(0, 0), f32(0.9), f32(0.999), None, None)
    ops.lamb_(param, f32(1, -1), 0.5, *state, 0.01)
    assert_allclose(param, [-0.5, 0.5], 1e-4)


@pytest.mark.parametrize("value", [2, INF, -INF, NAN])
def test_unscaling_finds_one_bad_element_and_divides_the_rest(backend, value):
    x = [f32(), np.array(6, "float32"), np.full(300, 2, "float32"), f32(4, 8)]
    x[2][-1] = value
    wanted = [item / 2 for item in x]
    out, found = run(backend, ops.check_finite_and_unscale_, x, f32(2))
    assert found.tolist() == [value != 2]
    for item, expected in zip(out, wanted, strict=True):
        assert_array_equal(item, expected, strict=True)


def test_unscaling_finds_a_result_that_overflows_its_own_dtype():
    x = [f32(1), np.array([6e4], "float16")]
    assert ops.check_finite_and_unscale_(x, 0.5)[1].tolist() == [True]
    assert [item.tolist() for item in x] == [[2], [INF]]


def test_the_loss_scale_stays_finite_and_at_least_one():
    x, scale, good, bad = [f32(NAN, INF)], f32(3e38), i32(0), i32(0)
    ops.update_loss_scaling_(x, np.array([False]), scale, good, bad, 1, 1, 2, 0.5)
    assert (scale, good, bad) == (f32(3e38), 0, 0)
    assert_array_equal(x[0], [NAN, INF])
    ops.update_loss_scaling_(x, np.array([True]), scale, good, bad, 1, 1, 2, 1e-40)
    assert (scale, good, bad, x[0].tolist()) == (1, 0, 0, [0, 0])


def momentum_args():
    lists = {name: [f32(1, 2), f32(3)] for name in ("param", "grad", "velocity")}
    return lists | {"learning_rate": [f32(1)], "master_param": None, "mu": 0.5}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grad": [f32(1, 2)]}, "grad must have 2 items"),
        ({"velocity": [f32(1, 2), f32(3, 4)]}, r"velocity\[1\] must have the shape of param\[1\]"),
        ({"learning_rate": [0.1] * 3}, "learning_rate must have 1 or 2 items"),
        ({"learning_rate": [f32(1), f32(1, 2)]}, r"learning_rate\[1\] must hold one element"),
        ({"multi_precision": True}, "with multi_precision=True, master_param must be given"),
        ({"regularization_method": ["", "l1"]}, "each item of regularization_method must be"),
        ({"regularization_method": ["", ""]}, "regularization_coeff must have 2 items"),
    ],
)
def test_a_bad_list_is_refused_and_nothing_is_written(changes, message):
    args = momentum_args() | changes
    with pytest.raises(ValueError, match=f"^merged_momentum_: {message}"):
        ops.merged_momentum_(**args)
    assert [item.tolist() for item in args["param"]] == [[1, 2], [3]]


def test_other_bad_shapes_are_refused():
    x = f32(1, 2)
    with pytest.raises(ValueError, match=r"^rprop_: etas must have shape \(2,\)"):
        ops.rprop_(x, x + 0, x + 0, x + 0, None, f32(0, 1), f32(1))
    with pytest.raises(ValueError, match=r"^nadam_: beta2_pow must have the shape of param"):
        ops.nadam_(x, x + 0, 0.1, x + 0, f32(1), x + 0, x + 0, x + 0, None)
    with pytest.raises(ValueError, match=r"^check_finite_and_unscale_: scale must hold one"):
        ops.check_finite_and_unscale_([x], f32(1, 2))
    with pytest.raises(ValueError, match=r"^update_loss_scaling_: in_bad_steps must hold one"):
        ops.update_loss_scaling_([x], np.array(True), f32(2), i32(0), i32(), 1, 1, 2, 0.5)
    assert x.tolist() == [1, 2]

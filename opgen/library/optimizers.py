"""Optimizer updates: one pass over a parameter, its gradient and its state, in place.

With `multi_precision`, the step starts from the master copy and is written to both copies. The
infer-meta functions check that the state which the attributes call for is there. Adam and its
relatives are in adam.py.
"""

from typing import Any

from opgen import FLOATS, composite, elementwise
from opgen import math as m
from opgen.library import _optimizer_references as references
from opgen.library._optimizer_references import POSITIVE, SIGNED, SMALL
from opgen.library._updates import (
    TOLERANCE,
    Value,
    Values,
    blend,
    for_each,
    state_if,
    times,
    update,
    weights_of,
)

Array = Any


@update(reference=references.sgd, sample=references.sampler({}, []))
def sgd(
    param: Value, learning_rate: Value, grad: Value, master_param: Value, multi_precision: bool
) -> Values:
    """Takes a step of plain gradient descent."""
    new = weights_of(param, master_param, multi_precision) + times(learning_rate, -grad)
    return new, state_if(new, multi_precision)


@update(
    choices={"regularization_method": ("", "l2_decay")},
    reference=references.momentum,
    sample=references.sampler(
        {"velocity": SIGNED},
        [],
        mu=[0.9],
        use_nesterov=[False, True],
        regularization_method=["", "l2_decay"],
        regularization_coeff=[0.1],
        rescale_grad=[1.0, 0.5],
    ),
)
def momentum(
    param: Value,
    grad: Value,
    velocity: Value,
    learning_rate: Value,
    master_param: Value,
    mu: float,
    use_nesterov: bool,
    regularization_method: str,
    regularization_coeff: float,
    multi_precision: bool,
    rescale_grad: float,
) -> Values:
    """Takes a step of gradient descent with momentum, classical or Nesterov's."""
    weights = weights_of(param, master_param, multi_precision)
    slope = grad * rescale_grad
    if regularization_method == "l2_decay":
        slope = slope + regularization_coeff * weights
    velocity = mu * velocity + slope
    new = weights - times(learning_rate, slope + mu * velocity if use_nesterov else velocity)
    return new, velocity, state_if(new, multi_precision)


@update(choices={"method": ("", "l2_decay")}, like=("param", "velocity", "master_param"))
def _momentum_step(
    param: Value,
    grad: Value,
    velocity: Value,
    learning_rate: Value,
    mu: float,
    use_nesterov: bool,
    method: str,
    coeff: float,
    rescale_grad: float,
    master_param: Value = None,
) -> Values:
    tensors = param, grad, velocity, learning_rate, master_param
    is_mixed = master_param is not None
    return momentum.function(*tensors, mu, use_nesterov, method, coeff, is_mixed, rescale_grad)


@composite(
    dtypes={"param": FLOATS, "learning_rate": FLOATS},
    traced=True,
    reference=references.merged_momentum,
    sample=references.to_merged_momentum,
    tolerance=TOLERANCE,
)
def merged_momentum(
    ops: Any,
    param: list[Array],
    grad: list[Array],
    velocity: list[Array],
    learning_rate: list[Array],
    master_param: list[Array] | None,
    mu: float,
    use_nesterov: bool,
    regularization_method: tuple[str, ...],
    regularization_coeff: tuple[float, ...],
    multi_precision: bool,
    rescale_grad: float,
) -> Values:
    """Takes a step of `momentum_` for each parameter in a list."""
    decays = (regularization_method, regularization_coeff) if regularization_method else ("", 0.0)
    rates, master = for_each(learning_rate, param), state_if(master_param, multi_precision)
    return _momentum_step(
        param, grad, velocity, rates, mu, use_nesterov, *decays, rescale_grad, master
    )


@update(
    "n", reference=references.asgd, sample=references.sampler({"d": SIGNED, "y": SIGNED}, ["n"])
)
def asgd(
    param: Value,
    grad: Value,
    learning_rate: Value,
    d: Value,
    y: Value,
    n: Value,
    master_param: Value,
    multi_precision: bool,
) -> Values:
    """Steps along the mean of the last n gradients. Their sum is d, in which grad replaces y."""
    total = d - y + grad
    new = weights_of(param, master_param, multi_precision) - times(learning_rate / n, total)
    return new, total, grad, state_if(new, multi_precision)


_RPROP_SCALARS = ("least", "most", "shrink", "grow")


@elementwise(
    dtypes=dict.fromkeys(("param", *_RPROP_SCALARS), FLOATS),
    scalars=_RPROP_SCALARS,
    like=("param", "prev", "size", "master_param"),
)
def _rprop_step(
    param: Value,
    grad: Value,
    prev: Value,
    size: Value,
    least: Value,
    most: Value,
    shrink: Value,
    grow: Value,
    master_param: Value = None,
) -> Values:
    # The product of two small gradients would underflow, and that of their signs cannot.
    agreement = m.sign(grad) * m.sign(prev)
    size = times(m.where(agreement < 0, shrink, m.where(agreement > 0, grow, 1)), size)
    size = m.clip(size, m.cast(least, size.dtype), m.cast(most, size.dtype))
    slope = m.where(agreement < 0, 0, grad)
    is_mixed = master_param is not None
    new = weights_of(param, master_param, is_mixed) - m.sign(slope) * size
    return new, slope, size, state_if(new, is_mixed)


@composite(
    dtypes=dict.fromkeys(("param", "learning_rate_range", "etas"), FLOATS),
    traced=True,
    reference=references.rprop,
    sample=references.to_rprop,
    tolerance=TOLERANCE,
)
def rprop(
    ops: Any,
    param: Array,
    grad: Array,
    prev: Array,
    learning_rate: Array,
    master_param: Array,
    learning_rate_range: Array,
    etas: Array,
    multi_precision: bool,
) -> Values:
    """Takes an Rprop step. Each element's rate grows while its gradient keeps its sign."""
    scalars = (pair[position] for pair in (learning_rate_range, etas) for position in (0, 1))
    master = state_if(master_param, multi_precision)
    return _rprop_step(param, grad, prev, learning_rate, *scalars, master)


@update(
    reference=references.adagrad,
    sample=references.sampler({"moment": POSITIVE}, [], epsilon=[1e-6, 0.1]),
)
def adagrad(
    param: Value,
    grad: Value,
    moment: Value,
    learning_rate: Value,
    master_param: Value,
    epsilon: float,
    multi_precision: bool,
) -> Values:
    """Takes a step of Adagrad, which divides by the root of the sum of all squared gradients."""
    moment = moment + grad * grad
    step = times(learning_rate, grad / (m.sqrt(moment) + epsilon))
    new = weights_of(param, master_param, multi_precision) - step
    return new, moment, state_if(new, multi_precision)


@update(
    reference=references.decayed_adagrad,
    sample=references.without_master(
        references.sampler({"moment": POSITIVE}, [], decay=[0.95, 0.5], epsilon=[1e-6, 0.1])
    ),
)
def decayed_adagrad(
    param: Value, grad: Value, moment: Value, learning_rate: Value, decay: float, epsilon: float
) -> Values:
    """Returns the parameter after a step of Adagrad with a running mean square, and that mean."""
    moment = blend(moment, grad * grad, decay)
    return param - times(learning_rate, grad / (m.sqrt(moment) + epsilon)), moment


@update(
    reference=references.adadelta,
    sample=references.sampler(
        {"avg_squared_grad": POSITIVE, "avg_squared_update": POSITIVE},
        [],
        rho=[0.95, 0.5],
        epsilon=[1e-6, 0.1],
    ),
)
def adadelta(
    param: Value,
    grad: Value,
    avg_squared_grad: Value,
    avg_squared_update: Value,
    learning_rate: Value,
    master_param: Value,
    rho: float,
    epsilon: float,
    multi_precision: bool,
) -> Values:
    """Takes an Adadelta step, which is scaled by the size of past steps over that of gradients."""
    mean_square = blend(avg_squared_grad, grad * grad, rho)
    step = m.sqrt((avg_squared_update + epsilon) / (mean_square + epsilon)) * grad
    new = weights_of(param, master_param, multi_precision) - times(learning_rate, step)
    step_square = blend(avg_squared_update, step * step, rho)
    return new, mean_square, step_square, state_if(new, multi_precision)


@update(
    reference=references.rmsprop,
    sample=references.sampler(
        {"mean_square": POSITIVE, "moment": SIGNED, "mean_grad": SMALL},
        [],
        epsilon=[1e-10, 0.1],
        decay=[0.9],
        momentum=[0.0, 0.5],
        centered=[False, True],
    ),
)
def rmsprop(
    param: Value,
    mean_square: Value,
    grad: Value,
    moment: Value,
    learning_rate: Value,
    mean_grad: Value,
    master_param: Value,
    epsilon: float,
    decay: float,
    momentum: float,
    centered: bool,
    multi_precision: bool,
) -> Values:
    """Takes a step of RMSProp, which divides by the root of a running mean square or variance."""
    mean_square = variance = blend(mean_square, grad * grad, decay)
    mean_grad = state_if(mean_grad, centered)
    if centered:
        mean_grad = blend(mean_grad, grad, decay)
        variance = mean_square - mean_grad * mean_grad
    moment = momentum * moment + times(learning_rate, grad / m.sqrt(variance + epsilon))
    new = weights_of(param, master_param, multi_precision) - moment
    return new, moment, mean_square, mean_grad, state_if(new, multi_precision)


# Paddle adds this to both of FTRL's penalties.
_LEAST_PENALTY = 1e-10


@update(
    reference=references.ftrl,
    tolerance=references.ftrl_tolerance,
    sample=references.without_master(
        references.sampler(
            {"squared_accumulator": POSITIVE, "linear_accumulator": SIGNED},
            [],
            l1=[0.0, 0.5],
            l2=[0.0, 0.25],
            lr_power=[-0.5, -0.25],
        )
    ),
)
def ftrl(
    param: Value,
    squared_accumulator: Value,
    linear_accumulator: Value,
    grad: Value,
    learning_rate: Value,
    l1: float,
    l2: float,
    lr_power: float,
) -> Values:
    """Returns the parameter after a step of FTRL-Proximal, and the two accumulators."""
    square = grad * grad
    total = squared_accumulator + square
    weight = times(1 / learning_rate, total**-lr_power)
    # This share of the weight is new. Subtracting the old weight instead would cancel.
    share = -m.expm1(lr_power * m.log1p(square / squared_accumulator))
    growth = m.where((square == 0) | (lr_power == 0), 0, share * weight)
    linear = linear_accumulator + grad - growth * param
    threshold = l1 + _LEAST_PENALTY
    new = (m.copysign(threshold, linear) - linear) / (weight + 2 * (l2 + _LEAST_PENALTY))
    return m.where(abs(linear) <= threshold, 0, new), total, linear

"""Adam and its relatives. They treat `multi_precision` as the updates in optimizers.py do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgen import FLOATS, composite, rowwise
from opgen import math as m
from opgen.library import _optimizer_references as references
from opgen.library._optimizer_references import POSITIVE, POWER, SIGNED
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

_BETAS = {"beta1": [0.9, 0.5], "beta2": [0.999, 0.75], "epsilon": [1e-8, 0.1]}
_MOMENTS = {"moment1": SIGNED, "moment2": POSITIVE}
_POWERS = ["beta1_pow", "beta2_pow"]
_SKIPS = [None, None, np.array([False]), np.array([True])]
# NAdam's momentum rises toward beta1 with the powers of this number.
_NADAM_BASE = 0.96


@update(
    "beta1_pow",
    reference=references.adamax,
    sample=references.sampler({"moment": SIGNED, "inf_norm": POSITIVE}, ["beta1_pow"], **_BETAS),
)
def adamax(
    param: Value,
    grad: Value,
    learning_rate: Value,
    moment: Value,
    inf_norm: Value,
    beta1_pow: Value,
    master_param: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> Values:
    """Takes an Adamax step, which divides by a decaying maximum. The caller advances beta1_pow."""
    moment = blend(moment, grad, beta1)
    inf_norm = m.maximum(m.abs(grad), beta2 * inf_norm + epsilon)
    step = times(learning_rate / (1 - beta1_pow), moment / inf_norm)
    new = weights_of(param, master_param, multi_precision) - step
    return new, moment, inf_norm, state_if(new, multi_precision)


def _adam_sample(**choices: Any) -> references.Sample:
    modes = {"use_global_beta_pow": [False, False, True], "amsgrad": [False, True]}
    state = _MOMENTS | {"moment2_max": POSITIVE}
    return references.sampler(state, _POWERS, **modes, **_BETAS, **choices)


def _adam(reference: Callable[..., Values], **choices: Any) -> Any:
    sample = _adam_sample(skip_update=_SKIPS, **choices)
    scalars = *_POWERS, "skip_update"
    return update(*scalars, choices={"lazy_mode": (False,)}, reference=reference, sample=sample)


def _unless_skipped(skip_update: Value, *updates: tuple[Value, Value]) -> Values:
    """Returns the second value of each pair, or the first where `skip_update` is true."""
    return tuple(
        after if after is None or skip_update is None else m.where(skip_update, before, after)
        for before, after in updates
    )


@_adam(references.adamw, lr_ratio=[1.0, 0.5], coeff=[0.01], with_decay=[False, True])
def adamw(
    param: Value,
    grad: Value,
    learning_rate: Value,
    moment1: Value,
    moment2: Value,
    moment2_max: Value,
    beta1_pow: Value,
    beta2_pow: Value,
    master_param: Value,
    skip_update: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    lr_ratio: float | None,
    coeff: float,
    with_decay: bool,
    lazy_mode: bool,
    min_row_size_to_use_multithread: int,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Values:
    """Scales the parameter by 1 - learning rate * coeff if with_decay, then takes an Adam step."""
    rate = learning_rate if lr_ratio is None else learning_rate * lr_ratio
    weights = weights_of(param, master_param, multi_precision)
    if with_decay:
        weights = times(1 - rate * coeff, weights)
    first = blend(moment1, grad, beta1)
    second = blend(moment2, grad * grad, beta2)
    largest = m.maximum(state_if(moment2_max, True), second) if amsgrad else second
    # Both bias corrections are folded into scalars, which leaves one division per element.
    correction = m.sqrt(1 - beta2_pow)
    root = m.sqrt(largest)
    direction = first / (root + m.cast(epsilon * correction, root.dtype))
    new = weights - times(rate * correction / (1 - beta1_pow), direction)
    return _unless_skipped(
        skip_update,
        (param, new),
        (moment1, first),
        (moment2, second),
        (moment2_max, state_if(largest, amsgrad)),
        (beta1_pow, beta1_pow * beta1),
        (beta2_pow, beta2_pow * beta2),
        (master_param, state_if(new, multi_precision)),
    )


@_adam(references.adam)
def adam(
    param: Value,
    grad: Value,
    learning_rate: Value,
    moment1: Value,
    moment2: Value,
    moment2_max: Value,
    beta1_pow: Value,
    beta2_pow: Value,
    master_param: Value,
    skip_update: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    lazy_mode: bool,
    min_row_size_to_use_multithread: int,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Values:
    """Takes a step of Adam or AMSGrad, and advances beta1_pow and beta2_pow."""
    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param, skip_update
    no_decay, dense, modes = (None, 0, False), (False, 0), (multi_precision, False, amsgrad)
    attributes = beta1, beta2, epsilon, *no_decay, *dense, *modes
    return adamw.function(param, grad, learning_rate, *state, *attributes)


@update(*_POWERS, like=("param", "moment1", "moment2", "moment2_max", *_POWERS, "master_param"))
def _adam_step(
    param: Value,
    grad: Value,
    learning_rate: Value,
    moment1: Value,
    moment2: Value,
    beta1_pow: Value,
    beta2_pow: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    moment2_max: Value = None,
    master_param: Value = None,
) -> Values:
    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param, None
    modes = False, 0, master_param is not None, False, moment2_max is not None
    return adam.function(param, grad, learning_rate, *state, beta1, beta2, epsilon, *modes)


@composite(
    dtypes=dict.fromkeys(("param", "learning_rate", *_POWERS), FLOATS),
    traced=True,
    reference=references.merged_adam,
    sample=references.merged(_adam_sample()),
    tolerance=TOLERANCE,
)
def merged_adam(
    ops: Any,
    param: list[Array],
    grad: list[Array],
    learning_rate: list[Array],
    moment1: list[Array],
    moment2: list[Array],
    moment2_max: list[Array] | None,
    beta1_pow: list[Array],
    beta2_pow: list[Array],
    master_param: list[Array] | None,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Values:
    """Takes a step of `adam_` for each parameter in a list."""
    tensors = param, grad, for_each(learning_rate, param), moment1, moment2, beta1_pow, beta2_pow
    optional = state_if(moment2_max, amsgrad), state_if(master_param, multi_precision)
    *moved, power1, power2, master = _adam_step(*tensors, beta1, beta2, epsilon, *optional)
    return *moved, *((None, None) if use_global_beta_pow else (power1, power2)), master


@update(
    *_POWERS,
    "skip_update",
    declare=rowwise,
    axes=(),
    reference=references.lamb,
    sample=references.sampler(
        _MOMENTS,
        _POWERS,
        skip_update=_SKIPS,
        weight_decay=[0.0, 0.125],
        always_adapt=[False, True],
        **_BETAS,
    ),
)
def lamb(
    param: Value,
    grad: Value,
    learning_rate: Value,
    moment1: Value,
    moment2: Value,
    beta1_pow: Value,
    beta2_pow: Value,
    master_param: Value,
    skip_update: Value,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    always_adapt: bool,
    multi_precision: bool,
) -> Values:
    """Takes an AdamW step, scaled to the parameter's norm if weight_decay > 0 or always_adapt."""
    weights = weights_of(param, master_param, multi_precision)
    first = blend(moment1, grad, beta1)
    second = blend(moment2, grad * grad, beta2)
    root = m.sqrt(times(1 / (1 - beta2_pow), second))
    step = times(1 / (1 - beta1_pow), first) / (root + epsilon) + weight_decay * weights
    size, step_size = m.sqrt(m.sum(weights * weights)), m.sqrt(m.sum(step * step))
    adapts = (size > 0) & (step_size > 0) & (always_adapt or weight_decay > 0)
    new = weights - times(learning_rate * m.where(adapts, size / step_size, 1), step)
    return _unless_skipped(
        skip_update,
        (param, new),
        (moment1, first),
        (moment2, second),
        (beta1_pow, beta1_pow * beta1),
        (beta2_pow, beta2_pow * beta2),
        (master_param, state_if(new, multi_precision)),
    )


@update(
    reference=references.nadam,
    sample=references.sampler(
        _MOMENTS | dict.fromkeys(("momentum_decay_pow", "beta2_pow", "mu_product"), POWER),
        [],
        momentum_decay=[0.004, 0.5],
        **_BETAS,
    ),
)
def nadam(
    param: Value,
    grad: Value,
    learning_rate: Value,
    momentum_decay_pow: Value,
    beta2_pow: Value,
    mu_product: Value,
    moment1: Value,
    moment2: Value,
    master_param: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    multi_precision: bool,
) -> Values:
    """Takes a step of Adam with Nesterov's momentum. All its state has the parameter's shape."""
    decay_power, power2 = momentum_decay_pow * _NADAM_BASE, beta2_pow * beta2
    shortfall = 0.5 * decay_power**momentum_decay
    mu, next_mu = beta1 * (1 - shortfall), beta1 * (1 - shortfall * _NADAM_BASE**momentum_decay)
    product = mu_product * mu
    first = blend(moment1, grad, beta1)
    second = blend(moment2, grad * grad, beta2)
    ahead = next_mu * first / (1 - product * next_mu) + (1 - mu) * grad / (1 - product)
    step = times(learning_rate, ahead / (m.sqrt(second / (1 - power2)) + epsilon))
    new = weights_of(param, master_param, multi_precision) - step
    return new, decay_power, power2, product, first, second, state_if(new, multi_precision)


@update(reference=references.radam, sample=references.to_radam)
def radam(
    param: Value,
    grad: Value,
    learning_rate: Value,
    beta1_pow: Value,
    beta2_pow: Value,
    rho: Value,
    moment1: Value,
    moment2: Value,
    master_param: Value,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> Values:
    """Takes a step of rectified Adam. All its state has the parameter's shape."""
    # The factors are differences of nearly equal numbers in early steps, so they take float64.
    power1, power2 = m.cast(beta1_pow, "float64") * beta1, m.cast(beta2_pow, "float64") * beta2
    lag = (rho * (beta2 - power2) + power2) / (1 - power2)
    first = blend(moment1, grad, beta1)
    second = blend(moment2, grad * grad, beta2)
    limit = 2 / (1 - beta2) - 1
    length = limit - 2 * lag
    trust = (length - 4) * (length - 2) / length * (limit / ((limit - 4) * (limit - 2)))
    factor = m.where(length > 5, m.sqrt(trust * (1 - power2)), 1) / (1 - power1)
    direction = m.where(length > 5, first / (m.sqrt(second) + epsilon), first)
    step = times(learning_rate * factor, direction)
    new = weights_of(param, master_param, multi_precision) - step
    return new, power1, power2, lag, first, second, state_if(new, multi_precision)

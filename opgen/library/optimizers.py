"""Optimizer updates: one pass over a parameter, its gradient and its state, in place.

With `multi_precision`, the step starts from the master copy and is written to both copies. The
infer-meta functions check that the state which the attributes call for is there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgen import FLOATS, Meta, elementwise
from opgen import math as m
from opgen.language import dtypes

Value = Any
Array = Any
Values = tuple[Value, ...]
Sample = Callable[[np.random.Generator, tuple[int, ...], Any], dict[str, Any]]

SIGNED, POSITIVE, SMALL = (-1, 1), (0.5, 1.5), (-0.5, 0.5)
# A parameter and its step may cancel, and so may a moment and the gradient.
TOLERANCE = (4, 1)


def _sample(state: dict[str, tuple[float, float]], scalars: list[str], **choices: Any) -> Sample:
    """Returns a function that draws `state` from its ranges, and attributes from their lists."""

    def sample(rng: np.random.Generator, shape: tuple[int, ...], dtype: Any) -> dict[str, Any]:
        narrow = Meta((), dtype).dtype
        wide = dtypes.computed_as(narrow.name)

        def draw(bounds: tuple[float, float], shape: tuple[int, ...], dtype: Any) -> Array:
            return np.asarray(rng.uniform(*bounds, shape)).astype(dtype)

        args = {name: values[rng.integers(len(values))] for name, values in choices.items()}
        args |= {name: draw(bounds, shape, wide) for name, bounds in state.items()}
        args |= {name: draw((0.1, 0.5), (1,), wide) for name in ("learning_rate", *scalars)}
        master = draw(SIGNED, shape, wide)
        has_master = wide != narrow.name and bool(rng.random() < 0.75)
        return args | {
            "param": master.astype(narrow),
            "grad": draw(SIGNED, shape, narrow),
            "master_param": master if has_master else None,
            "multi_precision": has_master,
        }

    return sample


def _update(*scalars: str, **options: Any) -> Any:
    """Declares an update. Its one-element tensors do not promote with the parameter."""
    kinds = {name: "bool" if name == "skip_update" else FLOATS for name in scalars}
    return elementwise(
        dtypes={"param": FLOATS, "learning_rate": FLOATS} | kinds,
        scalars=("learning_rate", *scalars),
        tolerance=TOLERANCE,
        **options,
    )


def _state(tensor: Value, is_used: bool) -> Value:
    if is_used and tensor is None:
        raise ValueError("a tensor that the attributes call for is missing")
    return tensor if is_used else None


def _weights(param: Value, master_param: Value, multi_precision: bool) -> Value:
    return _state(master_param, True) if multi_precision else param


def _times(factor: Value, value: Value) -> Value:
    """Returns factor * value in value's type, so that a float64 learning rate does not widen it."""
    # A tensor's dtype may be a 16-bit float, but the dtype of a computed value never is.
    return m.cast(factor, (value * 1).dtype) * value


def _sgd_reference(param: Array, rate: Array, grad: Array, master: Array, mixed: bool) -> Values:
    new = (master if mixed else param) - rate.item() * grad
    return new, new if mixed else None


@_update(reference=_sgd_reference, sample=_sample({}, []))
def sgd(
    param: Value, learning_rate: Value, grad: Value, master_param: Value, multi_precision: bool
) -> Values:
    """Takes a step of plain gradient descent."""
    new = _weights(param, master_param, multi_precision) + _times(learning_rate, -grad)
    return new, _state(new, multi_precision)


def _momentum_reference(*args: Any) -> Values:
    param, grad, velocity, rate, master, mu, nesterov, method, coeff, mixed, rescale = args
    old = master if mixed else param
    grad = rescale * grad + (coeff * old if method else 0)
    velocity = mu * velocity + grad
    new = old - rate.item() * (grad + mu * velocity if nesterov else velocity)
    return new, velocity, new if mixed else None


@_update(
    choices={"regularization_method": ("", "l2_decay")},
    reference=_momentum_reference,
    sample=_sample(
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
    weights = _weights(param, master_param, multi_precision)
    slope = grad * rescale_grad
    if regularization_method == "l2_decay":
        slope = slope + regularization_coeff * weights
    velocity = mu * velocity + slope
    new = weights - _times(learning_rate, slope + mu * velocity if use_nesterov else velocity)
    return new, velocity, _state(new, multi_precision)


def _adagrad_reference(*args: Any) -> Values:
    param, grad, moment, rate, master, epsilon, mixed = args
    moment = moment + grad**2
    new = (master if mixed else param) - rate.item() * grad / (np.sqrt(moment) + epsilon)
    return new, moment, new if mixed else None


@_update(
    reference=_adagrad_reference, sample=_sample({"moment": POSITIVE}, [], epsilon=[1e-6, 0.1])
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
    step = _times(learning_rate, grad / (m.sqrt(moment) + epsilon))
    new = _weights(param, master_param, multi_precision) - step
    return new, moment, _state(new, multi_precision)


def _rmsprop_reference(*args: Any) -> Values:
    param, square, grad, moment, rate, mean, master, epsilon, decay, mu, centered, mixed = args
    square = square + (1 - decay) * (grad**2 - square)
    mean = mean + (1 - decay) * (grad - mean) if centered else 0
    variance = square - mean**2
    moment = mu * moment + rate.item() * grad / np.sqrt(variance + epsilon)
    new = (master if mixed else param) - moment
    return new, moment, square, mean if centered else None, new if mixed else None


@_update(
    reference=_rmsprop_reference,
    sample=_sample(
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
    mean_square = variance = _blend(mean_square, grad * grad, decay)
    mean_grad = _state(mean_grad, centered)
    if centered:
        mean_grad = _blend(mean_grad, grad, decay)
        variance = mean_square - mean_grad * mean_grad
    moment = momentum * moment + _times(learning_rate, grad / m.sqrt(variance + epsilon))
    new = _weights(param, master_param, multi_precision) - moment
    return new, moment, mean_square, mean_grad, _state(new, multi_precision)


def _blend(average: Value, value: Value, decay: float) -> Value:
    return decay * average + (1 - decay) * value


def _adamax_reference(*args: Any) -> Values:
    param, grad, rate, moment, norm, power, master, beta1, beta2, epsilon, mixed = args
    moment = moment + (1 - beta1) * (grad - moment)
    norm = np.maximum(np.abs(grad), beta2 * norm + epsilon)
    new = (master if mixed else param) - rate.item() * (moment / (1 - power.item())) / norm
    return new, moment, norm, new if mixed else None


_BETAS = {"beta1": [0.9, 0.5], "beta2": [0.999, 0.75], "epsilon": [1e-8, 0.1]}


@_update(
    "beta1_pow",
    reference=_adamax_reference,
    sample=_sample({"moment": SIGNED, "inf_norm": POSITIVE}, ["beta1_pow"], **_BETAS),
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
    moment = _blend(moment, grad, beta1)
    inf_norm = m.maximum(m.abs(grad), beta2 * inf_norm + epsilon)
    step = _times(learning_rate / (1 - beta1_pow), moment / inf_norm)
    new = _weights(param, master_param, multi_precision) - step
    return new, moment, inf_norm, _state(new, multi_precision)


def _adamw_reference(*args: Any) -> Values:
    param, grad, rate, first, second, largest, power1, power2, master, skip = args[:10]
    beta1, beta2, epsilon, ratio, coeff, decays, _, _, mixed, is_global, amsgrad = args[10:]
    results = param, first, second, largest, power1, power2, master
    if skip is None or not skip.item():
        first = first + (1 - beta1) * (grad - first)
        second = second + (1 - beta2) * (grad**2 - second)
        largest = np.maximum(largest, second) if amsgrad else second
        direction = first / (1 - power1.item()) / (np.sqrt(largest / (1 - power2.item())) + epsilon)
        old = master if mixed else param
        new = old - rate.item() * ratio * (direction + (coeff * old if decays else 0))
        results = new, first, second, largest, power1 * beta1, power2 * beta2, new
    is_written = True, True, True, amsgrad, not is_global, not is_global, mixed
    return tuple(result if on else None for result, on in zip(results, is_written, strict=True))


def _adam(reference: Callable[..., Values], **choices: Any) -> Any:
    sample = _sample(
        {"moment1": SIGNED, "moment2": POSITIVE, "moment2_max": POSITIVE},
        ["beta1_pow", "beta2_pow"],
        skip_update=[None, None, np.array([False]), np.array([True])],
        use_global_beta_pow=[False, False, True],
        amsgrad=[False, True],
        **_BETAS,
        **choices,
    )
    scalars = "beta1_pow", "beta2_pow", "skip_update"
    return _update(*scalars, choices={"lazy_mode": (False,)}, reference=reference, sample=sample)


@_adam(_adamw_reference, lr_ratio=[1.0, 0.5], coeff=[0.01], with_decay=[False, True])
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
    weights = _weights(param, master_param, multi_precision)
    if with_decay:
        weights = _times(1 - rate * coeff, weights)
    first = _blend(moment1, grad, beta1)
    second = _blend(moment2, grad * grad, beta2)
    largest = m.maximum(_state(moment2_max, True), second) if amsgrad else second
    # Both bias corrections are folded into scalars, which leaves one division per element.
    correction = m.sqrt(1 - beta2_pow)
    root = m.sqrt(largest)
    direction = first / (root + m.cast(epsilon * correction, root.dtype))
    new = weights - _times(rate * correction / (1 - beta1_pow), direction)
    updates = (
        (param, new),
        (moment1, first),
        (moment2, second),
        (moment2_max, _state(largest, amsgrad)),
        (beta1_pow, beta1_pow * beta1),
        (beta2_pow, beta2_pow * beta2),
        (master_param, _state(new, multi_precision)),
    )
    return tuple(
        after if after is None or skip_update is None else m.where(skip_update, before, after)
        for before, after in updates
    )


@_adam(lambda *args: _adamw_reference(*args[:13], 1, 0, False, *args[13:]))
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

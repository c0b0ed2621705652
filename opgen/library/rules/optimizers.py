"""Infer-meta functions of optimizer updates.

Each output has the shape and dtype of the tensor that it overwrites. State that the attributes
leave unused, such as `master_param` without `multi_precision`, is not written: its output is None.
"""

from typing import TypeVar

from opgen.language.meta import Meta, may_be_equal

_State = TypeVar("_State")
Maybe = Meta | None
AdamOutputs = tuple[Meta, Meta, Meta, Maybe, Maybe, Maybe, Maybe]


def SgdInferMeta(
    param: Meta, learning_rate: Meta, grad: Meta, master_param: Maybe, multi_precision: bool
) -> tuple[Meta, Maybe]:
    """Returns the parameter and its master copy."""
    _check_shapes(param, grad=grad)
    return param, _master(param, master_param, multi_precision)


def MomentumInferMeta(
    param: Meta,
    grad: Meta,
    velocity: Meta,
    learning_rate: Meta,
    master_param: Maybe,
    mu: float,
    use_nesterov: bool,
    regularization_method: str,
    regularization_coeff: float,
    multi_precision: bool,
    rescale_grad: float,
) -> tuple[Meta, Meta, Maybe]:
    """Returns the parameter, the velocity and the master copy."""
    _check_shapes(param, grad=grad, velocity=velocity)
    return param, velocity, _master(param, master_param, multi_precision)


def AdagradInferMeta(
    param: Meta,
    grad: Meta,
    moment: Meta,
    learning_rate: Meta,
    master_param: Maybe,
    epsilon: float,
    multi_precision: bool,
) -> tuple[Meta, Meta, Maybe]:
    """Returns the parameter, the moment and the master copy."""
    _check_shapes(param, grad=grad, moment=moment)
    return param, moment, _master(param, master_param, multi_precision)


def RmspropInferMeta(
    param: Meta,
    mean_square: Meta,
    grad: Meta,
    moment: Meta,
    learning_rate: Meta,
    mean_grad: Maybe,
    master_param: Maybe,
    epsilon: float,
    decay: float,
    momentum: float,
    centered: bool,
    multi_precision: bool,
) -> tuple[Meta, Meta, Meta, Maybe, Maybe]:
    """Returns the parameter, the moment, the two running means and the master copy."""
    mean_grad = _used("mean_grad", mean_grad, "centered", centered)
    _check_shapes(param, mean_square=mean_square, grad=grad, moment=moment, mean_grad=mean_grad)
    return param, moment, mean_square, mean_grad, _master(param, master_param, multi_precision)


def AdamaxInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    moment: Meta,
    inf_norm: Meta,
    beta1_pow: Meta,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> tuple[Meta, Meta, Meta, Maybe]:
    """Returns the parameter, the moment, the norm and the master copy."""
    _check_shapes(param, grad=grad, moment=moment, inf_norm=inf_norm)
    return param, moment, inf_norm, _master(param, master_param, multi_precision)


def AdamInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    moment1: Meta,
    moment2: Meta,
    moment2_max: Maybe,
    beta1_pow: Meta,
    beta2_pow: Meta,
    master_param: Maybe,
    skip_update: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    lazy_mode: bool,
    min_row_size_to_use_multithread: int,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> AdamOutputs:
    """Returns the parameter, three moments, the beta powers unless global, and the master copy."""
    moment2_max = _used("moment2_max", moment2_max, "amsgrad", amsgrad)
    _check_shapes(param, grad=grad, moment1=moment1, moment2=moment2, moment2_max=moment2_max)
    power1, power2 = (None, None) if use_global_beta_pow else (beta1_pow, beta2_pow)
    master = _master(param, master_param, multi_precision)
    return param, moment1, moment2, moment2_max, power1, power2, master


def AdamwInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    moment1: Meta,
    moment2: Meta,
    moment2_max: Maybe,
    beta1_pow: Meta,
    beta2_pow: Meta,
    master_param: Maybe,
    skip_update: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    lr_ratio: float,
    coeff: float,
    with_decay: bool,
    lazy_mode: bool,
    min_row_size_to_use_multithread: int,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> AdamOutputs:
    """Returns the same outputs as AdamInferMeta."""
    state = moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param, skip_update
    sparse = lazy_mode, min_row_size_to_use_multithread
    modes = multi_precision, use_global_beta_pow, amsgrad
    return AdamInferMeta(param, grad, learning_rate, *state, beta1, beta2, epsilon, *sparse, *modes)


def AdadeltaInferMeta(
    param: Meta,
    grad: Meta,
    avg_squared_grad: Meta,
    avg_squared_update: Meta,
    learning_rate: Meta,
    master_param: Maybe,
    rho: float,
    epsilon: float,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, the two running means and the master copy."""
    state = {"avg_squared_grad": avg_squared_grad, "avg_squared_update": avg_squared_update}
    return *_updated(param, grad, **state), _master(param, master_param, multi_precision)


def ASGDInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    d: Meta,
    y: Meta,
    n: Meta,
    master_param: Maybe,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, the sum of the gradients, the stored gradient and the master copy."""
    return *_updated(param, grad, d=d, y=y), _master(param, master_param, multi_precision)


def DecayedAdagradInferMeta(
    param: Meta, grad: Meta, moment: Meta, learning_rate: Meta, decay: float, epsilon: float
) -> tuple[Meta, ...]:
    """Returns the parameter and the moment."""
    return _updated(param, grad, moment=moment)


def FtrlInferMeta(
    param: Meta,
    squared_accumulator: Meta,
    linear_accumulator: Meta,
    grad: Meta,
    learning_rate: Meta,
    l1: float,
    l2: float,
    lr_power: float,
) -> tuple[Meta, ...]:
    """Returns the parameter and the two accumulators."""
    state = {"squared_accumulator": squared_accumulator, "linear_accumulator": linear_accumulator}
    return _updated(param, grad, **state)


def LambInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    moment1: Meta,
    moment2: Meta,
    beta1_pow: Meta,
    beta2_pow: Meta,
    master_param: Maybe,
    skip_update: Maybe,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    always_adapt: bool,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, the two moments, the beta powers and the master copy."""
    updated = _updated(param, grad, moment1=moment1, moment2=moment2)
    return *updated, beta1_pow, beta2_pow, _master(param, master_param, multi_precision)


def NAdamInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    momentum_decay_pow: Meta,
    beta2_pow: Meta,
    mu_product: Meta,
    moment1: Meta,
    moment2: Meta,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, its five tensors of state and the master copy."""
    powers = {"momentum_decay_pow": momentum_decay_pow, "beta2_pow": beta2_pow}
    state = powers | {"mu_product": mu_product, "moment1": moment1, "moment2": moment2}
    return *_updated(param, grad, **state), _master(param, master_param, multi_precision)


def RAdamInferMeta(
    param: Meta,
    grad: Meta,
    learning_rate: Meta,
    beta1_pow: Meta,
    beta2_pow: Meta,
    rho: Meta,
    moment1: Meta,
    moment2: Meta,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, its five tensors of state and the master copy."""
    powers = {"beta1_pow": beta1_pow, "beta2_pow": beta2_pow}
    state = powers | {"rho": rho, "moment1": moment1, "moment2": moment2}
    return *_updated(param, grad, **state), _master(param, master_param, multi_precision)


def RpropInferMeta(
    param: Meta,
    grad: Meta,
    prev: Meta,
    learning_rate: Meta,
    master_param: Maybe,
    learning_rate_range: Meta,
    etas: Meta,
    multi_precision: bool,
) -> tuple[Maybe, ...]:
    """Returns the parameter, the stored gradient, the learning rates and the master copy."""
    for name, pair in {"learning_rate_range": learning_rate_range, "etas": etas}.items():
        if not may_be_equal(pair.shape, (2,)):
            raise ValueError(f"{name} must have shape (2,)")
    updated = _updated(param, grad, prev=prev, learning_rate=learning_rate)
    return *updated, _master(param, master_param, multi_precision)


def _updated(param: Meta, grad: Meta, **state: Meta) -> tuple[Meta, ...]:
    _check_shapes(param, grad=grad, **state)
    return param, *state.values()


def _check_shapes(param: Meta, **others: Maybe) -> None:
    for name, meta in others.items():
        if meta is not None and not may_be_equal(meta.shape, param.shape):
            raise ValueError(f"{name} must have the shape of param, {param.shape}")


def _used(name: str, state: _State | None, attribute: str, is_on: bool) -> _State | None:
    if is_on and state is None:
        raise ValueError(f"with {attribute}=True, {name} must be given")
    return state if is_on else None


def _master(param: Meta, master_param: Maybe, multi_precision: bool) -> Maybe:
    master = _used("master_param", master_param, "multi_precision", multi_precision)
    _check_shapes(param, master_param=master)
    return master

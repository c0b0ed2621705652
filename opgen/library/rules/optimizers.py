"""Infer-meta functions of optimizer updates.

Each output has the shape and dtype of the tensor that it overwrites. State that the attributes
leave unused, such as `master_param` without `multi_precision`, is not written: its output is None.
"""

from opgen.language.meta import Meta, may_be_equal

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


def _check_shapes(param: Meta, **others: Maybe) -> None:
    for name, meta in others.items():
        if meta is not None and not may_be_equal(meta.shape, param.shape):
            raise ValueError(f"{name} must have the shape of param, {param.shape}")


def _used(name: str, state: Maybe, attribute: str, is_on: bool) -> Maybe:
    if is_on and state is None:
        raise ValueError(f"with {attribute}=True, {name} must be given")
    return state if is_on else None


def _master(param: Meta, master_param: Maybe, multi_precision: bool) -> Maybe:
    master = _used("master_param", master_param, "multi_precision", multi_precision)
    _check_shapes(param, master_param=master)
    return master

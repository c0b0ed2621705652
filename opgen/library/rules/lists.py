"""Infer-meta functions of the updates that take lists: merged optimizers, and loss scaling.

As in optimizers.py, the output for state that the attributes leave unused is None.
"""

from collections.abc import Sized
from typing import Any

from opgen.language.meta import Meta, may_be_equal
from opgen.library.rules.optimizers import _used

Metas = list[Meta]


def MergedAdamInferMeta(
    param: Metas,
    grad: Metas,
    learning_rate: Metas,
    moment1: Metas,
    moment2: Metas,
    moment2_max: Metas | None,
    beta1_pow: Metas,
    beta2_pow: Metas,
    master_param: Metas | None,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> tuple[Metas | None, ...]:
    """Returns a list for each output of AdamInferMeta."""
    largest = _used("moment2_max", moment2_max, "amsgrad", amsgrad)
    master = _used("master_param", master_param, "multi_precision", multi_precision)
    moments = {"moment1": moment1, "moment2": moment2, "moment2_max": largest}
    _check_lists(param, learning_rate, grad=grad, **moments, master_param=master)
    _check_lengths(param, beta1_pow=beta1_pow, beta2_pow=beta2_pow)
    _check_scalars(beta1_pow=beta1_pow, beta2_pow=beta2_pow)
    powers = (None, None) if use_global_beta_pow else (beta1_pow, beta2_pow)
    return param, *moments.values(), *powers, master


def MergedMomentumInferMeta(
    param: Metas,
    grad: Metas,
    velocity: Metas,
    learning_rate: Metas,
    master_param: Metas | None,
    mu: float,
    use_nesterov: bool,
    regularization_method: tuple[str, ...],
    regularization_coeff: tuple[float, ...],
    multi_precision: bool,
    rescale_grad: float,
) -> tuple[Metas | None, ...]:
    """Returns a list for each output of MomentumInferMeta."""
    master = _used("master_param", master_param, "multi_precision", multi_precision)
    _check_lists(param, learning_rate, grad=grad, velocity=velocity, master_param=master)
    if not {*regularization_method} <= {"", "l2_decay"}:
        raise ValueError("each item of regularization_method must be '' or 'l2_decay'")
    if regularization_method:
        _check_lengths(param, regularization_method=regularization_method)
        _check_lengths(param, regularization_coeff=regularization_coeff)
    return param, velocity, master


def CheckFiniteAndUnscaleInferMeta(x: Metas, scale: Meta) -> tuple[Metas, Meta]:
    """Returns the tensors, and one bool."""
    _check_scalars(scale=scale)
    return x, Meta((1,), "bool")


def UpdateLossScalingInferMeta(
    x: Metas, found_infinite: Meta, prev_loss_scaling: Meta, in_good_steps: Meta, in_bad_steps: Meta
) -> tuple[Metas, Meta, Meta, Meta]:
    """Returns the tensors, the scale and the two counters."""
    _check_scalars(found_infinite=found_infinite, prev_loss_scaling=prev_loss_scaling)
    _check_scalars(in_good_steps=in_good_steps, in_bad_steps=in_bad_steps)
    return x, prev_loss_scaling, in_good_steps, in_bad_steps


def _check_lists(param: Metas, learning_rate: Metas, **others: Metas | None) -> None:
    if len(learning_rate) not in (1, len(param)):
        raise ValueError(
            f"learning_rate must have 1 or {len(param)} items, not {len(learning_rate)}"
        )
    _check_scalars(learning_rate=learning_rate)
    given = {name: metas for name, metas in others.items() if metas is not None}
    _check_lengths(param, **given)
    for name, metas in given.items():
        for k, (meta, own) in enumerate(zip(metas, param, strict=True)):
            if not may_be_equal(meta.shape, own.shape):
                raise ValueError(f"{name}[{k}] must have the shape of param[{k}], {own.shape}")


def _check_lengths(param: Metas, **others: Sized) -> None:
    for name, items in others.items():
        if len(items) != len(param):
            raise ValueError(f"{name} must have {len(param)} items as param has, not {len(items)}")


def _check_scalars(**tensors: Any) -> None:
    for name, value in tensors.items():
        for k, meta in enumerate(value if isinstance(value, list) else [value]):
            if not may_be_equal((meta.size,), (1,)):
                where = f"{name}[{k}]" if isinstance(value, list) else name
                raise ValueError(f"{where} must hold one element, and has shape {meta.shape}")

"""The parts that the formulas of optimizer updates share."""

from typing import Any

from opgen import FLOATS, elementwise
from opgen import math as m

Value = Any
Values = tuple[Value, ...]

# A parameter and its step may cancel, and so may a moment and the gradient.
TOLERANCE = (4, 1)


def update(*scalars: str, declare: Any = elementwise, **options: Any) -> Any:
    """Declares an update. Its one-element tensors do not promote with the parameter."""
    kinds = {name: "bool" if name == "skip_update" else FLOATS for name in scalars}
    return declare(
        dtypes={"param": FLOATS, "learning_rate": FLOATS} | kinds,
        scalars=("learning_rate", *scalars),
        **{"tolerance": TOLERANCE, **options},
    )


def state_if(tensor: Value, is_used: bool) -> Value:
    if is_used and tensor is None:
        raise ValueError("a tensor that the attributes call for is missing")
    return tensor if is_used else None


def weights_of(param: Value, master_param: Value, multi_precision: bool) -> Value:
    return state_if(master_param, True) if multi_precision else param


def times(factor: Value, value: Value) -> Value:
    """Returns factor * value in value's type, so that a float64 learning rate does not widen it."""
    # A tensor's dtype may be a 16-bit float, but the dtype of a computed value never is.
    return m.cast(factor, (value * 1).dtype) * value


def blend(average: Value, value: Value, decay: float) -> Value:
    return decay * average + (1 - decay) * value


def for_each(values: Any, param: list[Any]) -> Any:
    """Returns a list with an item per parameter. The item of a list of one serves them all."""
    return values if len(values) == len(param) else list(values) * len(param)

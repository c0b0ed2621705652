"""Shares memory between Paddle's tensors and NumPy's arrays, through DLPack."""

from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from opgen.language import dtypes


def to_numpy(value: Any) -> Any:
    """Returns a NumPy view of each tensor. The dtypes that NumPy lacks cross as bits."""
    if not isinstance(value, paddle.Tensor):
        return type(value)(map(to_numpy, value)) if type(value) in (list, tuple) else value
    if (name := dtypes.name_of(value.dtype)) in dtypes.EXTENSIONS:
        bits = value.detach().view(dtypes.bits_as(name))
        return np.from_dlpack(bits).view(dtypes.numpy_dtype(name))
    return np.from_dlpack(value.detach())


def from_numpy(array: NDArray[Any]) -> Any:
    """Shares memory that is not Paddle's own. Freeing a tensor that holds another would hang."""
    if min(array.strides, default=0) < 0:
        array = array.copy()
    if (name := dtypes.name_of(array.dtype)) in dtypes.EXTENSIONS:
        return paddle.from_dlpack(array.view(dtypes.bits_as(name))).view(getattr(paddle, name))
    return paddle.from_dlpack(array)

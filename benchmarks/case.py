"""A benchmark case: its inputs, and the way that each library computes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

# From a library's own arrays to the call that is timed.
Prepare = Callable[..., Callable[[], Any]]
ROW = 1024

_random = np.random.default_rng(0)


@dataclass(frozen=True)
class Case:
    name: str
    # From a number of elements to NumPy arrays.
    inputs: Callable[[int], list[Any]]
    # By label, whose first word is the library: opgen, numpy, torch, paddle or jax.
    runs: Mapping[str, Prepare]
    # If this is true, the libraries' results agree only in their mean and their spread.
    is_random: bool = False


def plain(function: Callable[..., Any]) -> Prepare:
    return lambda *arrays: lambda: function(*arrays)


def normal(shape: Any, dtype: str = "float32") -> Any:
    if dtype == "complex64":
        return normal(shape) + np.complex64(1j) * normal(shape)
    values = np.asarray(_random.standard_normal(shape, np.float32))
    if dtype == "int32":
        whole = (values * 1000).astype(np.int32)
        # PyTorch and Paddle raise on a zero divisor.
        return whole + (whole == 0)
    return values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype, copy=False)


def positive(shape: Any, dtype: str = "float32") -> Any:
    return (np.abs(normal(shape)) + np.float32(0.1)).astype(normal(1, dtype).dtype)


def rows(size: int) -> tuple[int, int]:
    return size // ROW, ROW

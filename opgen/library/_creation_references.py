"""References and samples of the ops that make a tensor."""

from fractions import Fraction
from typing import Any

import numpy as np

Args = dict[str, Any]


def empty(shape: Any, dtype: Any) -> Any:
    return np.ma.array(np.zeros(shape), mask=True)


def empty_like(x: Any, dtype: Any) -> Any:
    return empty(x.shape, dtype)


def full(shape: Any, value: float, dtype: Any) -> Any:
    return np.full(shape, value)


def full_like(x: Any, value: float, dtype: Any) -> Any:
    return np.full(x.shape, value)


def eye(num_rows: int, num_columns: int, dtype: Any) -> Any:
    return np.eye(num_rows, None if num_columns < 0 else num_columns)


def _numbers(dtype: Any, **numbers: float) -> Args:
    return {name: np.array([number]).astype(dtype) for name, number in numbers.items()}


def arange(start: Any, end: Any, step: Any, dtype: Any) -> Any:
    first, last, stride = (Fraction(array.item()) for array in (start, end, step))
    values = []
    while (last - first) * stride > 0:
        values.append(float(first))
        first += stride
    return np.array(values)


def to_arange(rng: Any, shape: Any, dtype: Any) -> Args:
    start, end = rng.uniform(0, 120, 2)
    is_down = start > end and dtype.kind != "u"
    step = rng.uniform(1, 3) * (-1 if is_down else 1)
    return _numbers(dtype, start=start, end=end, step=step) | {"dtype": dtype.name}


def linspace(start: Any, stop: Any, number: Any, dtype: Any) -> Any:
    first, last, count = Fraction(start.item()), Fraction(stop.item()), number.item()
    return np.array([float(first + (last - first) * k / max(count - 1, 1)) for k in range(count)])


def to_linspace(rng: Any, shape: Any, dtype: Any) -> Args:
    ends = _numbers(dtype, start=rng.uniform(0, 16), stop=rng.uniform(0, 16))
    return ends | {"number": np.array([(1, *shape)[-1]]), "dtype": dtype.name}


def logspace(start: Any, stop: Any, num: Any, base: Any, dtype: Any) -> Any:
    return base.item() ** linspace(start, stop, num, dtype)


def to_logspace(rng: Any, shape: Any, dtype: Any) -> Args:
    numbers = _numbers(
        dtype, start=rng.uniform(0, 4), stop=rng.uniform(0, 4), base=rng.uniform(2, 3)
    )
    return numbers | {"num": np.array([(1, *shape)[-1]]), "dtype": dtype.name}


def sequence_mask(x: Any, max_len: int, out_dtype: Any) -> Any:
    length = max_len if max_len >= 0 else int(x.max(initial=0))
    return np.greater.outer(x, range(length)).reshape(*x.shape, length)

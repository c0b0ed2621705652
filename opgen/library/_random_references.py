"""References for the random ops. Their Philox shares nothing with that of `m.uniform`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def philox(counters: Array, key: Sequence[int]) -> Array:
    """Returns Philox4x32-10 of each row of four words in `counters`."""
    words, bumped = np.array(counters, np.uint64), np.array(key, np.uint32)
    for _ in range(10):
        products = words[:, [2, 0]] * np.array([0xCD9E8D57, 0xD2511F53], np.uint64)
        high, low = np.divmod(products, np.uint64(2**32))
        words = np.stack([high ^ words[:, 1::2] ^ bumped, low], axis=-1).reshape(-1, 4)
        bumped += np.array([0x9E3779B9, 0xBB67AE85], np.uint32)
    return words


def _fractions(count: int, seed: Any, dtype: Any, stream: int) -> Array:
    """Returns at least `count` uniform draws, in whole counters."""
    counters = np.zeros((-(-count // 4), 4), np.uint64)
    counters[:, 0], counters[:, 2] = np.arange(len(counters)), stream
    key = divmod(np.asarray(seed).item() % 2**64, 2**32)[::-1]
    values = np.floor(philox(counters, key).ravel() / 2**8) / 2**24
    if dtype == "float64":
        counters[:, 3] = 1
        values += np.floor(philox(counters, key).ravel() / 2**3) / 2**53
    return values


def uniform_draws(shape: Sequence[int], seed: Any, dtype: Any, stream: int = 0) -> Array:
    """Returns the draws of `m.uniform` for a dtype, before any rounding to 16 bits."""
    count = int(np.prod(shape))
    return _fractions(count, seed, dtype, stream)[:count].reshape(shape)


def normal_draws(shape: Sequence[int], seed: Any, dtype: Any, stream: int = 0) -> Array:
    """Returns the draws of `m.normal` for a dtype, unrounded."""
    count = int(np.prod(shape))
    first, second = _fractions(count, seed, dtype, stream).astype(np.longdouble).reshape(-1, 2).T
    # Each sine is taken at the nearest of its zeros, so that a small one keeps its digits.
    halves = 2 * np.stack([second + 0.25, second], axis=-1)
    sines = np.sin(np.arccos(np.longdouble(-1)) * (halves - np.rint(halves)))
    sines *= 1 - 2 * (np.rint(halves) % 2)
    values = np.sqrt(-2 * np.log1p(-first))[:, None] * sines
    return values.ravel()[:count].astype(np.float64).reshape(shape)

"""Defines the random primitives, and computes them on NumPy's arrays or on PyTorch's.

A draw is a pure function of a seed, a position, a stream and a dtype. docs/random.md specifies it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from opgen.language import dtypes
from opgen.language.symbols import FormulaError, Primitive, type_of

# While a formula is being traced, this function gives the position, stream and dtype of a new draw.
NEXT_DRAW: ContextVar[Callable[[], tuple[Any, int, Any]] | None] = ContextVar("draw", default=None)

LOW_WORD = 0xFFFFFFFF
# A draw takes this many of a word's top bits from each counter. Only float64 has a second counter.
BITS = {"float32": (24,), "float64": (24, 29)}
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10


class Draw(Primitive):
    """A random primitive. Its arguments are a seed, a position, a stream and a dtype."""

    def signature(self, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], str]:
        if dtypes.kind(type_of(args[0])) not in "bi":
            raise FormulaError(
                "a seed must be an integer. Annotate an attribute as `seed: int`, or give a tensor "
                'its own dtype, as in dtypes={"x": opgen.FLOATS, "seed": "int64"}'
            )
        if dtypes.kind(type_of(args[1])) not in "bi":
            raise FormulaError(f"the position in {self} must be an integer")
        if not isinstance(args[2], int) or not 0 <= args[2] <= LOW_WORD:
            raise FormulaError(f"the stream in {self} must be a constant from 0 to 2**32 - 1")
        return ("int64", "int64", "int64", None), precision([dtypes.name_of(args[3])])

    def evaluate(self, args: tuple[Any, ...]) -> Any:
        seed, position = (np.asarray(arg, np.int64) for arg in args[:2])
        with np.errstate(over="ignore"):
            return self.on_arrays(np, seed, position, int(args[2]), dtypes.name_of(args[3]))[()]

    def on_arrays(self, xp: Any, seed: Any, position: Any, stream: int, dtype: str) -> Any:
        """Returns the draws as float64. `xp` is the module of the two int64 arrays."""
        first, second, scale = 0, 0, 1.0
        for plane, bits in enumerate(BITS[precision([dtype])]):
            words = philox((position >> 2, position >> 34, stream, plane), (seed, seed >> 32))
            pair = (xp.where(position & 2 == 0, words[k], words[k + 2]) for k in (0, 1))
            tops = (xp.asarray((word & LOW_WORD) >> 32 - bits, dtype=xp.float64) for word in pair)
            scale /= 2**bits
            first, second = (u + top * scale for u, top in zip((first, second), tops, strict=True))
        is_first = position & 1 == 0
        if self.name == "uniform_at":
            return xp.clip(xp.where(is_first, first, second), 0, largest_draw(dtype))
        # The whole quarter turns are taken off exactly, so a result near 0 keeps its digits.
        quarters = xp.round(4 * second)
        angle = (4 * second - quarters) * (math.pi / 2)
        quadrant = xp.where(is_first, quarters + 1, quarters) % 4
        sine = xp.where(quadrant % 2 == 0, xp.sin(angle), xp.cos(angle))
        return xp.sqrt(-2 * xp.log(1 - first)) * xp.where(quadrant < 2, sine, -sine)


def wide_product(word: Any, multiplier: int) -> tuple[Any, Any]:
    """Returns the high and the low word of a product. `word` must be held in 64 bits."""
    product = (word & LOW_WORD) * multiplier
    return product >> 32, product


def philox(
    counter: Sequence[Any],
    key: Sequence[Any],
    multiply: Callable[[Any, int], tuple[Any, Any]] = wide_product,
) -> tuple[Any, ...]:
    """Returns the four words of Philox4x32-10. Only the low 32 bits of any word have a meaning."""
    a, b, c, d = counter
    for _ in range(_ROUNDS):
        (high_a, low_a), (high_c, low_c) = map(multiply, (a, c), _MULTIPLIERS)
        a, b, c, d = high_c ^ (b ^ key[0]), low_c, high_a ^ (d ^ key[1]), low_a
        key = [word + step for word, step in zip(key, _KEY_STEPS, strict=True)]
    return a, b, c, d


def precision(beside: Iterable[str]) -> str:
    """Returns the type of a draw beside values of these types."""
    return "float32" if {"float64", "complex128"}.isdisjoint(beside) else "float64"


def largest_draw(dtype: str) -> float:
    """Returns the largest uniform draw for a dtype, which is still below 1 in that dtype."""
    stored = dtypes.numpy_dtype(dtype if dtypes.kind(dtype) == "f" else precision([dtype]))
    return float(np.nextafter(stored.type(1), stored.type(0)))


def next_draw() -> tuple[Any, int, Any]:
    if (function := NEXT_DRAW.get()) is None:
        raise FormulaError(
            "m.uniform and m.normal count an element's position, so they work only in a kernel"
        )
    return function()

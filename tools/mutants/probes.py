"""Decides whether a mutant that verify passes changes a result, on inputs of its own choosing."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from opgen.language import dtypes
from opgen.testing.verify import Subject, oracle
from opgen.testing.verify.draw import Refused, draw, gradient_arguments
from opgen.testing.verify.numbers import Array, convert, is_inexact, name_of, widen
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, map_arrays
from opgen.testing.verify.thresholds import thresholds

# The shares of a call's floats that are replaced. One NaN spoils a row, so some calls get few.
_SHARES = (0, 0.002, 0.05, 0.5, 1, 1)


def first_difference(original: Subject, mutant: Subject, names: Iterable[str]) -> str | None:
    """Describes a result in which the two differ by np.isclose's default, if there is one."""
    for args in _calls(original, mutant, names):
        results = (subject.op.run(tuple(args.values())) for subject in (original, mutant))
        for right, wrong in zip(*results, strict=True):
            if right is None:
                continue
            right, wrong = widen(right), widen(wrong)
            places = np.argwhere(~np.isclose(wrong, right, equal_nan=True))
            if len(places):
                index = tuple(places[0])
                shown = (
                    f"{name}={value[index] if np.ndim(value) else value}"
                    for name, value in args.items()
                    if not np.ndim(value) or getattr(value, "shape", ()) == right.shape
                )
                return f"{wrong[index]} for {right[index]} at {', '.join(shown)}"
    return None


def _calls(original: Subject, mutant: Subject, names: Iterable[str]) -> Iterator[Args]:
    recipes, rng = Recipes(original, seed=1), np.random.default_rng(0)
    for dtype in (name for name in names if name not in dtypes.HALVES):
        usual = recipes.usual(dtype)
        modes = [usual, *recipes.variations(usual, 24), *recipes.guesses(usual)]
        for mode, share in itertools.product(modes, _SHARES):
            try:
                chain = draw(original, mode, rng)
            except Refused:
                continue
            sizes = [1, *thresholds(original, chain[0]), *thresholds(mutant, chain[0])]
            args = map_arrays(lambda a, s=share, c=sizes: _scattered(a, s, c, rng), chain[0])
            if original.lower:
                args = gradient_arguments(original, args, oracle.rounded(original.lower, args), rng)
            yield args


def _scattered(array: Array, share: float, sizes: list[float], rng: np.random.Generator) -> Array:
    """Replaces a share of the floats, with no regard for the op's sample ranges."""
    dtype, shape = name_of(array), array.shape
    if not is_inexact(dtype):
        return array

    def part() -> Array:
        kinds = (
            10 ** rng.uniform(-3, 3, shape),
            10 ** rng.uniform(-38, 38, shape),
            rng.choice(sizes, shape) * rng.uniform(0.9, 1.1, shape),
            rng.choice([0, np.inf, np.nan, *sizes], shape),
        )
        return np.choose(rng.integers(len(kinds), size=shape), kinds) * rng.choice([-1, 1], shape)

    values = convert(part(), dtype)
    if dtypes.kind(dtype) == "c":
        values.imag = part()
    return np.where(rng.random(shape) < share, values, array)

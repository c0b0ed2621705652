"""Looks for the smallest input on which a check fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from opgen.language.meta import Shape
from opgen.testing.verify.calls import Trial
from opgen.testing.verify.draw import Recipe
from opgen.testing.verify.numbers import Array
from opgen.testing.verify.plan import Check
from opgen.testing.verify.subject import Args, Failed, map_arrays

_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 17, 24, 33, 66, 129, 258, 513, 1026)
# A fault may show only at some values, which a few elements can miss.
_MOST_ATTEMPTS = 24

Finding = tuple[Trial, BaseException]


def shrink(
    check: Check, trial: Trial, error: BaseException, draw: Callable[[Recipe], Trial | None]
) -> Finding:
    """Returns the smallest failure found. It tries the wrong element, then shortens each axis."""

    def first_failure(trials: Iterator[Trial | None]) -> Finding | None:
        for smaller in filter(None, trials):
            try:
                check.run(smaller)
            except (Exception, SystemExit) as other:
                if type(other) is type(error):
                    return smaller, other
        return None

    index = error.index if isinstance(error, Failed) else None
    if index and trial.subject.is_pointwise and not check.recipe.shapes:
        chains = ([_around(args, index, width) for args in trial.chain] for width in (1, 3))
        if found := first_failure(replace(trial, chain=chain) for chain in chains):
            return found
    recipe, best = check.recipe, (trial, error)
    for axis, length in enumerate(recipe.shape):
        for size in (size for size in _SIZES if size < length):
            cut = _cut(recipe, axis - len(recipe.shape), size)
            attempts = (replace(cut, attempt=attempt) for attempt in range(_MOST_ATTEMPTS))
            if found := first_failure(map(draw, attempts)):
                recipe, best = cut, found
                break
    return best


def _cut(recipe: Recipe, axis: int, most: int) -> Recipe:
    """Returns the recipe with an axis shortened. `axis` counts from the end, as in broadcasting."""

    def cut(shape: Shape) -> Shape:
        return tuple(min(n, most) if k == axis else n for k, n in enumerate(shape, -len(shape)))

    shapes = {name: cut(shape) for name, shape in recipe.shapes.items()}
    return replace(recipe, shape=cut(recipe.shape), shapes=shapes)


def _around(args: Args, index: tuple[int, ...], width: int) -> Args:
    def pick(array: Array) -> Array:
        if array.ndim != len(index) or array.size == 1:
            return array
        return np.full((1,) * (array.ndim - 1) + (width,), array[index], array.dtype)

    return map_arrays(pick, args)

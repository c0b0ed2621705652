"""Chooses the arguments with which `opgen bench` and `opgen explain` call an entry."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from opgen.runtime import spec
from opgen.testing.verify.draw import Recipe, Refused, draw
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, arrays_in

# A `sample` function is called this many times, to find its most ordinary call.
_DRAWS = 24


def _computed(subject: Subject, args: Args) -> Args:
    return dict(zip(subject.bound.output_names, subject.op.run(tuple(args.values())), strict=True))


def arguments(
    recipes: Recipes,
    recipe: Recipe,
    compute: Callable[[Subject, Args], Args] = _computed,
    attributes: Mapping[str, Any] = {},
) -> Args:
    """Returns a call in which a row is the last axis, unless `attributes` say otherwise."""
    recipe, seed = _best(recipes.root, recipe)
    recipe = replace(recipe, choice={**recipe.choice, **attributes})
    return draw(recipes.subject, recipe, recipes.rng(seed), compute)[-1]


def _best(root: Subject, recipe: Recipe) -> tuple[Recipe, int]:
    """Returns the best recipe and seed for the forward op. Its gradients use the same ones."""
    kernel = (root.invoked or root).op.kernel
    if not isinstance(kernel, spec.Formula) or kernel.axes is None:
        return recipe, 0
    ranked = []
    for other, seed in _candidates(root, recipe, kernel.axes):
        with contextlib.suppress(Refused):
            rank = _rank(root, draw(root, other, Recipes(root).rng(seed))[-1])
            ranked.append((rank, other, seed))
            if rank[0] and not callable(root.sample):
                break
    return max(ranked, key=lambda found: found[0], default=(0, recipe, 0))[1:]


def _candidates(root: Subject, recipe: Recipe, axes: spec.Axes) -> Iterator[tuple[Recipe, int]]:
    if callable(root.sample):
        yield from ((recipe, seed) for seed in range(_DRAWS))
        return
    yield recipe, 0
    last = len(recipe.shape) - 1
    attributes = [arg for arg in root.op.args if arg.name in axes.params and not arg.is_tensor]

    def values(arg: spec.Arg) -> list[Any]:
        numbers = [False, True] if arg.kind == "bool" else [-1, last]
        return [(number,) for number in numbers] if arg.is_list else numbers

    for chosen in itertools.product(*map(values, attributes)):
        own = {arg.name: value for arg, value in zip(attributes, chosen, strict=True)}
        yield replace(recipe, choice={**recipe.choice, **own}), 0


def _rank(root: Subject, args: Args) -> tuple[bool, int, int, int]:
    """Prefers rows on the last axis, then fewer large inputs, then more inputs, then more work."""
    call = root.infer(args)
    if call.space is None or call.case is None:
        return True, 0, 0, 0
    sizes = [array.size for _, array in arrays_in(args)]
    is_last = call.space.row_axes == (len(call.space.shape) - 1,)
    return is_last, -sizes.count(max(sizes)), len(sizes), call.case.cost

"""Makes up the call that `opgen explain` plans. Its large arrays are never touched."""

import contextlib
import itertools
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opgen.language.meta import Shape
from opgen.testing.verify.draw import Recipe, Refused, zeros
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, arrays_in, map_arrays
from opgen.testing.workloads import arguments, blank_call, fitted

_DEFAULT_SHAPE = (4096, 1024)


def call_for(
    subject: Subject, shape: Shape, dtype: str | None, attributes: Mapping[str, Any]
) -> Args | None:
    """Returns arguments of this shape, or None if the op does not run in this dtype."""
    recipes, is_given, shape = Recipes(subject), bool(shape), shape or _DEFAULT_SHAPE
    usual = recipes.by_dtype(subject.op.declared_dtypes, [dtype] if dtype else [])
    if not usual:
        return None
    recipe = usual.get("float32") or usual.get("float64") or next(iter(usual.values()))
    # The arguments are drawn with a short first axis, whose size no other axis has.
    short = min(shape[0], next(size for size in itertools.count(13) if size not in shape))

    def lengthened(array: Any) -> Any:
        has_first_axis = array.shape[:1] == (short,)
        return np.empty((shape[0], *array.shape[1:]), array.dtype) if has_first_axis else array

    if subject.root.bound.formula:
        recipe = recipes.resized(recipe, (short, *shape[1:]))
        return map_arrays(lengthened, arguments(recipes, recipe, zeros, attributes))
    drawn = partial(_drawn, Recipes(subject.root), recipe, attributes, is_given)
    with contextlib.suppress(Refused, ValueError):
        args = map_arrays(lengthened, drawn((short, *shape[1:])))
        if any(array.shape[:1] == shape[:1] for _, array in arrays_in(args)):
            subject.root.infer(args)
            return blank_call(subject, args)
    # An attribute or a later axis depends on the first axis, so that needs its real size.
    return blank_call(subject, drawn(shape))


def _drawn(
    root: Recipes, recipe: Recipe, attributes: Mapping[str, Any], is_exact: bool, shape: Shape
) -> Args:
    """Draws a composite's arguments. Unless `is_exact`, they may have a shape that suits it."""
    recipe = replace(recipe, choice={**recipe.choice, **attributes})
    recipe = fitted(root, recipe, shape, refolds=not is_exact)
    recipe = replace(recipe, shape=shape) if is_exact else recipe
    args = arguments(root, recipe, zeros, attributes) | dict(attributes)
    first = next((array.shape for _, array in arrays_in(args) if array.size != 1), shape)
    if is_exact and first != shape:
        # A `sample` function is free to ignore the shape that it is asked for.
        exact = map_arrays(lambda x: np.empty(shape, x.dtype) if x.shape == first else x, args)
        with contextlib.suppress(ValueError):
            root.subject.infer(exact)
            return exact
    return args

"""Makes up the call that `opgen explain` plans. Its large arrays are never touched."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from opgen.language.meta import Shape
from opgen.testing.verify.draw import zeros
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, map_arrays
from opgen.testing.workloads import arguments


def call_for(
    subject: Subject, shape: Shape, dtype: str | None, attributes: Mapping[str, Any]
) -> Args | None:
    """Returns arguments of this shape, or None if the op does not run in this dtype."""
    recipes = Recipes(subject)
    usual = recipes.by_dtype(subject.op.declared_dtypes, [dtype] if dtype else [])
    if not usual:
        return None
    recipe = usual.get("float32") or usual.get("float64") or next(iter(usual.values()))
    # The arguments are drawn with a short first axis, whose size no other axis has.
    short = min(shape[0], next(size for size in itertools.count(13) if size not in shape))
    drawn = arguments(recipes, recipes.resized(recipe, (short, *shape[1:])), zeros, attributes)

    def lengthened(array: Any) -> Any:
        has_first_axis = array.shape[:1] == (short,)
        return np.empty((shape[0], *array.shape[1:]), array.dtype) if has_first_axis else array

    return map_arrays(lengthened, drawn)

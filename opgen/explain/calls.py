"""Makes up the call that `opgen explain` plans. Its large arrays are never touched."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opgen.language.meta import Shape
from opgen.testing.verify.draw import Refused, zeros
from opgen.testing.verify.recipes import Recipes
from opgen.testing.verify.subject import Args, Subject, map_arrays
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
    root = Recipes(subject.root)

    def drawn(sizes: Shape) -> Args:
        own = fitted(
            root, replace(recipe, choice={**recipe.choice, **attributes}), sizes, not is_given
        )
        own = replace(own, shape=sizes) if is_given else own
        return arguments(root, own, zeros, attributes) | attributes

    try:
        forward = map_arrays(
            lengthened, drawn((short, *shape[1:]) if root.subject.op.tensors else shape)
        )
        subject.root.infer(forward)
    except (Refused, ValueError):
        # An attribute or another tensor depends on the first axis, so its real size is needed.
        forward = drawn(shape)
    return blank_call(subject, forward)

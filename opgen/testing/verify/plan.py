"""Which checks an entry gets. Each new dtype or access pattern is a kernel to compile."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from opgen.runtime import dtypes
from opgen.runtime.backend import Backend
from opgen.runtime.meta import Shape
from opgen.testing.verify import calls, metas
from opgen.testing.verify.calls import Trial
from opgen.testing.verify.choices import choices, count_near
from opgen.testing.verify.differences import check_gradient
from opgen.testing.verify.draw import Recipe, Refused, draw
from opgen.testing.verify.layouts import layouts_of
from opgen.testing.verify.numbers import is_inexact, name_of, wide
from opgen.testing.verify.subject import Subject, flatten

Effort = Literal["quick", "normal", "full"]
# The first that the op takes is used. No length is a multiple of a vector's.
_POINTWISE_SHAPES: list[Shape] = [(7, 149), (1043,), (1043, 1), (2, 3, 174)]
_OTHER_SHAPES: list[Shape] = [(3, 5, 38), (9, 38), (6, 6), (38,), (38, 1), (2, 3, 4, 6)]


@dataclass(frozen=True)
class Options:
    # None for all that the op has on the back end.
    dtypes: tuple[str, ...] | None = None
    effort: Effort = "normal"
    seed: int = 0


@dataclass(frozen=True)
class Check:
    kind: str
    recipe: Recipe
    # Raises Failed, and may return a note for the report.
    run: Callable[[Trial], str | None]
    detail: str = ""
    # Whether it is a fault if the op refuses these arguments.
    is_required: bool = False


class Plan:
    def __init__(self, subject: Subject, backend: Backend, options: Options) -> None:
        self.subject, self.root, self.backend, self.options = (
            subject,
            subject.root,
            backend,
            options,
        )

    def rng(self, *salt: Any) -> np.random.Generator:
        """Seeded by what it is for, so that a check draws the same whatever else is run."""
        text = repr((self.root.name, *salt)).encode()
        return np.random.default_rng([self.options.seed, zlib.crc32(text)])

    def _by_effort(self, quick: Any, normal: Any, full: Any) -> Any:
        return {"quick": quick, "normal": normal, "full": full}[self.options.effort]

    @cached_property
    def usual(self) -> dict[str, Recipe]:
        """For each dtype of the forward op in which this entry runs, a call that it takes."""
        wanted = self.options.dtypes or dtypes.NAMES
        recipes = {d: self._usual(d) for d in self.root.op.declared_dtypes if d in wanted}
        return {dtype: recipe for dtype, recipe in recipes.items() if self.runs(recipe)}

    def _usual(self, dtype: str) -> Recipe:
        shapes = _POINTWISE_SHAPES if self.root.is_pointwise else _OTHER_SHAPES
        options = list(itertools.islice(choices(self.root, self.rng("choices")), 64))
        recipes = [Recipe(dtype, shape, choice) for choice in options for shape in shapes]
        return next(filter(self._is_taken, recipes), recipes[0])

    def _is_taken(self, recipe: Recipe) -> bool:
        try:
            draw(self.root, recipe, self.rng())
        except Refused:
            return False
        return True

    def runs(self, recipe: Recipe) -> bool:
        """Whether the back end has the kernel. A gradient may have fewer dtypes than its op."""
        op = self.subject.op
        available = self.backend.dtypes_of(op)
        if self.subject.lower is None or not op.kernel.groups:
            return recipe.dtype in available
        try:
            args = draw(self.subject, recipe, self.rng())[-1]
        except Exception:
            # The first check meets this again, and reports it.
            return recipe.dtype in available
        tensors = flatten({name: args[name] for name in op.kernel.groups[0].tensors})
        found = [name_of(array) for _, array in tensors]
        return dtypes.promote(*found or [recipe.dtype]) in available

    @cached_property
    def dtypes(self) -> list[str]:
        """The dtypes to try, with the one that gets every check first."""
        ranked = sorted(self.usual, key=lambda name: (name != "float32", name != "float64"))
        if self.options.effort != "quick" or self.options.dtypes or len(ranked) < 3:
            return ranked
        return [ranked[0], str(self.rng("dtype", self.subject.name).choice(ranked[1:]))]

    def checks(self) -> Iterator[Check]:
        for dtype in self.dtypes:
            yield from self._values(self.usual[dtype])
        halves = [dtype for dtype in self.dtypes[1:] if dtype in dtypes.HALVES]
        for dtype in self._by_effort(self.dtypes[:1], self.dtypes[:1] + halves[:1], self.dtypes):
            recipe = self.usual[dtype]
            is_thorough = dtype == self.dtypes[0] or self.options.effort == "full"
            yield from self._broadcasts(recipe, is_thorough)
            yield from self._layouts(recipe, is_thorough)
            if is_thorough:
                yield from self._attributes(recipe)
                yield from self._shapes(recipe)
                yield from self._aliasing(recipe)
                yield from self._mixed(recipe)
        if self.subject.lower and self.dtypes:
            yield from self._gradients()

    def _values(self, recipe: Recipe) -> Iterator[Check]:
        yield Check("values", recipe, calls.plain, is_required=True)
        yield Check("infer-meta", recipe, metas.check_metas)
        special = replace(recipe, values="special")
        yield Check("special values", special, calls.plain)
        if self.subject.is_pointwise:
            most = self._by_effort(8, 32, 1000)
            yield Check("special values", special, partial(calls.tails, most=most))

    def _variations(self, recipe: Recipe, more: int) -> Iterator[Recipe]:
        """Other attributes and optional tensors: each value once, and `more` combinations."""
        every = (replace(recipe, choice=c) for c in choices(self.root, self.rng("choices")))
        taken = (other for other in every if other != recipe and self._is_taken(other))
        yield from itertools.islice(taken, count_near(self.root) - 1 + more)
        if callable(self.root.sample):
            # The function chooses, and a choice that it ignores gives it another seed.
            yield from (replace(recipe, choice={"draw": k}) for k in range(4 + more))
        if self.subject.lower:
            own = self.subject.bound
            optional = (own.optional & {*own.tensor_names}) - {*own.renamed.values()}
            yield from (replace(recipe, without=frozenset([name])) for name in sorted(optional))

    def _attributes(self, recipe: Recipe) -> Iterator[Check]:
        for other in self._variations(recipe, self._by_effort(0, 6, 48)):
            yield Check("attributes", replace(other, values="special"), calls.plain)
            yield Check("infer-meta", other, metas.check_metas)
            yield Check("infer-meta", other, metas.check_unknown_sizes)

    def _shapes(self, recipe: Recipe) -> Iterator[Check]:
        shape = recipe.shape
        yield Check("infer-meta", recipe, metas.check_unknown_sizes)
        others: list[Shape] = [(0, *shape[1:]), (*shape[:-1], 0), ()]
        if self.options.effort != "quick":
            others += [(1,) * len(shape), (2, 1, 3, 2)]
            if not self.root.is_pointwise:
                others += [(*(2,) * len(shape[1:]), 2502), (1030, *(2,) * len(shape[1:]))]
        for other in others:
            yield Check("shapes", replace(recipe, shape=other), calls.plain)

    def _broadcast_recipes(self, recipe: Recipe) -> list[Recipe]:
        kernel = (self.root.invoked or self.root).op.kernel
        apart = [
            n for role in ("per_row", "per_column", "scalars") for n in getattr(kernel, role, ())
        ]
        names = [
            arg.name
            for arg in self.root.op.tensors
            if arg.name not in apart and recipe.choice.get(arg.name, True) and not arg.is_list
        ]
        if len(names) < 2 or callable(self.root.sample):
            return []
        shape = (5, 38) if self.root.is_pointwise else recipe.shape
        first, last, row, column = names[0], names[-1], shape[-1:], (*shape[:-1], 1)
        patterns = [{last: row}, {first: column}, {last: ()}, {first: row, last: column}]
        patterns += [{name: row} for name in names[1:-1]]
        recipes = [replace(recipe, shape=shape, shapes=shapes) for shapes in patterns]
        return [*recipes, replace(recipe, shape=(0, *shape[1:]), shapes={last: row})]

    def _broadcasts(self, recipe: Recipe, is_thorough: bool) -> Iterator[Check]:
        recipes = self._broadcast_recipes(recipe)
        for position, other in enumerate(recipes if is_thorough else recipes[:1]):
            yield Check("infer-meta", other, metas.check_metas)
            if position < self._by_effort(2, len(recipes), len(recipes)):
                yield Check("broadcasts", other, calls.plain)

    def _layouts(self, recipe: Recipe, is_thorough: bool) -> Iterator[Check]:
        layouts = layouts_of(self.backend)
        for layout in layouts if is_thorough and self.options.effort != "quick" else layouts[:1]:
            yield Check("layouts", recipe, partial(calls.plain, layout=layout), layout)

    def _aliasing(self, recipe: Recipe) -> Iterator[Check]:
        op, layouts = self.subject.op, layouts_of(self.backend)
        is_quick = self.options.effort == "quick"
        if any(output.overwrites for output in op.outputs):
            for other in [recipe, *self._broadcast_recipes(recipe)[: 0 if is_quick else 2]]:
                yield Check("in place", other, calls.in_place)
        if op.forward:
            for output in op.outputs[: 1 if is_quick else None] if op.outputs[1:] else ():
                yield Check(
                    "needs", recipe, partial(calls.with_needs, name=output.name), output.name
                )
        elif not op.name.endswith("_") and "out" not in self.subject.bound.arg_names:
            yield Check("out", recipe, calls.into_out)
            for layout in () if is_quick else layouts[:1]:
                yield Check("out", recipe, partial(calls.into_out, layout=layout), layout)
            if layouts:
                yield Check("overlap", recipe, calls.overlapping)

    def _mixed(self, recipe: Recipe) -> Iterator[Check]:
        """Tensors of different dtypes, and a Python number for one."""
        groups = self.root.op.kernel.groups
        if self.options.effort == "quick" or callable(self.root.sample) or not groups:
            return
        available = self.backend.dtypes_of(self.root.op)
        mixes = [
            dict.fromkeys(group.tensors, dtype)
            for group in groups[1:]
            for dtype in self._by_effort((), (group.dtypes[0], group.dtypes[-1]), group.dtypes)
        ]
        shared = groups[0].tensors
        if shared[1:] and recipe.dtype == "float32" and "float16" in available:
            mixes.append({shared[-1]: "float16"})
        for mix in mixes if layouts_of(self.backend) else ():
            yield Check("mixed dtypes", replace(recipe, dtypes=mix), calls.plain)
        if shared[1:] and self.subject.is_pointwise and not self.subject.lower:
            number = replace(recipe, shapes={shared[-1]: ()})
            if recipe.choice.get(shared[-1], True):
                yield Check("Python number", number, partial(calls.with_number, name=shared[-1]))

    def _gradients(self) -> Iterator[Check]:
        """These compile nothing: the other checks tie each kernel to its float64 result."""
        declared = [dtype for dtype in self.root.op.declared_dtypes if is_inexact(dtype)]
        for kind in dict.fromkeys(dtypes.kind(dtype) for dtype in self.usual if is_inexact(dtype)):
            dtype = [dtype for dtype in declared if dtypes.kind(dtype) == kind][-1]
            recipe = self._usual(dtype)
            shape = tuple(min(size, 24 if self.root.is_pointwise else 4) for size in recipe.shape)
            if self._is_taken(small := replace(recipe, shape=shape)):
                recipe = small
            recipes = [recipe, *self._variations(recipe, self._by_effort(0, 6, 48))]
            recipes += self._broadcast_recipes(recipe)[: self._by_effort(2, 4, 8)]
            if self.subject.lower is self.root and dtype == wide(dtype):
                recipes.append(replace(recipe, values="round"))
            for other in recipes:
                yield Check("gradient", other, self._differences, is_required=other is recipe)

    def _differences(self, trial: Trial) -> str | None:
        return check_gradient(self.subject, trial.chain, self.rng("probes"))

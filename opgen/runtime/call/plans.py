"""Keeps an op's plans under the fingerprints of its calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from opgen.runtime.call.arrays import Needs, Outs, Run
from opgen.runtime.call.backend import Recipe
from opgen.runtime.call.keys import attribute_key, is_hashable, keep
from opgen.runtime.call.package import BaseOp
from opgen.runtime.spec import Formula
from opgen.undisturbed import LOCK

# An op keeps at most this many plans, so that ever new shapes do not use ever more memory.
_MOST_PLANS = 1024
# A recipe takes several times as long to make as a plan, so the first few layouts get none.
_PLANNED_FIRST = 3
_MOST_RECIPES = 64


@dataclass
class _Recipes:
    """The recipes for one set of attributes, newest first, and how well they have served."""

    known: list[Recipe] = field(default_factory=list)
    hits: int = 0
    misses: int = 0

    @property
    def is_worth_another(self) -> bool:
        return _PLANNED_FIRST < self.misses <= _MOST_RECIPES + self.hits


class Plans(ABC):
    # This builds a call's key natively, or gives None.
    fingerprint: Callable[[tuple[Any, ...], Any], bytes | None]

    def __init__(self, op: BaseOp) -> None:
        self._op, args = op, op.args
        self._plans: dict[Any, Any] = {}
        self._counts = np.array([len(op.tensors), len(args)], np.int64)
        # A plan depends on the values of these attributes.
        self._fixed = fixed = [k for k, a in enumerate(args) if not a.is_tensor and not a.varies]
        # Given this in place of `_counts`, `fingerprint` adds those attributes' values to the key.
        self.keyed = np.array([*self._counts, *fixed], np.int64)
        self._attributes: Any = itemgetter(*fixed) if fixed else None
        if fixed and (not isinstance(op.kernel, Formula) or any(args[k].is_list for k in fixed)):
            self._attributes = attribute_key(fixed)

    @abstractmethod
    def _find_plan(self, args: tuple[Any, ...], outs: Outs, needs: Needs) -> tuple[Run, bool]:
        """Returns the plan for this call, and whether it serves other calls with the same key."""

    @abstractmethod
    def _planner(self, args: tuple[Any, ...], outs: Outs) -> Any:
        """Returns an object that has the methods `specialize` and `recipe` of a back end."""

    def run(self, args: tuple[Any, ...], outs: Outs = None, needs: Needs = None) -> Sequence[Any]:
        """Returns every output, intermediates too. `outs` and `needs` have an item for each.

        Checking and planning depend only on what the key holds, so they happen once per key.
        """
        values = args if outs is None else args + outs
        key = self.fingerprint(values, self.keyed) or self._key_by_python(values)
        if key is None:
            return self._find_plan(args, outs, needs)[0](args, outs)
        key = key if needs is None else (key, needs)
        try:
            run = self._plans.get(key)
        except TypeError:
            run = self._find_plan(args, outs, needs)[0]
        return (run or self._plan_layout(key, args, outs, needs))(args, outs)

    def _key_by_python(self, values: tuple[Any, ...]) -> Any:
        """Returns the key of a call with an attribute that native code cannot read, or None."""
        layout = self._attributes and self.fingerprint(values, self._counts)
        return layout and (layout, self._attributes(values))

    def key_of(self, args: tuple[Any, ...]) -> Any:
        """Returns the key of a call's plan, if a call with these arguments has made one."""
        key = self.fingerprint(args, self.keyed) or self._key_by_python(args)
        try:
            return key if key in self._plans else None
        except TypeError:
            return None

    def found(self, args: tuple[Any, ...]) -> tuple[bytes, Run] | None:
        """Returns a call's fingerprint and its plan, if the fingerprint alone finds that."""
        key = self.fingerprint(args, self.keyed)
        return (key, run) if key and (run := self._plans.get(key)) else None

    def _plan_layout(self, key: Any, args: tuple[Any, ...], outs: Outs, needs: Needs) -> Run:
        layout = self.fingerprint(args + (outs or ()), self._counts)
        details = needs, self._attributes and self._attributes(args)
        if layout is None or not is_hashable(details):
            return self._find_plan(args, outs, needs)[0]
        # The recipes become the newest entry, so they stay for as long as they are used.
        kind = len(layout), details
        self._keep(kind, recipes := self._plans.pop(kind, None) or _Recipes())
        for recipe in recipes.known:
            if run := recipe(layout, args):
                recipes.hits += 1
                self._keep(key, run)
                return run
        run, is_kept = self._find_plan(args, outs, needs)
        if not is_kept:
            return run
        recipes.misses += 1
        with LOCK:
            planner = self._planner(args, outs)
            run = planner.specialize(self._op, run, args, outs, needs)
            general = partial(self._run_generally, needs)
            if recipes.is_worth_another and (
                recipe := planner.recipe(self._op, layout, args, outs, needs, general)
            ):
                recipes.known = [recipe, *recipes.known[: _MOST_RECIPES - 1]]
        self._keep(key, run)
        return run

    def _run_generally(self, needs: Needs, args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        return self._find_plan(args, outs, needs)[0](args, outs)

    def _keep(self, key: Any, entry: Any) -> None:
        keep(self._plans, key, entry, _MOST_PLANS)

"""Runs an entry's checks, and shrinks the input of any that fails."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opgen.runtime.backend import Backend
from opgen.runtime.device import Device
from opgen.runtime.meta import Shape
from opgen.testing.verify.calls import Trial
from opgen.testing.verify.draw import Recipe, Refused, draw
from opgen.testing.verify.numbers import Array, widen
from opgen.testing.verify.plan import Check, Options, Plan
from opgen.testing.verify.report import Failure, Report
from opgen.testing.verify.subject import Args, Failed, Subject, arrays_in, map_arrays

_MOST_DRAWS = 16
_MOST_FAILURES = 3


def verify(subject: Subject, backend: Backend, options: Options | None = None) -> Report:
    """Tests one entry. A fault is reported once for each kind of check that finds it."""
    basis = "self-checked" if subject.is_self_checked else "reference"
    report = Report(subject.name, basis)
    # References overflow and divide by zero on special values, as they should.
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            _Runner(Plan(subject, backend, options or Options()), report).run()
        except ModuleNotFoundError:
            raise
        except Exception as error:
            report.failures.append(Failure("sample", "any dtype", _explain(error)))
    if subject.lower and subject.is_self_checked and "gradient" in report.passed:
        report.basis = "finite differences"
    return report


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, Failed) else f"{type(error).__name__}: {error}"


class _Runner:
    def __init__(self, plan: Plan, report: Report) -> None:
        self.plan, self.subject, self.report = plan, plan.subject, report
        self.last: tuple[Recipe, Trial] | None = None

    def run(self) -> None:
        report = self.report
        report.dtypes = self.plan.dtypes
        for check in self.plan.checks():
            failed = {failure.check.partition(" (")[0] for failure in report.failures}
            # Wrong ordinary values would fail every other check of values too.
            is_moot = "values" in failed and check.kind not in ("gradient", "infer-meta")
            if check.kind not in failed and not is_moot and len(failed) < _MOST_FAILURES:
                self._run(check)

    def _run(self, check: Check) -> None:
        trial = None
        try:
            trial = self._trial(check.recipe)
            # An op may have no value on a single element, as a variance has none.
            if _is_all_nan(trial) and math.prod(check.recipe.shape) > 1:
                raise Failed("every expected value is NaN: give the op a sample= of its domain")
            note = check.run(trial)
        except Refused as error:
            if check.is_required:
                self._fail(check, None, Failed(f"no call was taken: {error}"))
            elif check.kind == "broadcasts":
                self._note("refuses some broadcasts")
        except ModuleNotFoundError:
            # What the machine lacks is no fault of the op's.
            raise
        except Exception as error:
            if isinstance(error, NotImplementedError) and not isinstance(self.plan.backend, Device):
                self._note("calls an op that the back end lacks")
            else:
                self._fail(check, trial, error)
        else:
            self.report.passed[check.kind] = self.report.passed.get(check.kind, 0) + 1
            if note:
                self._note(note)

    def _note(self, note: str) -> None:
        if note not in self.report.notes:
            self.report.notes.append(note)

    def _trial(self, recipe: Recipe) -> Trial:
        """Draws again while all that is expected is NaN, as it may be by chance."""
        if self.last and self.last[0] == recipe:
            return self.last[1]
        rng = self.plan.rng(recipe.dtype, recipe.shape, recipe.choice, recipe.values)
        for attempt in range(_MOST_DRAWS):
            # A NaN among the special values spoils a whole reduction.
            tamer = replace(recipe, values="ordinary") if attempt > _MOST_DRAWS // 2 else recipe
            trial = Trial(self.subject, self.plan.backend, draw(self.subject, tamer, rng))
            if not _is_all_nan(trial):
                break
        self.last = recipe, trial
        return trial

    def _fail(self, check: Check, trial: Trial | None, error: Exception) -> None:
        for smaller in self._smaller(check, trial, error) if trial else ():
            try:
                check.run(smaller)
            except Exception as other:
                if type(other) is type(error):
                    trial, error = smaller, other
                    break
        name = f"{check.kind} ({check.detail})" if check.detail else check.kind
        args = trial.args if trial else {}
        self.report.failures.append(Failure(name, check.recipe.dtype, _explain(error), args))

    def _smaller(self, check: Check, trial: Trial, error: Exception) -> Iterator[Trial]:
        """The one element that is wrong, then fresh draws of small shapes."""
        index = error.index if isinstance(error, Failed) else None
        if index and self.subject.is_pointwise and not check.recipe.shapes:
            for width in (1, 3):
                yield replace(trial, chain=[_around(args, index, width) for args in trial.chain])
        for most in (1, 2, 4, 8):
            try:
                smaller = self._trial(_cut(check.recipe, most))
            except Exception:
                # The op or its reference may need more than this. The failure stands as it is.
                continue
            if not _is_all_nan(smaller):
                yield smaller


def _cut(recipe: Recipe, most: int) -> Recipe:
    def cut(shape: Shape) -> Shape:
        return tuple(min(size, most) for size in shape)

    shapes = {name: cut(shape) for name, shape in recipe.shapes.items()}
    return replace(recipe, shape=cut(recipe.shape), shapes=shapes)


def _around(args: Args, index: tuple[int, ...], width: int) -> Args:
    def pick(array: Array) -> Array:
        if array.ndim != len(index) or array.size == 1:
            return array
        return np.full((1,) * (array.ndim - 1) + (width,), array[index], array.dtype)

    return map_arrays(pick, args)


def _is_all_nan(trial: Trial) -> bool:
    """The mean of nothing is rightly NaN, so a call with an empty input does not count."""
    values = [widen(want.value) for want in trial.expected.values()]
    is_empty = any(not array.size for _, array in arrays_in(trial.args))
    return bool(values) and not is_empty and all(np.isnan(value).all() for value in values)

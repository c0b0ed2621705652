"""Runs an entry's checks, and reports those that fail."""

import math
import warnings
from dataclasses import replace

import numpy as np

from opgen.language import seeds
from opgen.runtime.call.backend import Backend
from opgen.runtime.schedule.device import Device
from opgen.testing.verify.calls import Trial
from opgen.testing.verify.draw import Recipe, draw
from opgen.testing.verify.numbers import widen
from opgen.testing.verify.plan import Check, Checklist, Options
from opgen.testing.verify.refusals import Crashed, Refused
from opgen.testing.verify.report import Failure, Report
from opgen.testing.verify.shrink import shrink
from opgen.testing.verify.subject import Doubtful, Failed, Subject, arrays_in

_MOST_DRAWS = 16
# `opgen.new_seed` always gives this, so that a random op and its reference draw the same numbers.
_SEED = 0x1234_5678_9ABC_DEF1


def verify(subject: Subject, backend: Backend, options: Options | None = None) -> Report:
    """Tests one entry. A fault is reported once for each kind of check that finds it."""
    basis = "self-checked" if subject.is_self_checked else "reference"
    report = Report(subject.name, basis)
    # References overflow and divide by zero on special values, as they should.
    with np.errstate(all="ignore"), warnings.catch_warnings(), seeds.drawn_from(lambda: _SEED):
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            _Runner(Checklist(subject, backend, options or Options()), report).run()
        except ModuleNotFoundError:
            raise
        except (Exception, SystemExit) as error:
            report.failures.append(Failure("sample", "any dtype", _explain(error)))
    if subject.lower and subject.is_self_checked and "gradient" in report.passed:
        report.basis = "finite differences"
    return report


def _explain(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"the op's reference or another of its functions called sys.exit({error})"
    return str(error) if isinstance(error, Failed) else f"{type(error).__name__}: {error}"


class _Runner:
    def __init__(self, plan: Checklist, report: Report) -> None:
        self.plan, self.subject, self.report = plan, plan.subject, report
        self.last: tuple[Recipe, Trial] | None = None

    def run(self) -> None:
        report = self.report
        report.dtypes = self.plan.dtypes
        for check in self.plan.checks():
            failed = {failure.check.partition(" (")[0] for failure in report.failures}
            # If ordinary values are wrong, every other check of values would fail too.
            is_moot = "values" in failed and check.kind not in ("gradient", "infer-meta")
            if check.kind not in failed and not is_moot:
                self._run(check)
            if len(report.failures) >= self.plan.options.most_failures:
                break

    def _run(self, check: Check) -> None:
        trial = None
        try:
            trial = self._trial(check.recipe)
            # An op may have no value on a single element, as a variance has none.
            if _is_all_nan(trial) and math.prod(check.recipe.shape) > 1:
                if check.recipe.is_far:
                    return
                raise Failed("every expected value is NaN: give the op a sample= of its domain")
            note = check.run(trial)
        except Refused as refusal:
            self._judge_refusal(check, refusal)
        except ModuleNotFoundError:
            # A module that is not installed is not a fault of the op.
            raise
        except Doubtful as doubt:
            self._count(check)
            if not self.report.warnings:
                self.report.warnings.append(self._failure(check, trial, doubt))
        except (Exception, SystemExit) as error:
            if isinstance(error, NotImplementedError) and not isinstance(self.plan.backend, Device):
                self._note("calls an op that the back end lacks")
            elif check.recipe.guessed and not isinstance(error, Failed | SystemExit):
                self._judge_refusal(check, Refused())
            else:
                self.report.failures.append(self._failure(check, trial, error))
        else:
            self._count(check)
            if note:
                self._note(note)

    def _judge_refusal(self, check: Check, refusal: Refused) -> None:
        recipe = check.recipe
        if check.is_required:
            error = Failed(f"no call was taken: {refusal}")
            self.report.failures.append(self._failure(check, None, error))
        elif recipe.guessed:
            if not recipe.guessed[1:]:
                self._note(f"it or its reference refuses some values of {recipe.guessed[0]}")
        elif isinstance(refusal, Crashed) and check.kind == "attributes":
            tensors = self.subject.root.bound.tensor_names
            shown = {k: v for k, v in recipe.choice.items() if k not in tensors}
            shown |= {k: None for k in tensors if not recipe.choice.get(k, True)}
            self.report.failures.append(Failure(check.kind, recipe.dtype, str(refusal), shown))
        elif check.kind == "broadcasts":
            self._note("refuses some broadcasts")

    def _count(self, check: Check) -> None:
        self.report.passed[check.kind] = self.report.passed.get(check.kind, 0) + 1

    def _note(self, note: str) -> None:
        if note not in self.report.notes:
            self.report.notes.append(note)

    def _trial(self, recipe: Recipe) -> Trial:
        """Returns a trial of `recipe`, drawn again if by chance all expected values are NaN."""
        if self.last and self.last[0] == recipe:
            return self.last[1]
        salt = (recipe.reach, recipe.attempt) if recipe.is_far or recipe.attempt else ()
        rng = self.plan.rng(recipe.dtype, recipe.shape, recipe.choice, recipe.values, *salt)
        for attempt in range(1 if recipe.is_far else _MOST_DRAWS):
            # A NaN among the special values spoils a whole reduction.
            tamer = replace(recipe, values="ordinary") if attempt > _MOST_DRAWS // 2 else recipe
            trial = Trial(self.subject, self.plan.backend, draw(self.subject, tamer, rng))
            if not _is_all_nan(trial):
                break
        self.last = recipe, trial
        return trial

    def _failure(self, check: Check, trial: Trial | None, error: BaseException) -> Failure:
        if trial and self.plan.options.shrinks:
            trial, error = shrink(check, trial, error, self._smaller)
        name = f"{check.kind} ({check.detail})" if check.detail else check.kind
        message, args = _explain(error), trial.args if trial else {}
        if guessed := " or ".join(check.recipe.guessed):
            message += f". If the op is not meant for this {guessed}, list its values in sample="
        if trial and check.kind == "gradient":
            # An entry that saves only its result does not show the input that led to it.
            args = {k: v for k, v in trial.chain[-2].items() if k not in args} | args
        return Failure(name, check.recipe.dtype, message, args)

    def _smaller(self, recipe: Recipe) -> Trial | None:
        try:
            trial = self._trial(recipe)
        except (Exception, SystemExit):
            # The op or its reference may need a larger input, so the original failure stands.
            return None
        return None if _is_all_nan(trial) else trial


def _is_all_nan(trial: Trial) -> bool:
    """Returns whether all expected values are NaN and no input is empty (an empty mean is NaN)."""
    values = [widen(want.value) for want in trial.expected.values() if want.value.size]
    is_empty = any(not array.size for _, array in arrays_in(trial.args))
    return bool(values) and not is_empty and all(np.isnan(value).all() for value in values)

"""python -m tools.mutants [OP]...

Mutates each formula and written gradient of the catalogue, and counts the mutants that
`opgen verify` fails at its default effort. Exits with 1 if that is under 95% of those that change
a result.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opgen.codegen import project, settings
from opgen.language.symbols import FormulaError
from opgen.runtime import backends
from opgen.testing.verify import Options, Subject, subjects, verify
from tools.mutants.evaluated import Evaluated, Unbuildable
from tools.mutants.mutations import KINDS, Mutation, mutations
from tools.mutants.probes import first_difference

TARGET = 0.95
# The other checks are of memory and of ways to call, which no change to a formula affects.
_CHECKS = "values", "special values", "magnitudes", "attributes", "broadcasts", "shapes", "gradient"
_OPTIONS = Options(checks=_CHECKS, most_failures=1, shrinks=False)
_OUTCOMES = "caught", "missed", "no change", "ill-typed"


def outcomes(subject: Subject) -> Iterator[tuple[Mutation, str, str | None]]:
    """Yields each mutation, what became of it, and for one that is missed, a result it changes."""
    cpu, original = backends.get("cpu"), Evaluated(subject.bound, subject.package, subject.entries)
    # A mutant counts as caught only in a dtype in which the formula itself passes.
    names = verify(original, cpu, replace(_OPTIONS, checks=("infer-meta",))).dtypes
    passing = [
        n for n in names if not verify(original, cpu, replace(_OPTIONS, dtypes=(n,))).failures
    ]
    if left_out := [name for name in names if name not in passing]:
        print(f"{subject.name}: NumPy's evaluation is not used in {', '.join(left_out)}")
    assert passing, f"{subject.name} fails with no mutation"
    for mutation in mutations(subject.bound):
        try:
            mutant = replace(original, bound=mutation.apply(subject.bound))
            is_caught = verify(mutant, cpu, replace(_OPTIONS, dtypes=tuple(passing))).failures
            with np.errstate(all="ignore"):
                difference = None if is_caught else first_difference(original, mutant, passing)
        except (FormulaError, AttributeError, Unbuildable):
            yield mutation, "ill-typed", None
        else:
            outcome = "caught" if is_caught else "missed" if difference else "no change"
            yield mutation, outcome, difference


def main(names: list[str]) -> int:
    loaded = project.load(settings.resolve())
    # Several entries may share one function, as amax and max do.
    written = {
        subject.bound.found.declaration: subject
        for subject in subjects(loaded, loaded.import_package(), names)
        if subject.bound.found and subject.bound.formula
    }
    counts: Counter[tuple[str, str]] = Counter()
    for subject in written.values():
        for mutation, outcome, difference in outcomes(subject):
            for row in mutation.kind, "gradients" if subject.lower else "forward ops", "all":
                counts[row, outcome] += 1
            if outcome == "missed":
                print(f"missed in {subject.name}, {mutation.text}: {difference}", flush=True)
    print(f"\n{len(written)} formulas\n{'':16}" + "".join(f"{name:>11}" for name in _OUTCOMES))
    for row in *KINDS, "forward ops", "gradients", "all":
        print(f"{row:16}" + "".join(f"{counts[row, name]:11}" for name in _OUTCOMES))
    caught, changing = counts["all", "caught"], counts["all", "caught"] + counts["all", "missed"]
    print(
        f"caught {caught} of the {changing} that change a result: {caught / max(changing, 1):.1%}"
    )
    return int(caught < TARGET * changing)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

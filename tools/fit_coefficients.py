"""Fits the polynomials of opgen/runtime/jit/coefficients.py, and writes or checks that file.

    python tools/fit_coefficients.py [--check]

Needs mpmath, whose arithmetic is the same on every machine, so the output is reproducible.
"""

import argparse
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped]

OUTPUT = Path(__file__).resolve().parents[1] / "opgen/runtime/jit/coefficients.py"
HEADER = '''"""Polynomial coefficients, constant term first. Written by tools/fit_coefficients.py.

Each error is that of the rounded coefficients in exact arithmetic, relative to the whole formula.
"""
'''
PRECISION = {"float32": 24, "float64": 53}
GRID_POINTS = 400
mp.dps = 70

Real = Any


@dataclass(frozen=True)
class Fit:
    """A polynomial P such that `whole(v)` is close to `lead(v) + factor(v) * P(v)`."""

    name: str
    formula: str
    interval: tuple[float, float]
    # The number of coefficients for each dtype.
    terms: dict[str, int]
    whole: Callable[[Real], Real]
    lead: Callable[[Real], Real] = lambda v: 0
    factor: Callable[[Real], Real] = lambda v: 1


def _of_root(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """An odd function divided by its argument, as a function of the argument's square."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


FITS = [
    Fit(
        "EXP",
        "exp(r) = 1 + r + r^2 P(r)",
        (-0.3467, 0.3467),
        {"float32": 5, "float64": 10},
        mp.exp,
        lambda r: 1 + r,
        lambda r: r**2,
    ),
    Fit(
        "LOG_WIDE",
        "2 artanh(u / 2) = u + u^3 / 12 + u^5 P(u^2)",
        (0, 0.1178),
        {"float32": 3, "float64": 7},
        _of_root(lambda u: 2 * mp.atanh(u / 2)),
        lambda z: 1 + z / 12,
        lambda z: z**2,
    ),
]


@dataclass(frozen=True)
class Sample:
    """At one point, the relative error is `target` less the coefficients' dot with `basis`."""

    basis: list[Real]
    target: Real

    def error(self, coefficients: list[Real]) -> Real:
        return self.target - mp.fdot(coefficients, self.basis)


def sample(fit: Fit, terms: int) -> list[Sample]:
    """Chebyshev points, which crowd toward the ends as the error's extremes do."""
    low, high = map(mp.mpf, fit.interval)
    samples = []
    for index in range(GRID_POINTS):
        v = low + (high - low) * mp.sinpi(mp.mpf(index + 0.5) / (2 * GRID_POINTS)) ** 2
        whole = fit.whole(v)
        weight = abs(fit.factor(v) / whole)
        wanted = (whole - fit.lead(v)) / fit.factor(v)
        samples.append(Sample([weight * v**power for power in range(terms)], weight * wanted))
    return samples


def remez(samples: list[Sample], terms: int) -> list[Real]:
    """Moves a reference of points to the error's extremes until they are level."""
    reference = [(2 * k + 1) * GRID_POINTS // (2 * terms + 2) + k % 2 for k in range(terms + 1)]
    for _ in range(50):
        rows = [[*samples[index].basis, (-1) ** k] for k, index in enumerate(reference)]
        *coefficients, level = mp.lu_solve(rows, [samples[index].target for index in reference])
        errors = [point.error(coefficients) for point in samples]
        sizes = [abs(error) for error in errors]
        if max(sizes) <= 1.001 * abs(level):
            return coefficients
        runs = itertools.groupby(enumerate(errors), key=lambda pair: pair[1] > 0)
        reference = [max((index for index, _ in run), key=sizes.__getitem__) for _, run in runs]
        while len(reference) > terms + 1:
            reference.pop(0 if sizes[reference[0]] < sizes[reference[-1]] else -1)
    raise ArithmeticError("the exchange did not converge")


def round_in_turn(coefficients: list[Real], samples: list[Sample], precision: int) -> list[Real]:
    """Rounds from the constant term up. Higher terms absorb each rounding, by least squares."""
    columns = list(zip(*(point.basis for point in samples), strict=True))
    gram = [[mp.fdot(a, b) for b in columns] for a in columns]
    rounded: list[Real] = []
    rest = coefficients
    while rest:
        first, *rest = rest
        with mp.workprec(precision):
            rounded.append(+first)
        if rest:
            done = len(rounded)
            shares = mp.lu_solve([row[done:] for row in gram[done:]], gram[done - 1][done:])
            lost = first - rounded[-1]
            rest = [value + lost * share for value, share in zip(rest, shares, strict=True)]
    return rounded


def render(fit: Fit) -> str:
    low, high = fit.interval
    lines = [f"# {fit.formula}, for P's argument in [{low}, {high}].", f"{fit.name} = {{"]
    for dtype, terms in fit.terms.items():
        samples = sample(fit, terms)
        coefficients = round_in_turn(remez(samples, terms), samples, PRECISION[dtype])
        worst = max(abs(point.error(coefficients)) for point in samples)
        lines.append(f'    "{dtype}": (  # Error 2^{float(mp.log(worst, 2)):.1f}')
        lines += [f"        {float(value)!r}," for value in coefficients]
        lines.append("    ),")
    return "\n".join([*lines, "}\n"]).replace("e+", "e")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the polynomials of the maths primitives.")
    parser.add_argument("--check", action="store_true", help="fail if the file is out of date")
    check = parser.parse_args().check
    text = "\n".join([HEADER, *map(render, FITS)])
    if not check:
        OUTPUT.write_text(text)
    elif OUTPUT.read_text() != text:
        sys.exit(f"{OUTPUT.name} is out of date: run tools/fit_coefficients.py")


if __name__ == "__main__":
    main()

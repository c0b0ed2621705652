"""Fits the polynomials of opgen/runtime/lower/coefficients.py, and writes or checks that file.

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

OUTPUT = Path(__file__).resolve().parents[1] / "opgen/runtime/lower/coefficients.py"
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
    # What the error is measured against, given `whole(v)`, if that is not the final result.
    unit: Callable[[Real], Real] = lambda whole: whole


def _of_root(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """An odd function divided by its argument, as a function of the argument's square."""
    return lambda z: function(mp.sqrt(z)) / mp.sqrt(z)


def _odd(
    name: str, text: str, function: Callable[[Real], Real], end: float, terms: dict[str, int]
) -> Fit:
    formula = f"{text} = x + x^3 P(x^2)"
    return Fit(name, formula, (0, end), terms, _of_root(function), lambda z: 1, lambda z: z)


def _both(single: int, double: int) -> dict[str, int]:
    return {"float32": single, "float64": double}


def _erfc_factor(v: Real) -> Real:
    x = 3 * (1 + v) / (1 - v)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 1.5 * x)


def _normal_tail_ratio(v: Real) -> Real:
    x = 4 * v / (1 - v)
    return mp.ncdf(-x) * mp.exp(x * x / 2)


def _erfinv_ratio(w: Real) -> Real:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def _stirling_rest(x: Real) -> Real:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def _erf_far(name: str, end: float, terms: dict[str, int]) -> Fit:
    return Fit(
        name,
        "erf(x) = 1 - P(x - 1)^4",
        (0, end),
        terms,
        lambda v: mp.erfc(v + 1) ** 0.25,
        unit=lambda root: 1 / (4 * root**3),
    )


def _bessel_far(order: int) -> Fit:
    def whole(v: Real) -> Real:
        x = 8 / (v + 0.5)
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    formula = f"i{order}e(x) = P(8 / x - 1/2) / sqrt(x)"
    return Fit(f"I{order}_FAR", formula, (-0.5, 0.5), _both(6, 24), whole)


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

FITS = [
    Fit(
        "EXP",
        "exp(r) = 1 + r + r^2 P(r)",
        (-0.3467, 0.3467),
        _both(5, 10),
        mp.exp,
        lambda r: 1 + r,
        lambda r: r**2,
    ),
    Fit(
        "EXP2",
        "2^r = 1 + r P(r)",
        (-0.5, 0.5),
        _both(6, 11),
        lambda r: 2**r,
        lambda r: 1,
        lambda r: r,
    ),
    Fit(
        "EXPM1",
        "expm1(r) = r + r^2 P(r)",
        (-0.3467, 0.3467),
        _both(5, 11),
        mp.expm1,
        lambda r: r,
        lambda r: r**2,
    ),
    _odd("LOG", "2 artanh(x / 2)", lambda u: 2 * mp.atanh(u / 2), 0.1178, _both(3, 7)),
    Fit(
        "LOG_WIDE",
        "2 artanh(u / 2) = u + u^3 / 12 + u^5 P(u^2)",
        (0, 0.1178),
        _both(3, 7),
        _of_root(lambda u: 2 * mp.atanh(u / 2)),
        lambda z: 1 + z / 12,
        lambda z: z**2,
    ),
    _odd("TANH", "tanh(x)", mp.tanh, 0.390625, _both(5, 11)),
    _odd("SIN", "sin(x)", mp.sin, 0.628, _both(3, 6)),
    Fit(
        "COS",
        "cos(x) = 1 + x^2 P(x^2)",
        (0, 0.628),
        _both(4, 7),
        lambda z: mp.cos(mp.sqrt(z)),
        lambda z: 1,
        lambda z: z,
    ),
    _odd("TAN", "tan(x)", mp.tan, 0.628, _both(6, 15)),
    _odd("ARCSIN", "arcsin(x)", mp.asin, 0.25, _both(5, 12)),
    _odd("ARCTAN", "arctan(x)", mp.atan, 1, _both(9, 20)),
    Fit(
        "ERF_NEAR",
        "erf(x) = x + x P(x^2)",
        (0, 1),
        _both(7, 12),
        _of_root(mp.erf),
        lambda z: 1,
    ),
    _erf_far("ERF_FAR", 3, {"float32": 9}),
    _erf_far("ERF_FARTHER", 5, {"float64": 22}),
    Fit(
        "ERFC",
        "erfc(x) = exp(-x^2) (1 + P((x - 3) / (x + 3))) / (1 + 1.5 x)",
        (-1, 0.81),
        _both(12, 24),
        _erfc_factor,
        lambda v: 1,
    ),
    Fit(
        "NDTR",
        "ndtr(-x) = exp(-x^2 / 2) (1/2 + v P(v)), v = x / (x + 4)",
        (0, 0.79),
        {"float32": 9},
        _normal_tail_ratio,
        lambda v: 0.5,
        lambda v: v,
    ),
    Fit(
        "ERFINV_NEAR",
        "erfinv(x) = x P(w - 3), w = -log(1 - x^2)",
        (-3, 3),
        _both(12, 25),
        lambda v: _erfinv_ratio(v + 3),
    ),
    Fit(
        "ERFINV_FAR",
        "erfinv(x) = x sqrt(w) P(log(w) - 11/4)",
        (-0.959, 0.835),
        _both(12, 28),
        lambda v: _erfinv_ratio(mp.exp(v + 2.75)) * mp.exp(-(v + 2.75) / 2),
    ),
    Fit(
        "LGAMMA_NEAR",
        "lgamma(2 + t) = t P(t)",
        (-0.5, 0.5),
        _both(9, 18),
        lambda t: mp.loggamma(2 + t) / t,
    ),
    Fit(
        "LGAMMA_FAR",
        "lgamma(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x",
        (0, 0.015625),
        _both(2, 5),
        lambda z: _stirling_rest(z**-0.5) * z**-0.5,
        unit=lambda _: 64,
    ),
    Fit(
        "DIGAMMA_NEAR",
        "digamma(x) = (x - root) P(x - 3/2)",
        (-0.5, 0.5),
        _both(11, 22),
        lambda v: mp.digamma(v + 1.5) / (v + 1.5 - DIGAMMA_ROOT),
    ),
    Fit(
        "DIGAMMA_FAR",
        "digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2",
        (0, 0.015625),
        _both(2, 6),
        lambda z: (mp.log(z**-0.5) - mp.sqrt(z) / 2 - mp.digamma(z**-0.5)) / z,
        unit=lambda _: 128,
    ),
    Fit(
        "I0_NEAR",
        "i0(x) = 1 + x^2 P(x^2)",
        (0, 64),
        _both(9, 15),
        lambda z: mp.besseli(0, mp.sqrt(z)),
        lambda z: 1,
        lambda z: z,
    ),
    Fit(
        "I1_NEAR",
        "i1(x) = x / 2 + x^3 P(x^2)",
        (0, 64),
        _both(9, 14),
        _of_root(lambda x: mp.besseli(1, x)),
        lambda z: 0.5,
        lambda z: z,
    ),
    _bessel_far(0),
    _bessel_far(1),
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
        weight = abs(fit.factor(v) / fit.unit(whole))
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
    lines = [f"# {fit.formula}; P on [{low}, {high}].", f"{fit.name} = {{"]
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
    root = f'# The positive zero of digamma.\nDIGAMMA_ROOT = "{mp.nstr(DIGAMMA_ROOT, 40)}"\n'
    text = "\n".join([HEADER, *map(render, FITS), root])
    if not check:
        OUTPUT.write_text(text)
    elif OUTPUT.read_text() != text:
        sys.exit(f"{OUTPUT.name} is out of date: run tools/fit_coefficients.py")


if __name__ == "__main__":
    main()

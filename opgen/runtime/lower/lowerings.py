"""Importing this module registers the lowering of every primitive."""

from opgen.runtime.lower import (  # noqa: F401
    arithmetic,
    bessel,
    casts,
    complex_functions,
    complexes,
    division,
    draws,
    error_function,
    exponential,
    gamma,
    hyperbolic,
    incomplete_gamma,
    logarithm,
    power,
    trigonometry,
    weak,
)

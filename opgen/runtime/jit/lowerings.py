"""Importing this module registers the lowering of every primitive."""

from opgen.runtime.jit import (  # noqa: F401
    arithmetic,
    casts,
    complex_functions,
    complexes,
    division,
    elementary,
    power,
)

"""Importing this module registers the lowering of every primitive."""

from opgen.runtime.jit import arithmetic, casts, complexes, division, elementary

__all__ = ["arithmetic", "casts", "complexes", "division", "elementary"]

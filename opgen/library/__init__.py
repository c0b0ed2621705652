"""The built-in formulas, by family. A formula's reference shares no code with it."""

import importlib
import pkgutil
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opgen.language.declarations import Declaration


@cache
def declarations() -> dict[str, "Declaration"]:
    # Every package imports `rules` from here, and most never need a declaration.
    from opgen.language.declarations import Declaration

    modules = (
        importlib.import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    )
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, Declaration)
    }

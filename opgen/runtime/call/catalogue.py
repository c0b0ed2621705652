"""Finds the ops that a composite names: the project's own, and then the catalogue's."""

import importlib
import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from opgen.undisturbed import LOCK

NAME = "opgen_ops"
# The catalogue is imported under this name if a project's package has taken its own.
PRIVATE_NAME = "_opgen_catalogue"
_ROOT = Path(__file__).resolve().parents[3]
# The catalogue lies beside opgen when it is installed, and under generated/ in a checkout.
_FILES = [folder / NAME / "__init__.py" for folder in (_ROOT / "generated", _ROOT)]


@cache
def catalogue() -> ModuleType:
    """Returns the package of built-in ops that was installed with opgen."""
    file = next(filter(Path.exists, _FILES))
    with LOCK:
        found = importlib.util.find_spec(NAME)
        if found and found.origin and Path(found.origin).resolve() == file:
            return importlib.import_module(NAME)
        if PRIVATE_NAME not in sys.modules:
            spec = importlib.util.spec_from_file_location(PRIVATE_NAME, file)
            assert spec and spec.loader
            sys.modules[PRIVATE_NAME] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[PRIVATE_NAME])
        return sys.modules[PRIVATE_NAME]


def catalogue_ops() -> Any:
    """Returns the catalogue's ops by name."""
    return catalogue()._specs.package.ops


class Ops:
    """The `ops` that a project's composite gets."""

    def __init__(self, package: ModuleType) -> None:
        self.__dict__ = vars(package)

    def __getattr__(self, name: str) -> Any:
        return getattr(catalogue(), name)

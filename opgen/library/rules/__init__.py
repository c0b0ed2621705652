"""The built-in infer-meta functions, under Paddle's names.

Each takes a `Meta` per tensor, or None for an absent one, and returns the same per output. A size
may be -1 for unknown. The caller adds the op's name and its arguments to any error.

Every public function that a module of this package defines is a rule, and is gathered here.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

for _found in pkgutil.iter_modules(__path__):
    _module = importlib.import_module(f"{__name__}.{_found.name}")
    for _name in dir(_module):
        _origin = getattr(getattr(_module, _name), "__module__", None)
        if _origin == _module.__name__ and not _name.startswith("_"):
            globals()[_name] = getattr(_module, _name)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...

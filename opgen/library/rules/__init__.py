"""The built-in infer-meta functions, under Paddle's names.

Each takes a `Meta` per tensor, None for an absent one, and returns the same per output. A size
may be -1 for unknown. The caller adds the op's name and its arguments to any error.

Every module of this package lists its rules in `__all__`, and they are all gathered here.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

for _found in pkgutil.iter_modules(__path__):
    _module = importlib.import_module(f"{__name__}.{_found.name}")
    globals().update({name: getattr(_module, name) for name in _module.__all__})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Any]: ...

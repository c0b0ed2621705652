"""A generated package, as the runtime sees it."""

import importlib
import keyword
import re
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from opgen.runtime.spec import FORMAT, Source

if TYPE_CHECKING:
    from opgen.runtime.op import Op

# By key. A package that is imported again is another package, so one name may have several.
PACKAGES: dict[str, "Package"] = {}


class Package:
    """The ops of the package called `name`, whose `_specs.py` is at `file`."""

    def __init__(self, name: str, file: str, *, format: int) -> None:
        if format > FORMAT:
            raise ImportError(
                f"{name} was generated in format {format}, and this opgen reads formats up to "
                f"{FORMAT}: upgrade opgen, or run `opgen generate` with this one"
            )
        self.name = name
        self.folder = Path(file).resolve().parent
        self.loaded_at = time.time()
        self.ops: dict[str, Op] = {}
        # An identifier that no other package in this process has.
        self.key = re.sub(r"\W", "_", name, flags=re.ASCII)
        while PACKAGES.setdefault(self.key, self) is not self:
            self.key += "_"

    def __reduce__(self) -> tuple[Any, ...]:
        """A package pickles by name."""
        return package_named, (self.name,)

    def op(self, name: str) -> "Op":
        return self.ops[name]

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(self.name)

    def find(self, source: Source) -> Any:
        """The declaration that `source` names. Its file is imported at the first need."""
        if source.module is None:
            return importlib.import_module("opgen.library").declarations()[source.name]
        module = importlib.import_module(f"{self.name}._kernels.{source.module}")
        return getattr(module, source.name)

    def rule(self, source: Source) -> Callable[..., Any]:
        """An infer-meta function of the project's, or the one that a composite carries."""
        declaration = self.find(source)
        return getattr(declaration, "infer_meta", declaration.function)

    def op_of(self, function: Callable[..., Any]) -> tuple["Op", bool]:
        """The op that one of the package's functions calls, and whether it does so in place."""
        name = getattr(function, "__name__", "")
        if getattr(function, "__module__", None) == self.name:
            for op_name in (name, name.removesuffix("_"), name.removesuffix("__")):
                if op_name in self.ops:
                    return self.ops[op_name], name != python_name(op_name) or op_name.endswith("_")
        raise TypeError(f"{function!r} is not an op of {self.name}")


def package_named(name: str) -> Package:
    return importlib.import_module(f"{name}._specs").package


def python_name(name: str) -> str:
    """A name from the YAML as Python spells it: a keyword gets an underscore."""
    return f"{name}_" if keyword.iskeyword(name) else name

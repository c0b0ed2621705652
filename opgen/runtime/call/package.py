"""A generated package and its ops, as the runtime sees them."""

import importlib
import keyword
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from opgen import library
from opgen.runtime.call import catalogue
from opgen.runtime.call.arguments import check_attribute, check_tensor, picker
from opgen.runtime.spec import FORMAT, Arg, Forward, Implementation, Invoke, Output, Source, pick
from opgen.undisturbed import LOCK

# Packages are listed by `key`. Importing one again makes another, so a name may have several.
PACKAGES: dict[str, "Package"] = {}


class _Ops(Mapping[str, "BaseOp"]):
    """A package's ops by name. Each is made at its first use, so that importing stays quick."""

    def __init__(self) -> None:
        self.made: dict[str, BaseOp] = {}
        self.makers: dict[str, Callable[[], BaseOp]] = {}

    def __getitem__(self, name: str) -> "BaseOp":
        if name not in self.made:
            with LOCK:
                if name not in self.made:
                    self.made[name] = self.makers[name]()
        return self.made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.makers | self.made)

    def __len__(self) -> int:
        return len(self.makers | self.made)


class Package:
    """The ops of the package called `name`, whose `_specs.py` is at `file`."""

    def __init__(self, name: str, file: str, *, format: int) -> None:
        if format > FORMAT:
            raise ImportError(
                f"{name} was generated in format {format}, and this opgen reads formats up to "
                f"{FORMAT}: upgrade opgen, or run `opgen generate` with this one"
            )
        self.name, self.format = name, format
        self.folder = Path(file).resolve().parent
        self.loaded_at = time.time()
        self.ops = _Ops()
        # These are the bodies of the ops' infer-meta functions.
        self.rules: dict[str, Callable[..., Any]] = {}
        # No other package in this process has this identifier.
        self.key = re.sub(r"\W", "_", name, flags=re.ASCII)
        while PACKAGES.setdefault(self.key, self) is not self:
            self.key += "_"

    def __reduce__(self) -> tuple[Any, ...]:
        """A package pickles by name."""
        return package_named, (self.name,)

    def op(self, name: str) -> "BaseOp":
        return self.ops[name]

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(self.name)

    def find(self, source: Source) -> Any:
        """Returns the declaration that `source` names, and imports its file if need be."""
        if source.module is None:
            return library.declarations()[source.name]
        module = importlib.import_module(f"{self.name}._kernels.{source.module}")
        return getattr(module, source.name)

    def ops_for(self, source: Source) -> Any:
        """Returns a composite's `ops`. A built-in composite calls only the catalogue's."""
        return catalogue.catalogue() if source.module is None else catalogue.Ops(self.module)

    def rule(self, source: Source) -> Callable[..., Any]:
        """Returns one of the project's infer-meta functions, or a composite's own."""
        declaration = self.find(source)
        return getattr(declaration, "infer_meta", declaration.function)

    def op_of(self, function: Callable[..., Any]) -> tuple["BaseOp", bool]:
        """Returns the op behind a function of the package, and whether it runs in place."""
        name = getattr(function, "__name__", "")
        if getattr(function, "__module__", None) == self.name:
            for op_name in (name, name.removesuffix("_"), name.removesuffix("__")):
                if op_name in self.ops:
                    op = self.ops[op_name]
                    return op, name != python_name(op_name) or op_name.endswith("_") or op.updates
        raise TypeError(f"{function!r} is not an op of {self.name}")


class BaseOp(ABC):
    """An op's signature and links. Back ends need no more, and `Op` adds the call path."""

    def __init__(
        self,
        package: Package,
        name: str,
        *,
        args: tuple[Arg, ...],
        outputs: tuple[Output, ...],
        kernel: Implementation,
        forward: Forward | None = None,
        backward: str | None = None,
        no_gradient: str = "its entry has no `backward`",
        updates: bool = False,
        batch_axes: int = 0,
    ) -> None:
        self.package, self.name, self.kernel = package, name, kernel
        # The package lists the op under this key. Ops that the runtime makes may share a name.
        self.key = name
        self.args, self.outputs = args, outputs
        # This is true if the op's only function works in place, because its entry has `view`.
        self.updates = updates
        # Each tensor starts with this many axes that the formula does not see. See `batched.py`.
        self.batch_axes = batch_axes
        self.forward, self.backward, self.no_gradient = forward, backward, no_gradient
        self.tensors = tuple(arg for arg in args if arg.is_tensor)
        # Such an op's function takes `like=`, since it may be called with no array.
        self.takes_like = not self.tensors or any(arg.kind == "Place" for arg in args)
        # This builds a call's key quickly. It gives None until a back end supplies the function.
        self.fingerprint: Callable[[tuple[Any, ...], Any], bytes | None] = lambda *_: None
        self._visible = picker([k for k, output in enumerate(outputs) if not output.intermediate])
        positions = {arg.name: k for k, arg in enumerate(args)}
        self._overwritten = picker([positions.get(o.overwrites or "", len(args)) for o in outputs])

    def __reduce__(self) -> tuple[Any, ...]:
        """An op pickles by name."""
        return self.package.op, (self.name,)

    def __repr__(self) -> str:
        return f"<op {self.package.name}.{self.name}>"

    @property
    def rule(self) -> Callable[..., Any]:
        """This is the body of the op's infer-meta function."""
        return self.package.rules[self.key]

    @abstractmethod
    def run(self, args: tuple[Any, ...], outs: Any = None, needs: Any = None) -> Sequence[Any]: ...

    @abstractmethod
    def plan_of(self, args: tuple[Any, ...], outs: Any, needs: Any) -> Callable[..., Any]:
        """Returns the plan for calls whose arrays have these layouts, and overlap as these do."""

    def check(self, args: Sequence[Any]) -> tuple[Any, ...]:
        """Returns the arguments with attributes as plain values. An error names the argument."""
        return tuple(
            (check_tensor if arg.is_tensor else check_attribute)(self.name, arg, value)
            for arg, value in zip(self.args, args, strict=True)
        )

    @property
    def declared_dtypes(self) -> tuple[str, ...]:
        """Returns the dtypes that the kernel's first group of tensors allows."""
        if isinstance(self.kernel, Invoke):
            return self.package.ops[self.kernel.name].declared_dtypes
        return self.kernel.groups[0].dtypes if self.kernel.groups else ()

    def kernel_args(self, args: Sequence[Any]) -> tuple[Any, ...]:
        if self.kernel.params is None:
            return tuple(args)
        return pick(self.kernel.params, {a.name: v for a, v in zip(self.args, args, strict=True)})

    def visible(self, results: Sequence[Any]) -> tuple[Any, ...]:
        return self._visible(tuple(results))

    def public(self, results: Sequence[Any]) -> Any:
        """Returns the results without intermediates: a single one alone, several as a tuple."""
        visible = self._visible(tuple(results))
        return visible[0] if len(visible) == 1 else visible

    def targets(self, args: Sequence[Any], needs: Sequence[bool] | None = None) -> tuple[Any, ...]:
        """Returns the argument that the in-place variant writes each output to, or None."""
        targets = self._overwritten((*args, None))
        if needs is None:
            return targets
        return tuple(target if on else None for target, on in zip(targets, needs, strict=True))


def package_named(name: str) -> Package:
    if name == catalogue.PRIVATE_NAME:
        return catalogue.catalogue()._specs.package
    return importlib.import_module(f"{name}._specs").package


def python_name(name: str) -> str:
    """Returns the Python name for a name in the YAML. A keyword gets an underscore."""
    return f"{name}_" if keyword.iskeyword(name) else name

"""How a generated package describes its ops to the runtime.

Packages that users have generated call these constructors by keyword. A field may be added if it
has a default; any other change needs a new `FORMAT`, with the old one still read.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

FORMAT = 1

# A pass reads and writes operands by key. An argument's key is its name. These are the others.
INDEX, SIZE = "index()", "size()"


def output_key(name: str) -> str:
    return f"->{name}"


def row_key(name: str) -> str:
    """The key of an input's whole row, which `m.take` reads."""
    return f"{name}[]"


@dataclass(frozen=True)
class Arg:
    name: str
    # "Tensor", "bool", "int", "float", "Scalar", "str" or "DataType".
    kind: str = "Tensor"
    is_list: bool = False
    optional: bool = False
    # The entry's `no_need_buffer`: a Meta will do in place of the array.
    shape_only: bool = False
    # The only values that the kernel implements.
    choices: tuple[Any, ...] | None = None
    # A number that only the kernel reads, so that one plan serves all of its values.
    varies: bool = False

    @property
    def is_tensor(self) -> bool:
        return self.kind == "Tensor"


@dataclass(frozen=True)
class Output:
    name: str
    is_list: bool = False
    intermediate: bool = False
    # The input that the in-place variant writes this output to.
    overwrites: str | None = None


@dataclass(frozen=True)
class Forward:
    """The op that a backward entry differentiates, with the entry's names for its signature."""

    op: str
    args: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    """Tensors that promote together, and the dtypes that they may promote to."""

    tensors: tuple[str, ...]
    dtypes: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """A declaration needed at call time: in a kernel file copied into the package, or built in."""

    name: str
    module: str | None = None


@dataclass(frozen=True)
class Constant:
    value: Any


@dataclass(frozen=True)
class DTypeOf:
    tensor: str


# What one function is passed of an op's arguments. A string is an argument's name.
Params = tuple[str | Constant | DTypeOf, ...]


def pick(params: Params, args: Mapping[str, Any]) -> tuple[Any, ...]:
    def value(param: str | Constant | DTypeOf) -> Any:
        if isinstance(param, str):
            return args[param]
        if isinstance(param, Constant):
            return param.value
        # A Python number has no dtype, and its type names one.
        return getattr(args[param.tensor], "dtype", type(args[param.tensor]))

    return tuple(map(value, params))


@dataclass(frozen=True)
class Axes:
    """The axes of a row: the one parameter, or what a declaration's `axes=` makes of several."""

    params: Params
    function: Source | None = None


@dataclass(frozen=True)
class Pass:
    """One loop of a kernel: a formula, and the keys of its arguments and of its results."""

    formula: str
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    # Whether it runs once per row, not once per element.
    per_row: bool = False


@dataclass(frozen=True)
class Case:
    """The kernel function for some values of an op's static attributes and optional tensors."""

    kernel: str
    passes: tuple[Pass, ...]
    # Roughly the instructions per element, which decides when threads pay.
    cost: int
    # The row reductions that later passes read: "sum", "prod", "max" or "min", by key.
    totals: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """The keys, in the order that the kernel unpacks them."""
        return tuple(dict.fromkeys(key for p in self.passes for key in p.reads + p.writes))


@dataclass(frozen=True, kw_only=True)
class Kernel:
    name: str
    groups: tuple[Group, ...] = ()
    promotes_to_float: bool = False
    # The entry's `kernel.data_type`: the first of these arguments that is given picks the dtype.
    data_type: tuple[str, ...] = ()
    # The kernel's arguments, where `kernel.param` or `invoke` makes them differ from the op's.
    params: Params | None = None


@dataclass(frozen=True, kw_only=True)
class Formula(Kernel):
    # By the values of `selectors`, a tensor's being whether it is present. A string is a refusal.
    cases: Mapping[tuple[Any, ...], Case | str]
    selectors: tuple[str, ...] = ()
    axes: Axes | None = None
    # Keys of operands that lack the row's axes, that have only those, and that hold one element.
    per_row: tuple[str, ...] = ()
    per_column: tuple[str, ...] = ()
    scalars: tuple[str, ...] = ()

    def case_of(self, kernel: str) -> Case:
        """The case whose kernel function has this name."""
        return next(c for c in self.cases.values() if isinstance(c, Case) and c.kernel == kernel)


@dataclass(frozen=True, kw_only=True)
class Composite(Kernel):
    source: Source
    # The ops that its code names. A back end runs it only if it runs those.
    calls: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Invoke(Kernel):
    """Delegates to the op called `name`."""

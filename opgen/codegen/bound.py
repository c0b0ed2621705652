"""An entry together with the functions that it names: what the templates are rendered from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from opgen.codegen.kernel_files import Found
from opgen.codegen.params import Param
from opgen.codegen.traced import BoundFormula
from opgen.diagnostics import Diagnostic, Location, did_you_mean
from opgen.runtime import spec
from opgen.schema import Entry, Name


class Unbound(Exception):
    """An entry cannot be generated. `--skip-missing` leaves it out, unless its code is at fault."""

    def __init__(self, location: Location, reason: str, is_mistake: bool = False) -> None:
        super().__init__(reason)
        self.location, self.reason, self.is_mistake = location, reason, is_mistake

    def diagnostic(self, entry: str) -> Diagnostic:
        return Diagnostic(self.location, f"{entry}: {self.reason}")


class Unknown(Unbound):
    """A name that nothing has. The search for the one meant waits, as most are never reported."""

    def __init__(
        self, name: Name, reason: str, known: Iterable[str], is_mistake: bool = False
    ) -> None:
        super().__init__(name.location, reason, is_mistake)
        self.name, self.known = name.text, known

    def diagnostic(self, entry: str) -> Diagnostic:
        hint = did_you_mean(self.name, {*self.known} - {entry})
        return Diagnostic(self.location, f"{entry}: {self.reason}{hint}")


@dataclass(frozen=True)
class Handover:
    """A declaration's function, or one in its decorator, and what an entry passes to it."""

    found: Found
    function: Callable[..., Any]
    params: tuple[Param, ...]


@dataclass
class Bound:
    entry: Entry
    forward: "Bound | None" = None
    # The kernel's declaration: None for a derived gradient, and for `invoke` of another op.
    found: Found | None = None
    formula: BoundFormula | None = None
    kernel: spec.Implementation = field(init=False)
    # The expression that the infer-meta function returns, in terms of the entry's arguments.
    rule: Any = None
    # The built-in function that `rule` calls with its arguments, if its result is used unchanged.
    built_in_rule: tuple[Callable[..., Any], tuple[Param, ...]] | None = None
    # Under FormulaInferMeta, the dtypes that a final `m.cast` may give each output.
    casts: dict[str, set[str]] = field(default_factory=dict)
    handovers: list[Handover] = field(default_factory=list)
    choices: dict[str, tuple[Any, ...]] = field(default_factory=dict)
    # Attributes on whose values the outputs' shapes or the choice of kernel may depend.
    decisive: set[str] = field(default_factory=set)
    # The declarations that the package calls at run time.
    called: list[Found] = field(default_factory=list)
    backward: str | None = None
    no_gradient: str | None = None
    # Whether it stands for a formula with no entry, which only composites call.
    is_unlisted: bool = False
    # For such a formula, each NAME by which a composite calls it as `ops.NAME`.
    exported_as: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def chain(self) -> list["Bound"]:
        """The forward op, then each order of its gradient, down to this entry."""
        return [*self.forward.chain, self] if self.forward else [self]

    @property
    def arg_names(self) -> list[str]:
        return [arg.name for arg in self.entry.signature.args]

    @property
    def tensor_names(self) -> list[str]:
        return [arg.name for arg in self.entry.signature.inputs]

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self.entry.signature.outputs]

    @property
    def optional(self) -> set[str]:
        return {name.text for name in self.entry.optional}

    @property
    def shape_only(self) -> set[str]:
        return {name.text for name in self.entry.no_need_buffer}

    @property
    def renamed(self) -> dict[str, str]:
        """For a backward entry: its own name for each argument of its forward op."""
        assert self.entry.forward and self.forward
        own = (arg.name for arg in self.entry.forward.signature.args)
        return dict(zip(self.forward.arg_names, own, strict=False))

    @property
    def renamed_outputs(self) -> dict[str, str]:
        assert self.entry.forward and self.forward
        own = (output.name for output in self.entry.forward.signature.outputs)
        return dict(zip(self.forward.output_names, own, strict=False))

    def params(self, listed: Sequence[Param] | None) -> tuple[Param, ...]:
        """A `param` list, which is all of the arguments where the entry has none."""
        if listed is not None:
            return tuple(listed)
        return tuple(Name(arg.name, arg.location) for arg in self.entry.signature.args)

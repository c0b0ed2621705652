"""A formula's rows: their axes, and which tensors have one element per row or per column."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from opgen.codegen.bound import Bound, Handover, Param, Unbound, as_spec, names_in, why_not_callable
from opgen.codegen.groups import own_name
from opgen.codegen.kernel_files import Found
from opgen.declarations import Formula
from opgen.formula.graph import Level
from opgen.runtime import spec
from opgen.runtime.spec import output_key
from opgen.schema import Literal, Name

ROLES = ("per_row", "per_column", "scalars")


@dataclass(frozen=True)
class Axes:
    """The one parameter, or what a declaration's `axes=` function makes of the parameters."""

    params: tuple[Param, ...]
    function: Found | None = None

    @property
    def described(self) -> spec.Axes:
        return spec.Axes(as_spec(self.params), self.function.source if self.function else None)


@dataclass(frozen=True)
class Rows:
    # None for an elementwise formula.
    axes: Axes | None = None
    # By key, one of ROLES.
    roles: Mapping[str, str] = field(default_factory=dict)

    def keys(self, role: str) -> tuple[str, ...]:
        return tuple(key for key, own in self.roles.items() if own == role)

    def level(self, key: str) -> Level:
        levels = {"per_row": Level.ROW, "scalars": Level.UNIFORM}
        return levels.get(self.roles.get(key, ""), Level.ELEMENT)


def rows_of(bound: Bound, params: tuple[Param, ...], aliases: Mapping[str, str]) -> Rows:
    """A gradient has the rows of its forward op, to which its own declaration may add."""
    inherited = bound.forward.formula.rows if bound.forward and bound.forward.formula else Rows()
    roles = _inherit_roles(bound, inherited) if bound.forward else {}
    declaration = bound.found.declaration if bound.found else None
    if not isinstance(declaration, Formula):
        return Rows(_inherit_axes(bound, inherited.axes, roles), roles)
    known = {name: output_key(name) for name in bound.output_names}
    known |= {name: name for name in bound.tensor_names}
    known |= {own: name for own, name in aliases.items() if name in bound.tensor_names}
    if declaration.family == "reduction":
        roles |= dict.fromkeys(_results_of_reduction(bound), "per_row")
    for role in ROLES:
        roles |= {own_name(bound, role, name, known): role for name in getattr(declaration, role)}
    for alias in bound.entry.inplace:
        if roles.get(alias.input.text) == "scalars":
            roles.setdefault(output_key(alias.output.text), "scalars")
    if declaration.axes is None and (inherited.axes or declaration.family == "elementwise"):
        return Rows(_inherit_axes(bound, inherited.axes, roles), roles)
    return Rows(_declared_axes(bound, declaration, params, aliases), roles)


def _results_of_reduction(bound: Bound) -> list[str]:
    if bound.forward is None:
        return [output_key(name) for name in bound.output_names]
    if bound.forward.formula and bound.forward.formula.rows.axes:
        return []
    results = bound.renamed_outputs.values()
    return [name for name in bound.tensor_names if name.removesuffix("_grad") in results]


def _inherit_roles(bound: Bound, rows: Rows) -> dict[str, str]:
    renamed = bound.renamed | {output_key(old): new for old, new in bound.renamed_outputs.items()}
    keys = {*bound.tensor_names, *map(output_key, bound.output_names)}
    roles: dict[str, str] = {}
    for key, role in rows.roles.items():
        name = renamed.get(key, "")
        gradient = output_key(f"{name}_grad") if key in bound.renamed else f"{name}_grad"
        roles |= {own: role for own in (name, gradient) if own in keys}
    return roles


def _inherit_axes(bound: Bound, axes: Axes | None, roles: Mapping[str, str]) -> Axes | None:
    if axes is None:
        return None
    assert bound.forward is not None
    # Any tensor that fills the space has the shape that the forward op's function looked at.
    whole = [name for name in bound.tensor_names if name not in {*roles, *bound.optional}]

    def rename(param: Param) -> Param:
        if isinstance(param, Literal):
            return param
        name = bound.renamed.get(param.text, param.text)
        if name not in bound.arg_names:
            assert bound.forward is not None
            if param.text not in bound.forward.tensor_names or not whole:
                raise Unbound(
                    bound.entry.location, f"its rows depend on {name}: add that to its args"
                )
            name = whole[0]
        return Name(name, param.location)

    return Axes(tuple(map(rename, axes.params)), axes.function)


def _declared_axes(
    bound: Bound, declaration: Formula, params: tuple[Param, ...], aliases: Mapping[str, str]
) -> Axes:
    assert bound.found is not None
    axes, location = declaration.axes, bound.entry.location
    known = {name: name for name in bound.arg_names} | dict(aliases)
    if isinstance(axes, str):
        return Axes((Name(own_name(bound, "axes", axes, known), location),))
    if callable(axes):
        wanted = inspect.signature(axes).parameters
        if wanted.keys() <= known.keys():
            return Axes(tuple(Name(known[name], location) for name in wanted), bound.found)
        if reason := why_not_callable(axes, params):
            raise Unbound(bound.found.location, f"its axes= function {reason}", is_mistake=True)
        bound.handovers.append(Handover(bound.found, axes, params))
        return Axes(params, bound.found)
    if axes is None:
        axes = () if declaration.family == "reduction" else -1
    fixed = tuple(axes) if isinstance(axes, Iterable) else (axes,)
    if not all(type(axis) is int for axis in fixed):
        reason = f"axes= must be an int, several, an attribute's name or a function, not {axes!r}"
        raise Unbound(bound.found.location, reason, is_mistake=True)
    return Axes((Literal(fixed, location),))


def attributes_of(rows: Rows) -> list[str]:
    return names_in(rows.axes.params) if rows.axes else []

"""Finds the axes of a formula's rows, and the tensors with one element per row or per column."""

import inspect
from collections.abc import Iterable, Mapping

from opgen.codegen.bound import Bound, Handover, Unbound
from opgen.codegen.groups import own_name
from opgen.codegen.params import Param, ParamList, names_in, why_not_callable
from opgen.codegen.traced import AxesRule, Rows
from opgen.language.declarations import FormulaDeclaration
from opgen.language.operands import PER_COLUMN, PER_ROW, SCALAR, IndexMap, Role
from opgen.schema import Literal, Name

# Each of these options of a decorator gives its index map to the tensors that it names.
MAPS = {"per_row": PER_ROW, "per_column": PER_COLUMN, "scalars": SCALAR}
_Tensor = tuple[Role, str]
_Maps = dict[_Tensor, IndexMap]


def rows_of(bound: Bound, params: ParamList, aliases: Mapping[str, str]) -> Rows:
    """Returns the entry's rows. A gradient inherits its op's, and its decorator may add to them."""
    inherited = bound.forward.formula.rows if bound.forward and bound.forward.formula else Rows()
    maps = _inherit_maps(bound, inherited) if bound.forward else {}
    declaration = bound.found.declaration if bound.found else None
    if not isinstance(declaration, FormulaDeclaration):
        return Rows(_inherit_axes(bound, inherited.axes, maps), maps)
    known = {name: name for name in (*bound.output_names, *bound.tensor_names)}
    known |= {own: name for own, name in aliases.items() if name in bound.tensor_names}
    if declaration.family == "reduction":
        maps |= dict.fromkeys(_results_of_reduction(bound), PER_ROW)
    for option, map in MAPS.items():
        for name in (own_name(bound, option, name, known) for name in getattr(declaration, option)):
            maps["input" if name in bound.tensor_names else "output", name] = map
    overwritten = {alias.output.text: alias.input.text for alias in bound.entry.inplace}
    for output, source in (overwritten | bound.like).items():
        if maps.get(("input", source)) == SCALAR:
            maps.setdefault(("output", output), SCALAR)
    if declaration.axes is None and (inherited.axes or declaration.family == "elementwise"):
        return Rows(_inherit_axes(bound, inherited.axes, maps), maps)
    return Rows(_declared_axes(bound, declaration, params, aliases), maps)


def _results_of_reduction(bound: Bound) -> list[_Tensor]:
    if bound.forward is None:
        return [("output", name) for name in bound.output_names]
    if bound.forward.formula and bound.forward.formula.rows.axes:
        return []
    results = bound.renamed_outputs.values()
    return [("input", name) for name in bound.tensor_names if name.removesuffix("_grad") in results]


def _inherit_maps(bound: Bound, rows: Rows) -> _Maps:
    """Returns a backward entry's index maps. A saved tensor and its gradient keep the op's map."""
    maps: _Maps = {}
    for (role, old), map in rows.maps.items():
        name = (bound.renamed if role == "input" else bound.renamed_outputs).get(old, "")
        maps["input", name] = maps["output" if role == "input" else "input", f"{name}_grad"] = map
    names = {"input": bound.tensor_names, "output": bound.output_names}
    return {(role, name): map for (role, name), map in maps.items() if name in names[role]}


def _inherit_axes(bound: Bound, axes: AxesRule | None, maps: _Maps) -> AxesRule | None:
    if axes is None:
        return None
    assert bound.forward is not None
    # An `axes=` function looks only at shapes, so any full-size tensor can replace an unsaved one.
    whole = [name for name in bound.tensor_names if ("input", name) not in maps]
    whole = [name for name in whole if name not in bound.optional]

    def rename(param: Param) -> Param:
        if isinstance(param, Literal):
            return param
        name = bound.renamed.get(param.text, param.text)
        if name not in bound.arg_names:
            assert bound.forward is not None
            if param.text not in bound.forward.tensor_names or not whole:
                reason = f"its rows depend on {name}: add that to its args"
                raise Unbound(bound.entry.location, reason)
            name = whole[0]
        return Name(name, param.location)

    return AxesRule(tuple(map(rename, axes.params)), axes.function)


def _declared_axes(
    bound: Bound, declaration: FormulaDeclaration, params: ParamList, aliases: Mapping[str, str]
) -> AxesRule:
    assert bound.found is not None
    axes, location = declaration.axes, bound.entry.location
    known = {name: name for name in bound.arg_names} | dict(aliases)
    if isinstance(axes, str):
        return AxesRule((Name(own_name(bound, "axes", axes, known), location),))
    if callable(axes):
        wanted = inspect.signature(axes).parameters
        if wanted.keys() <= known.keys():
            return AxesRule(tuple(Name(known[name], location) for name in wanted), bound.found)
        if reason := why_not_callable(axes, params):
            raise Unbound(bound.found.location, f"its axes= function {reason}", is_mistake=True)
        bound.handovers.append(Handover(bound.found, axes, params))
        return AxesRule(params, bound.found)
    if axes is None:
        axes = () if declaration.family == "reduction" else -1
    fixed = tuple(axes) if isinstance(axes, Iterable) else (axes,)
    if not all(type(axis) is int for axis in fixed):
        reason = f"axes= must be an int, several, an attribute's name or a function, not {axes!r}"
        raise Unbound(bound.found.location, reason, is_mistake=True)
    return AxesRule((Literal(fixed, location),))


def attributes_of(rows: Rows) -> list[str]:
    return names_in(rows.axes.params) if rows.axes else []

"""Which of an entry's tensors promote together, and to what."""

from collections.abc import Mapping

from opgen.codegen.bound import Bound, Unbound
from opgen.diagnostics import did_you_mean
from opgen.language import dtypes
from opgen.language.declarations import KernelDeclaration
from opgen.runtime.spec import Group


def own_name(bound: Bound, option: str, name: str, known: Mapping[str, str]) -> str:
    """The entry's name for what a decorator's option calls `name`, which `known` maps."""
    if name not in known:
        assert bound.found is not None
        raise Unbound(
            bound.found.location,
            f"{option}= names {name!r}, which is not among {', '.join(known) or 'its arguments'}"
            + did_you_mean(name, known),
            is_mistake=bound.found.file is not None,
        )
    return known[name]


def groups_of(bound: Bound, aliases: Mapping[str, str]) -> tuple[Group, ...]:
    """`aliases` has the entry's name for each of the function's parameters."""
    declaration = bound.found.declaration if bound.found else None
    declared = declaration.dtypes if isinstance(declaration, KernelDeclaration) else None
    if declared is None and bound.forward and bound.forward.kernel.groups:
        return _inherited(bound)
    tensors = bound.tensor_names
    known = {name: name for name in tensors} | {k: v for k, v in aliases.items() if v in tensors}
    named = {
        name and own_name(bound, "dtypes", name, known): allowed.names
        for name, allowed in (declared or {"": dtypes.FLOATS}).items()
    }
    first, *apart = named
    shared = tuple(name for name in tensors if name not in apart)
    return Group(shared, named[first]), *(Group((name,), named[name]) for name in apart)


def _inherited(bound: Bound) -> tuple[Group, ...]:
    """Saved inputs stay in their groups, and so do their gradients. The rest join the first."""
    forward, renamed = bound.forward, bound.renamed
    assert forward is not None
    numbers = {
        renamed.get(name, ""): number
        for number, group in enumerate(forward.kernel.groups)
        for name in group.tensors
    }
    allowed = [group.dtypes for group in forward.kernel.groups]
    for output, own in bound.renamed_outputs.items():
        if forward.formula and output in forward.formula.whole_outputs:
            numbers[own] = len(allowed)
            allowed.append(dtypes.NAMES)
        elif not _absorbs(allowed[0], casts := forward.casts.get(output, set())):
            numbers[own] = numbers[f"{own}_grad"] = len(allowed)
            allowed.append(dtypes.DTypes({*allowed[0], *casts}).names)
    members: list[list[str]] = [[] for _ in allowed]
    for name in bound.tensor_names:
        members[numbers.get(name, 0)].append(name)
    if not numbers.keys() & members[0] and "bool" not in allowed[0]:
        # Only outputs and their gradients are here, and those may be real when no input can be.
        allowed[0] = (dtypes.FLOATS | allowed[0]).names
    return tuple(
        Group(tuple(names), kinds) for names, kinds in zip(members, allowed, strict=True) if names
    )


def _absorbs(allowed: tuple[str, ...], others: set[str]) -> bool:
    """Whether a group still promotes to one of its dtypes when a tensor of another joins it."""
    return all(dtypes.promote(own, other) in allowed for own in allowed for other in others)

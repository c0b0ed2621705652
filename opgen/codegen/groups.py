"""Groups an entry's tensors: those in a group promote together, to one of the group's dtypes."""

from collections.abc import Mapping

from opgen.codegen.bound import Bound, Unbound
from opgen.diagnostics import did_you_mean
from opgen.language import dtypes
from opgen.language.declarations import KernelDeclaration
from opgen.runtime.spec import Group


def own_name(bound: Bound, option: str, name: str, known: Mapping[str, str]) -> str:
    """Returns the entry's name for a `name` in a decorator's option, by looking in `known`."""
    if name not in known:
        assert bound.found is not None
        among, is_own = ", ".join(known) or "its arguments", bound.found.file is not None
        reason = f"{option}= names {name!r}, which is not among {among}{did_you_mean(name, known)}"
        raise Unbound(bound.found.location, reason, is_mistake=is_own)
    return known[name]


def groups_of(bound: Bound, aliases: Mapping[str, str]) -> tuple[Group, ...]:
    """Returns the dtype groups. `aliases` maps the function's parameters to the entry's names."""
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
    """Returns a gradient's groups, in which the saved inputs keep their forward op's groups.

    An output that is a mask, an index or a cast to an incompatible dtype gets a group of its own.
    The other tensors join the first group.
    """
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
            allowed.append((dtypes.ALL | dtypes.UINTS | allowed[0]).names)
        elif not _absorbs(allowed[0], casts := forward.casts.get(output, set())):
            numbers[own] = numbers[f"{own}_grad"] = len(allowed)
            allowed.append(dtypes.DTypes({*allowed[0], *casts}).names)
    members: list[list[str]] = [[] for _ in allowed]
    for name in bound.tensor_names:
        members[numbers.get(name, 0)].append(name)
    if not numbers.keys() & members[0] and "bool" not in allowed[0]:
        # The group has only outputs and their gradients, which may be real even if no input can be.
        allowed[0] = (dtypes.FLOATS | allowed[0]).names
    pairs = zip(members, allowed, strict=True)
    return tuple(Group(tuple(names), kinds) for names, kinds in pairs if names)


def _absorbs(allowed: tuple[str, ...], others: set[str]) -> bool:
    """Returns whether promoting any dtype in `allowed` with any in `others` stays in `allowed`."""
    return all(dtypes.promote(own, other) in allowed for own in allowed for other in others)

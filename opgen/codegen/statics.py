"""Lists the static values of an entry's arguments, which a formula sees as Python values.

An optional tensor's presence is static, and so is an attribute with few values, such as a bool.
"""

import dis
import itertools
import math
from collections.abc import Collection, Iterator
from functools import cache
from types import CodeType
from typing import Any, NoReturn

from opgen.codegen.bound import Bound, Unbound
from opgen.language import dtypes
from opgen.language.symbols import FormulaError
from opgen.schema import Arg, Kind, Name

_MOST_COMBINATIONS = 4096


class Unlisted:
    """Stands for a string or list with no `choices=`. A formula may take it, but not inspect it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _refuse(self, *_: Any) -> NoReturn:
        raise FormulaError(
            f"the formula tests {self._name}, and needs a kernel for each value that it may have: "
            f'list them, as in choices={{"{self._name}": (...)}}'
        )

    __eq__ = __ne__ = __bool__ = __hash__ = __iter__ = __len__ = _refuse
    __getitem__ = __contains__ = __getattr__ = __str__ = _refuse


def static_values(bound: Bound, arg: Arg) -> tuple[Any, ...] | None:
    """Returns the values that each get a trace, or None if the argument is always a graph node."""
    if arg.is_tensor:
        return (True, None) if arg.name in bound.optional else None
    if arg.name in bound.choices:
        return bound.choices[arg.name]
    if arg.type.is_list or arg.type.kind in (Kind.STR, Kind.PLACE):
        return (Unlisted(arg.name),)
    return {Kind.BOOL: (False, True), Kind.DATA_TYPE: (None, *dtypes.NAMES)}.get(arg.type.kind)


def _ignored(bound: Bound) -> set[str]:
    """Returns the arguments that cannot change a trace, so that tracing one value is enough."""
    if bound.found is not None:
        ignored = _never_read(bound)
    elif bound.forward is not None:
        ignored = {bound.renamed.get(name, "") for name in _ignored(bound.forward)}
    else:
        return set()
    # Whether a tensor is present decides whether it has a gradient.
    return {name for name in ignored if f"{name}_grad" not in bound.output_names}


def _never_read(bound: Bound) -> set[str]:
    assert bound.found is not None
    code = getattr(bound.found.declaration.function, "__code__", None)
    if code is None or "locals" in code.co_names:
        return set()
    if bound.is_unlisted and bound.forward is None:
        # Its arguments have the names of the function's parameters, but may be in another order.
        return {*bound.arg_names} - _variables_used(code)
    params = bound.params(bound.entry.kernel.params if bound.entry.kernel else None)
    unread = [name not in _variables_used(code) for name in code.co_varnames[: code.co_argcount]]
    read = (param for k, param in enumerate(params) if k >= len(unread) or not unread[k])
    return {*bound.arg_names} - {param.text for param in read if isinstance(param, Name)}


@cache
def _variables_used(code: CodeType) -> set[str]:
    names = set(code.co_cellvars)
    for instruction in dis.get_instructions(code):
        if "LOAD_FAST" in instruction.opname:
            # From Python 3.13, one instruction may load two variables.
            loaded = instruction.argval
            names.update(loaded if isinstance(loaded, tuple) else [loaded])
    return names


def combinations(bound: Bound, names: Collection[str]) -> Iterator[dict[str, Any]]:
    """Yields each combination of static values for `names`. A tensor's value is True or None."""
    ignored = _ignored(bound)
    options = {
        arg.name: values[:1] if arg.name in ignored else values
        for arg in bound.entry.signature.args
        if arg.name in names and (values := static_values(bound, arg))
    }
    # The dtypes outside ALL are not counted, so a new dtype never puts a project over the limit.
    beyond = dtypes.EVERY - dtypes.ALL
    sizes = (sum(type(v) is not str or v not in beyond for v in each) for each in options.values())
    if (count := math.prod(sizes)) > _MOST_COMBINATIONS:
        raise Unbound(
            bound.entry.location,
            f"its optional tensors and static attributes combine in {count:,} ways, and the most "
            f"is {_MOST_COMBINATIONS:,}: narrow some with choices=",
        )
    for values in itertools.product(*options.values()):
        yield dict(zip(options, values, strict=True))


def selectors_of(table: list[tuple[dict[str, Any], Any]]) -> list[str]:
    """Returns the static arguments that decide the outcome, given each combination's outcome."""
    names = [name for name, value in table[0][0].items() if not isinstance(value, Unlisted)]
    for name in list(names):
        rest = [other for other in names if other != name]
        outcomes: dict[tuple[Any, ...], Any] = {}
        keyed = ((tuple(statics[other] for other in rest), outcome) for statics, outcome in table)
        if all(outcomes.setdefault(key, outcome) == outcome for key, outcome in keyed):
            names = rest
    return names

"""What a formula knows as Python values: absent tensors, and attributes with few values."""

import itertools
import math
from collections.abc import Collection, Iterator
from typing import Any, NoReturn

from opgen.codegen.bound import Bound, Unbound
from opgen.runtime import dtypes
from opgen.runtime.symbols import FormulaError
from opgen.schema import Arg, Kind

_MOST_COMBINATIONS = 4096


class Unlisted:
    """A string or a list whose values nobody has listed. A formula may take it, but not look."""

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
    """The values that each get their own trace, or None for an argument that is always a node."""
    if arg.is_tensor:
        return (True, None) if arg.name in bound.optional else None
    if arg.name in bound.choices:
        return bound.choices[arg.name]
    if arg.type.is_list or arg.type.kind is Kind.STR:
        return (Unlisted(arg.name),)
    return {Kind.BOOL: (False, True), Kind.DATA_TYPE: (None, *dtypes.NAMES)}.get(arg.type.kind)


def combinations(bound: Bound, names: Collection[str]) -> Iterator[dict[str, Any]]:
    """Every choice of the static values among `names`. A tensor's is True or None."""
    options = {
        arg.name: values
        for arg in bound.entry.signature.args
        if arg.name in names and (values := static_values(bound, arg))
    }
    if (count := math.prod(map(len, options.values()))) > _MOST_COMBINATIONS:
        raise Unbound(
            bound.entry.location,
            f"its optional tensors and static attributes combine in {count:,} ways, and the most "
            f"is {_MOST_COMBINATIONS:,}: narrow some with choices=",
        )
    for values in itertools.product(*options.values()):
        yield dict(zip(options, values, strict=True))


def selectors_of(table: list[tuple[dict[str, Any], Any]]) -> list[str]:
    """The statics that the outcome depends on, in a table of each combination's outcome."""
    names = [name for name, value in table[0][0].items() if not isinstance(value, Unlisted)]
    for name in list(names):
        rest = [other for other in names if other != name]
        outcomes: dict[tuple[Any, ...], Any] = {}
        keyed = ((tuple(statics[other] for other in rest), outcome) for statics, outcome in table)
        if all(outcomes.setdefault(key, outcome) == outcome for key, outcome in keyed):
            names = rest
    return names

"""A pass as the body of a Python function, the way that a person would have written it."""

import keyword
import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from opgen import math as m
from opgen.formula.graph import DTypeOf, Node
from opgen.formula.passes import Pass, body
from opgen.runtime import spec

# The longest expression that stays on one line. A longer one has its parts named.
_WIDTH = 72
_COMPARISON, _UNARY, _POWER, _ATOM = 0, 7, 8, 9
_BINARY = {
    **dict.fromkeys(
        (m.equal, m.not_equal, m.less, m.less_equal, m.greater, m.greater_equal), _COMPARISON
    ),
    m.bitwise_or: 1,
    m.bitwise_xor: 2,
    m.bitwise_and: 3,
    **dict.fromkeys((m.left_shift, m.right_shift), 4),
    **dict.fromkeys((m.add, m.subtract), 5),
    **dict.fromkeys((m.multiply, m.divide, m.floor_divide, m.remainder), 6),
    m.power: _POWER,
}
_SIGNS = dict(zip(_BINARY, "== != < <= > >= | ^ & << >> + - * / // % **".split(), strict=True))  # noqa: SIM905
_PREFIXES = {m.negative: "-", m.invert: "~"}


class _Text(NamedTuple):
    text: str
    binds: int = _ATOM

    def within(self, binds: int) -> str:
        return self.text if self.binds >= binds else f"({self.text})"

    @property
    def is_simple(self) -> bool:
        """Whether formatters write `**` without spaces beside it."""
        return all(char.isalnum() or char in "._" for char in self.text.lstrip("-~"))


class Names:
    """Hands out identifiers that are as close to the wanted ones as the taken ones allow."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        # Linters take the last three for digits.
        self.taken = {*taken, *keyword.kwlist, "__debug__", "_", "l", "I", "O"}

    def claim(self, wanted: str) -> str:
        candidates = (f"{wanted}_{number}" for number in range(2, len(self.taken) + 3))
        first = wanted if wanted not in self.taken else f"{wanted}_"
        name = (
            first if first not in self.taken else next(c for c in candidates if c not in self.taken)
        )
        self.taken.add(name)
        return name


def constant(number: Any) -> _Text:
    if isinstance(number, complex):
        real, imag = constant(number.real), constant(number.imag)
        if real.text == "0.0" and 0 < number.imag < math.inf:
            return _Text(f"{imag.text}j")
        return _Text(f"m.complex({real.text}, {imag.text})")
    text = repr(number).replace("e+", "e").replace("inf", "m.inf").replace("nan", "m.nan")
    return _Text(text, _UNARY if text.startswith("-") else _ATOM)


class Printer:
    """`names` has the identifier of every operand that the pass reads or writes, by key."""

    def __init__(self, step: Pass, names: Mapping[str, str]) -> None:
        self.lines: list[str] = []
        self._operands = names
        self._names = Names({"m", *(names[key] for key in step.reads)})
        self._texts = {
            node: _Text(names[key]) for key, node in step.reads.items() if "[" not in key
        }
        nodes = [node for node in body(step.writes) if node.op and not node.is_total]
        uses = Counter(source for node in nodes for source in node.inputs)
        uses.update(value for value in step.writes.values() if isinstance(value, Node))
        outputs = {}
        if len(step.writes) > 1:
            outputs = {
                v: names[key]
                for key, v in step.writes.items()
                if isinstance(v, Node) and "(" not in key
            }
        for node in nodes:
            self._texts[node] = self._fit(node)
            is_result = uses[node] == 1 and any(node is value for value in step.writes.values())
            if node in outputs or uses[node] > 1 or (node.name and not is_result):
                self._assign(node, outputs.get(node) or node.name)
        results = list(step.writes.values())
        for value in (
            results if len(", ".join(self._text(v).text for v in results)) > _WIDTH else ()
        ):
            if (
                len(results) > 1
                and isinstance(value, Node)
                and not self._texts[value].text.isidentifier()
            ):
                self._assign(value, None)
        self.results = [self._text(value).text for value in results]

    def _assign(self, node: Node, wanted: str | None) -> None:
        if wanted is None or not wanted.isascii():
            wanted = next(
                n
                for k in range(1, len(self._names.taken) + 2)
                if (n := f"t{k}") not in self._names.taken
            )
        name = self._names.claim(wanted)
        self.lines.append(f"{name} = {self._texts[node].text}")
        self._texts[node] = _Text(name)

    def _fit(self, node: Node) -> _Text:
        while len((text := self._expression(node)).text) > _WIDTH:
            parts = [
                s
                for s in node.inputs
                if s in self._texts and not self._texts[s].text.isidentifier()
            ]
            if not parts:
                break
            self._assign(max(parts, key=lambda part: len(self._texts[part].text)), None)
        return text

    def _text(self, arg: Any) -> _Text:
        if isinstance(arg, DTypeOf):
            return _Text(f"{self._texts[arg.node].within(_ATOM)}.dtype")
        if isinstance(arg, str):
            return _Text(f'"{arg}"')
        return self._texts[arg] if isinstance(arg, Node) else constant(arg)

    def _expression(self, node: Node) -> _Text:
        assert node.op is not None
        if node.op is m.take:
            row = self._operands[spec.row_key(node.args[0].key)]
            return _Text(f"m.take({row}, {self._text(node.args[1]).text})")
        args = [self._text(arg) for arg in node.args]
        binds = _BINARY.get(node.op)
        if node.op in _PREFIXES:
            return _Text(_PREFIXES[node.op] + args[0].within(_ATOM), _UNARY)
        if binds == _POWER:
            space = "" if args[0].is_simple and args[1].is_simple else " "
            return _Text(f"{args[0].within(_ATOM)}{space}**{space}{args[1].within(_UNARY)}", binds)
        if binds == _COMPARISON and (
            not isinstance(node.args[0], Node) or isinstance(node.args[1], bool)
        ):
            binds = None
        if binds is None:
            return _Text(f"m.{node.op.name}({', '.join(arg.text for arg in args)})")
        left = args[0].within(binds + (binds == _COMPARISON))
        return _Text(f"{left} {_SIGNS[node.op]} {args[1].within(binds + 1)}", binds)

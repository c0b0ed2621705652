"""Prints a pass as the body of a Python function, the way that a person would have written it."""

import itertools
import keyword
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from opgen import math as m
from opgen.formula.graph import DTypeSymbol, Node
from opgen.formula.passes import GraphPass, body
from opgen.language.operands import Operand

# An expression has at most this many characters. Parts of a longer one are assigned to variables.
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
        """Whether formatters write `**` with no spaces beside this expression, as in `x**2`."""
        return all(char.isalnum() or char in "._" for char in self.text.lstrip("-~"))


class Names:
    """Hands out unique identifiers. If `x` is taken, it tries `x_`, and then `x_2` and so on."""

    def __init__(self, taken: Collection[str] = ()) -> None:
        # Linters reject `l`, `I` and `O`, which look like digits.
        self.taken = {*taken, *keyword.kwlist, "__debug__", "_", "l", "I", "O"}
        self._counters: dict[str, Iterator[int]] = {}

    def claim(self, wanted: str) -> str:
        candidates = itertools.chain((wanted, f"{wanted}_"), self._numbered(f"{wanted}_", 2))
        name = next(name for name in candidates if name not in self.taken)
        self.taken.add(name)
        return name

    def temporary(self) -> str:
        return self.claim(next(name for name in self._numbered("t", 1) if name not in self.taken))

    def _numbered(self, stem: str, start: int) -> Iterator[str]:
        """Yields numbered names. It resumes at the last number, so many names take linear time."""
        return (f"{stem}{n}" for n in self._counters.setdefault(stem, itertools.count(start)))


def constant(number: Any) -> _Text:
    if isinstance(number, complex):
        real, imag = constant(number.real), constant(number.imag)
        if real.text == "0.0" and 0 < number.imag < math.inf:
            return _Text(f"{imag.text}j")
        return _Text(f"m.complex({real.text}, {imag.text})")
    text = repr(number).replace("e+", "e").replace("inf", "m.inf").replace("nan", "m.nan")
    return _Text(text, _UNARY if text.startswith("-") else _ATOM)


class Printer:
    """Prints one pass as assignments, in `lines`, and the expressions to return, in `results`.

    `names` has the identifier of every operand that the pass reads or writes. Variables avoid the
    names in `reserved`, which the function's module imports.
    """

    def __init__(
        self, step: GraphPass, names: Mapping[Operand, str], reserved: Collection[str]
    ) -> None:
        self.lines: list[str] = []
        self._names = Names({*reserved, *(names[operand] for operand in step.reads)})
        self._texts = {node: _Text(names[operand]) for operand, node in step.reads.items()}
        nodes = [node for node in body(step.writes) if node.op and not node.is_total]
        uses = Counter(source for node in nodes for source in node.inputs)
        uses.update(value for value in step.writes.values() if isinstance(value, Node))
        values = list(step.writes.values())
        results = [value for value in values if isinstance(value, Node)]
        # If there are several outputs, each is assigned to a variable that has the output's name.
        outputs = {
            value: names[operand]
            for operand, value in step.writes.items()
            if len(values) > 1 and isinstance(value, Node) and operand.role == "output"
        }
        for node in nodes:
            self._texts[node] = self._fit(node)
            if node in outputs or uses[node] > 1 or (node.name and node not in {*results}):
                self._assign(node, outputs.get(node) or node.name)
        if len(values) > 1 and len(", ".join(self._text(v).text for v in values)) > _WIDTH:
            for node in filter(self._is_inline, results):
                self._assign(node)
        self.results = [self._text(value).text for value in values]

    def _is_inline(self, node: Node) -> bool:
        return node in self._texts and not self._texts[node].text.isidentifier()

    def _assign(self, node: Node, wanted: str | None = None) -> None:
        name = self._names.claim(wanted) if wanted and wanted.isascii() else self._names.temporary()
        self.lines.append(f"{name} = {self._texts[node].text}")
        self._texts[node] = _Text(name)

    def _fit(self, node: Node) -> _Text:
        """Returns the node's expression, moving its longest parts to variables until it fits."""
        while len((text := self._expression(node)).text) > _WIDTH:
            if not (parts := list(filter(self._is_inline, node.inputs))):
                break
            self._assign(max(parts, key=lambda part: len(self._texts[part].text)))
        return text

    def _text(self, arg: Any) -> _Text:
        if isinstance(arg, DTypeSymbol):
            return _Text(f"{self._texts[arg.node].within(_ATOM)}.dtype")
        if isinstance(arg, str):
            return _Text(f'"{arg}"')
        return self._texts[arg] if isinstance(arg, Node) else constant(arg)

    def _expression(self, node: Node) -> _Text:
        assert node.op is not None
        args = [self._text(arg) for arg in node.args]
        binds = _BINARY.get(node.op)
        if node.op in _PREFIXES:
            return _Text(_PREFIXES[node.op] + args[0].within(_ATOM), _UNARY)
        if binds == _POWER:
            space = "" if args[0].is_simple and args[1].is_simple else " "
            return _Text(f"{args[0].within(_ATOM)}{space}**{space}{args[1].within(_UNARY)}", binds)
        is_comparison = binds == _COMPARISON
        if is_comparison and (not isinstance(node.args[0], Node) or isinstance(node.args[1], bool)):
            binds = None
        if binds is None:
            return _Text(f"m.{node.op.name}({', '.join(arg.text for arg in args)})")
        left = args[0].within(binds + is_comparison)
        return _Text(f"{left} {_SIGNS[node.op]} {args[1].within(binds + 1)}", binds)

"""Reads the keys of one YAML mapping, reporting those that are unknown, repeated or malformed."""

from collections.abc import Callable, Collection
from typing import TypeVar

from opgen.schema.nodes import List, Map, Node, Text, describe
from opgen.schema.report import Findings, Mistake, quote, suggest
from opgen.schema.tokens import Cursor

T = TypeVar("T")


def parse_node(node: Node, key: str, grammar: Callable[[Cursor], T], report: Findings) -> T | None:
    """Parses a whole text node with `grammar`. Reports any mistake, and then returns None."""
    if isinstance(node, Text) and node.is_null:
        report.error(node.location, f"{key!r} has no value")
        return None
    if not isinstance(node, Text):
        hint = " (write the items with commas and no brackets)" if isinstance(node, List) else ""
        report.error(node.location, f"{key!r} takes text, found {describe(node)}{hint}")
        return None
    cursor = Cursor(node, report)
    try:
        value = grammar(cursor)
        if cursor.token:
            raise cursor.unexpected(f"the end of {key!r}")
    except Mistake as mistake:
        report.error(mistake.location, mistake.message)
        return None
    return value


class Fields:
    """The keys of a mapping. Reading one gives None if it is absent or was reported as wrong."""

    def __init__(
        self, node: Map, known: Collection[str], report: Findings, parent: str = ""
    ) -> None:
        self.report = report
        self._location = node.location
        self._where = f" in {parent!r}" if parent else ""
        self._pairs: dict[str, tuple[Text, Node]] = {}
        self._misspelled: set[str] = set()
        for key, value in node.pairs:
            if key.value in self._pairs:
                line = self._pairs[key.value][0].location.line
                report.error(key.location, f"duplicate key {key.value!r} (first on line {line})")
            elif key.value in known:
                self._pairs[key.value] = key, value
            else:
                self._reject(key, known)

    def _reject(self, key: Text, known: Collection[str]) -> None:
        hint = suggest(key.value, known)
        self._misspelled.update(name for name in known if repr(name) in hint)
        self.report.error(key.location, f"unknown key {quote(key.value)}{self._where}{hint}")

    def __contains__(self, key: str) -> bool:
        """Returns whether the author wrote the key, even if it is misspelled."""
        return key in self._pairs or key in self._misspelled

    def require(self, *keys: str) -> None:
        for key in keys:
            if key not in self:
                self.report.error(self._location, f"missing key {key!r}{self._where}")

    def forbid(self, key: str, reason: str) -> None:
        if key in self._pairs:
            self.report.error(self._pairs.pop(key)[0].location, reason)

    def is_null(self, key: str) -> bool:
        node = self._node(key)
        return isinstance(node, Text) and node.is_null

    def text(self, key: str, grammar: Callable[[Cursor], T]) -> T | None:
        pair = self._pairs.get(key)
        return parse_node(pair[1], key, grammar, self.report) if pair else None

    def unused(self, key: str, grammar: Callable[[Cursor], T]) -> T | None:
        """Reads a key that opgen ignores. Unlike `text`, this reports a mistake as a warning."""
        node, findings = self._node(key), Findings()
        value = parse_node(node, key, grammar, findings) if node else None
        for found in findings.diagnostics:
            self.report.warning(found.location, f"{found.message}; opgen ignores {key!r}")
        return value

    def items(self, key: str, grammar: Callable[[Cursor], T]) -> tuple[T, ...] | None:
        node = self._node(key)
        if isinstance(node, List):
            items = (parse_node(item, key, grammar, self.report) for item in node.items)
            return tuple(item for item in items if item is not None)
        if node:
            message = f"{key!r} takes a list such as [x, y], found {describe(node)}"
            self.report.error(node.location, message)
        return None

    def section(self, key: str, known: Collection[str]) -> "Fields | None":
        node = self._node(key)
        if isinstance(node, Map):
            return Fields(node, known, self.report, key)
        if node:
            message = f"{key!r} takes a mapping with keys such as {next(iter(known))!r}"
            self.report.error(node.location, f"{message}, found {describe(node)}")
        return None

    def _node(self, key: str) -> Node | None:
        return self._pairs[key][1] if key in self._pairs else None

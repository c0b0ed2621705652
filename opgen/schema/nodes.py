"""YAML values as text, lists and mappings, with the position of every character of the text."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opgen.diagnostics import Location

_VISIBLE = re.compile(r"\S")
# For each kind of quote, this matches the way that one character of a value is written in the file.
_VISIBLE_IN_QUOTES = {
    "'": re.compile(r"''|\S"),
    '"': re.compile(r"\\(?:x\w{2}|u\w{4}|U\w{8}|.|$)|\S"),
}
_BLANK_ESCAPES = {"", " ", "\t", "t", "n", "r", "v", "f", "N", "L", "P", "_"}


@dataclass(frozen=True)
class YamlFile:
    path: str
    lines: list[str]

    def at(self, mark: Any) -> Location:
        """Returns the location of a PyYAML mark, whose line and column count from 0."""
        return Location(self.path, mark.line + 1, mark.column + 1)


class Text:
    """A scalar. It stays text, so that an argument named `on` or `no` is not a boolean."""

    def __init__(self, event: Any, source: YamlFile) -> None:
        self.value: str = event.value
        # The style is a quote, `|` or `>`. It is "" for a plain scalar.
        self._style: str = event.style
        self._start = event.start_mark
        self._end = event.end_mark
        self._source = source

    @property
    def location(self) -> Location:
        return self._source.at(self._start)

    @property
    def is_null(self) -> bool:
        return not self._style and self.value in ("", "~", "null", "Null", "NULL")

    def locate(self, offset: int) -> Location:
        """Returns where `value[offset]` was written. An offset past the end gives the end."""
        path, end = self._source.path, self._end
        if not self._style and end.line == self._start.line:
            return Location(path, end.line + 1, end.column + 1 - len(self.value) + offset)
        # Folding changes only white space, so the visible characters of the value and of the file
        # pair up. They are counted from the end, since an anchor or a block header may come first.
        from_end = len(self._offsets) - bisect_left(self._offsets, offset)
        if not self._offsets or from_end > len(self._positions):
            return self.location
        line, column = self._positions[-max(from_end, 1)]
        return Location(path, line, column + (from_end == 0))

    @cached_property
    def _offsets(self) -> list[int]:
        return [match.start() for match in _VISIBLE.finditer(self.value)]

    @cached_property
    def _positions(self) -> list[tuple[int, int]]:
        visible = _VISIBLE_IN_QUOTES.get(self._style, _VISIBLE)
        closing_quote = self._style in _VISIBLE_IN_QUOTES
        lines = self._source.lines[self._start.line : self._end.line + 1]
        positions = []
        for index, line in enumerate(lines, self._start.line):
            start = self._start.column if index == self._start.line else 0
            end = self._end.column - closing_quote if index == self._end.line else len(line)
            for match in visible.finditer(line, start, end):
                if self._style != '"' or not _is_blank_escape(match[0]):
                    positions.append((index + 1, match.start() + 1))
        return positions


def _is_blank_escape(written: str) -> bool:
    if not written.startswith("\\"):
        return False
    if len(written) > 2:
        return chr(int(written[2:], 16)).isspace()
    return written[1:] in _BLANK_ESCAPES


@dataclass(frozen=True)
class List:
    items: tuple["Node", ...]
    location: Location


@dataclass(frozen=True)
class Map:
    """A mapping as written, repeated keys included."""

    pairs: tuple[tuple[Text, "Node"], ...]
    location: Location


Node = Text | List | Map


def describe(node: Node) -> str:
    if isinstance(node, Text):
        return "nothing" if node.is_null else "text"
    return "a list" if isinstance(node, List) else "a mapping"

"""A cursor over the tokens of one YAML string, shared by the grammars of all keys."""

import re
from collections.abc import Callable
from typing import TypeVar

from opgen.diagnostics import Location
from opgen.schema.limits import MAX_ITEMS, MAX_NAME_CHARS
from opgen.schema.model import Name
from opgen.schema.nodes import Text
from opgen.schema.report import Findings, Mistake, quote

T = TypeVar("T")

_TOKEN = re.compile(
    r"""
      \.?[0-9](?:[eE][+-]|[\w.])*    # a number, well formed or not
    | \w+
    | "(?:[^"\\\n]|\\.)*"?           # a string, closed or not
    | -> | :: | << | >> | \S
    """,
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def is_name(token: str) -> bool:
    return token.isascii() and token.isidentifier()


class Cursor:
    """A position in a string's tokens. `token` is the next token to read, or "" at the end."""

    def __init__(self, text: Text, report: Findings) -> None:
        self.report = report
        self._text = text
        self._matches = list(_TOKEN.finditer(text.value))
        self._tokens = [match[0] for match in self._matches] + [""]
        self.index = 0
        self.token: str = self._tokens[0]

    @property
    def location(self) -> Location:
        return self.locate(self.index)

    def locate(self, index: int) -> Location:
        if self._tokens[index]:
            return self._text.locate(self._matches[index].start())
        return self._text.locate(len(self._text.value))

    def seek(self, index: int) -> None:
        self.index = index
        self.token = self._tokens[self.index]

    def peek(self) -> str:
        """Returns the token that follows `token`."""
        return self._tokens[self.index + 1] if self.token else ""

    def take(self) -> str:
        if token := self.token:
            self.seek(self.index + 1)
        return token

    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.take()
        return True

    def expect(self, token: str, wanted: str = "") -> None:
        if not self.accept(token):
            raise self.unexpected(wanted or repr(token))

    def unexpected(self, wanted: str) -> Mistake:
        found = quote(self.token) if self.token else "the end of the value"
        return Mistake(self.location, f"expected {wanted}, found {found}")

    def word(self, wanted: str = "a name") -> str:
        """Reads an ASCII identifier, which is safe to use in a path and in generated code."""
        if len(self.token) > MAX_NAME_CHARS:
            raise Mistake(self.location, f"the name is over {MAX_NAME_CHARS} characters long")
        if not is_name(self.token):
            is_word = self.token[:1].isalnum() or self.token.startswith("_")
            raise self.unexpected(f"{wanted} (an ASCII identifier)" if is_word else wanted)
        return self.take()

    def qualified_word(self, wanted: str = "a name") -> str:
        """Reads an identifier with any C++ namespaces before it, such as `phi::DataType`."""
        text = self.word(wanted)
        while self.accept("::"):
            text += f"::{self.word(wanted)}"
        return text

    def name(self, wanted: str = "a name") -> Name:
        return Name(self.word(wanted), self.locate(self.index - 1))

    def qualified_name(self) -> Name:
        start = self.index
        return Name(self.qualified_word(), self.locate(start))

    def separated(self, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """Reads one or more items with commas between them."""
        items = [item(self)]
        while self.accept(","):
            if len(items) == MAX_ITEMS:
                raise Mistake(self.location, f"the list has over {MAX_ITEMS} items")
            items.append(item(self))
        return tuple(items)

    def enclosed(self, opener: str, item: Callable[["Cursor"], T]) -> tuple[T, ...]:
        """Reads a pair of brackets that holds zero or more items with commas between them."""
        closer = _CLOSERS[opener]
        self.expect(opener)
        items = () if self.token == closer else self.separated(item)
        self.expect(closer, f"',' or {closer!r}")
        return items

    def cpp_expression(self) -> Name:
        """Reads a C++ expression as plain text, up to the comma or the bracket that ends it."""
        start, location = self.index, self.location
        pending: list[str] = []
        while pending or self.token not in (",", "", *_CLOSERS.values()):
            if self.token in _CLOSERS:
                pending.append(_CLOSERS[self.token])
            elif self.token in ("", *_CLOSERS.values()) and self.token != pending[-1]:
                raise self.unexpected(repr(pending[-1]))
            elif self.token in _CLOSERS.values():
                pending.pop()
            elif not self.token.isprintable():
                raise self.unexpected("an expression")
            self.take()
        if self.index == start:
            raise self.unexpected("an expression")
        return Name(self.text_since(start), location)

    def text_since(self, start: int) -> str:
        """Returns the text read since token `start`, with each run of white space as one space."""
        parts = []
        for index in range(start, self.index):
            if index > start and self._matches[index].start() > self._matches[index - 1].end():
                parts.append(" ")
            parts.append(self._tokens[index])
        return "".join(parts)

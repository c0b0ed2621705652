"""Writes values as Python source, laid out as `ruff format` would leave it."""

import dataclasses
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from opgen.language.operands import ELEMENT, PER_COLUMN, PER_ROW, SCALAR, Operand

WIDTH = 100
_INDENT = "    "


class Code(str):
    """Source text that is written unquoted. Text from a project's files must never become Code."""


@dataclasses.dataclass(frozen=True)
class Applied:
    """The expression `head(*args)`, where `head` is the source text of a function."""

    head: str
    args: tuple[Any, ...]


@dataclasses.dataclass(frozen=True)
class Lookup:
    """The expression `table.get(key)`, with the table written as a dict literal."""

    table: Mapping[Any, Any]
    key: Any


def string(text: str) -> str:
    """Returns an ASCII literal, escaping whatever could end it or be changed by an editor."""
    escaped = text.encode("unicode_escape").decode("ascii")
    if text.count('"') > text.count("'"):
        return "'" + escaped.replace("'", "\\'") + "'"
    return '"' + escaped.replace('"', '\\"') + '"'


def prose(text: str) -> str:
    """Replaces unprintable characters with spaces, so that the text is safe in a comment line."""
    return "".join(char if char.isprintable() else " " for char in text)


def docstring(line: str) -> str:
    """Escapes a line of prose for use between triple quotes."""
    return line.replace("\\", "\\\\").replace('""', '"\\"').replace('""', '"\\"')


def _long_string(text: str, indent: int, beside: int) -> str:
    """Returns a string literal, split into several pieces if it does not fit on its line."""
    margin = _INDENT * indent
    if len(margin) + beside + len(string(text)) <= WIDTH:
        return string(text)
    pieces = [""]
    for word in re.findall(r"[^ ]{1,64} ?| ", text):
        if pieces[-1] and len(margin + _INDENT + string(pieces[-1] + word)) > WIDTH:
            pieces.append("")
        pieces[-1] += word
    return "(\n" + "".join(f"{margin}{_INDENT}{string(piece)}\n" for piece in pieces) + f"{margin})"


def literal(value: Any, indent: int = 0, before: int = 0, after: int = 0) -> str:
    """Returns the source of `value`, wrapped for `indent` levels of indentation.

    `before` and `after` count the columns that other text takes on the same line.
    """
    if isinstance(value, Code):
        return value
    if isinstance(value, Operand):
        return _operand(value)
    if isinstance(value, str):
        return _long_string(value, indent, before + after)
    if isinstance(value, float):
        return repr(value).replace("e+", "e") if math.isfinite(value) else f'float("{value}")'
    if isinstance(value, tuple):
        items = [("", item) for item in value]
        return enclose("(", items, ")", indent, before + after, is_tuple=True)
    if isinstance(value, Mapping):
        items = [(f"{literal(key)}: ", item) for key, item in value.items()]
        return enclose("{", items, "}", indent, before + after)
    if isinstance(value, Applied):
        items = [("", arg) for arg in value.args]
        return enclose(f"{value.head}(", items, ")", indent, before + after)
    if isinstance(value, Lookup):
        table = literal(value.table, indent, before=WIDTH)
        return table + enclose(".get(", [("", value.key)], ")", indent, len("}") + after)
    if dataclasses.is_dataclass(value):
        return enclose(f"{type(value).__name__}(", _fields(value), ")", indent, before + after)
    return repr(value)


def _operand(operand: Operand) -> str:
    if operand.is_gathered:
        whole = operand._replace(map=operand.map._replace(column="follows"))
        return f"{_operand(whole)}.gathered()"
    if operand.combine:
        return f'Operand.total("{operand.combine}", {operand.name.rpartition("_")[2]})'
    if operand.role in ("index", "size", "position"):
        return operand.role.upper()
    if operand.role == "precision":
        output = operand.name.rpartition("_")[0]
        return f"Operand.precision({string(output) if output else ''})"
    maps = {ELEMENT: "", PER_ROW: ", PER_ROW", PER_COLUMN: ", PER_COLUMN", SCALAR: ", SCALAR"}
    return f"Operand.{operand.role}({string(operand.name)}{maps[operand.map]})"


def _fields(value: Any) -> list[tuple[str, Any]]:
    """Returns labelled fields, omitting defaults. The first has no label unless keyword-only."""
    items = []
    for position, field in enumerate(dataclasses.fields(value)):
        default = {} if callable(field.default_factory) else field.default
        if default is dataclasses.MISSING or getattr(value, field.name) != default:
            is_bare = position == 0 and not field.kw_only
            items.append(("" if is_bare else f"{field.name}=", getattr(value, field.name)))
    return items


def enclose(
    opening: str,
    items: Sequence[tuple[str, Any]],
    closing: str,
    indent: int = 0,
    beside: int = 0,
    is_tuple: bool = False,
) -> str:
    """Returns labelled items in brackets, on one line if they fit and otherwise one per line."""
    lines = [label + literal(item, indent + 1, len(label), after=1) for label, item in items]
    flat = opening + ", ".join(lines) + "," * (is_tuple and len(items) == 1) + closing
    if not items or ("\n" not in flat and len(_INDENT) * indent + beside + len(flat) <= WIDTH):
        return flat
    inside = "".join(f"{_INDENT * (indent + 1)}{line},\n" for line in lines)
    return f"{opening}\n{inside}{_INDENT * indent}{closing}"


def call(
    function: str, args: Sequence[Any], indent: int = 0, beside: int = 0, closing: str = ")"
) -> str:
    """Returns a call or the head of a `def`. A string in `args` is written unquoted, as source."""
    items = [("", Code(arg) if type(arg) is str else arg) for arg in args]
    return enclose(f"{function}(", items, closing, indent, beside)

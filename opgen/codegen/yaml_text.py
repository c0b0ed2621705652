"""Writes entries as YAML text, and adds them to a file without changing the rest of it."""

import json
import math
import re
import textwrap
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from opgen.diagnostics import InputError
from opgen.language import dtypes
from opgen.schema import Arg, Default, Kind
from opgen.schema.types import ENUMERATIONS

# This matches one line with its ending, for each ending that YAML knows.
_LINE = re.compile("[^\n\r\x85\u2028\u2029]*(?:\r\n|[\n\r\x85\u2028\u2029]|\\Z)")


def in_cpp(arg: Arg) -> Arg:
    """Returns `arg` with its default spelt in C++, or removed if the schema cannot spell it."""
    value = arg.default.value if arg.default else None
    if arg.default and arg.type.kind in ENUMERATIONS:
        name = (
            dtypes.name_of(value)
            if value is not None and arg.type.kind is Kind.DATA_TYPE
            else value
        )
        texts = (text for text, own in ENUMERATIONS[arg.type.kind].items() if own == name)
        return replace(arg, default=next((Default(text, name) for text in texts), None))
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return replace(arg, default=None)
    if arg.type.kind is Kind.INT and isinstance(value, int) and abs(value) >= 2**31:
        arg = replace(arg, type=replace(arg.type, spelling="int64_t"))
    if arg.type.is_list:
        text = f"{{{joined(map(_literal, value if isinstance(value, tuple) else [value]))}}}"
    else:
        text = _literal(value)
    return replace(arg, default=Default(text, value))


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def joined(items: Iterable[Any]) -> str:
    return ", ".join(map(str, items))


def entry(**keys: Any) -> str:
    """Returns an entry's YAML in Paddle's layout, leaving out the keys whose values are empty."""
    return "- " + "\n  ".join(_lines(keys)) + "\n"


def _lines(keys: dict[str, Any]) -> Iterable[str]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield f"{key} :"
            yield from (f"  {line}" for line in _lines(value))
        elif value and isinstance(value, list):
            yield f"{key} : [{joined(value)}]"
        elif value:
            needs_quotes = ": " in value or " #" in value
            yield f"{key} : {json.dumps(value, ensure_ascii=False) if needs_quotes else value}"


def appended(path: Path, data: bytes, entries: str) -> bytes:
    """Returns a valid file of entries with more at the end of its list, in the file's own style.

    Every byte is kept, except for a `[]` or a `null` that stood for an empty list.
    """
    events: list[Any] = list(yaml.parse(data, yaml.CSafeLoader))
    encoding = events[0].encoding
    text = data.decode(encoding)
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = _LINE.findall(text.removeprefix(mark))
    nodes = [k for k, event in enumerate(events) if isinstance(event, yaml.NodeEvent)]
    first = next((k for k in nodes if isinstance(events[k], yaml.SequenceStartEvent)), None)
    first = next(iter(nodes), None) if first is None else first
    indent, end = 0, len(lines)
    if first is not None:
        last = next(
            k for k in range(first, len(events)) if isinstance(events[k], yaml.DocumentEndEvent)
        )
        root, end = events[first], events[last].start_mark.line
        if isinstance(root, yaml.SequenceStartEvent) and not root.flow_style:
            indent = events[first].end_mark.column
        elif last - first > 2:
            raise InputError(
                f"{path}:{root.start_mark.line + 1}: cannot add to a list that is written in "
                "brackets: start each entry with '- ', or paste what `opgen new` prints"
            )
        else:
            for event in reversed(events[first:last]):
                _remove(lines, event.start_mark, event.end_mark)
    before, after = "".join(lines[:end]), "".join(lines[end:])
    newline = (*re.findall("\r\n|\n|\r", text), "\n")[0]
    if before and not before.endswith(("\n", "\r")):
        before += newline
    gap = newline if before and before.splitlines()[-1].strip() not in ("", "---") else ""
    added = textwrap.indent(entries, " " * indent).replace("\n", newline)
    return f"{mark}{before}{gap}{added}{after}".encode(encoding)


def _remove(lines: list[str], start: Any, end: Any) -> None:
    """Removes the text between two marks, if it lies on one line."""
    if start.line == end.line < len(lines):
        line = lines[start.line]
        lines[start.line] = line[: start.column] + line[end.column :]

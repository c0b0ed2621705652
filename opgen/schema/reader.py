"""Turns a YAML file into one node per entry, from the events of PyYAML's C parser."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.reader import ReaderError

from opgen.diagnostics import InputError, Location
from opgen.schema import limits
from opgen.schema.nodes import List, Map, Node, Text, YamlFile, describe
from opgen.schema.report import Mistake, quote

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")


def read_bytes(path: Path) -> bytes:
    """Returns the file's contents, or just enough of them to show that the file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror}") from error


def read_entries(path: str, data: bytes) -> Iterator[Node]:
    """Yields the items of the file's list, and raises `Mistake` where the YAML itself is broken."""
    if len(data) > limits.MAX_FILE_BYTES:
        raise Mistake(Location(path), f"the file is over {limits.MAX_FILE_BYTES >> 20} MiB")
    composer = _Composer(path, data)
    try:
        yield from composer.entries()
    except ReaderError as error:
        raise _not_text(path, data, error) from error
    except yaml.MarkedYAMLError as error:
        raise composer.explain(error) from error
    except UnicodeDecodeError as error:
        # PyYAML gives no position for a tag whose %-escapes are not UTF-8.
        raise Mistake(Location(path), "invalid YAML: a tag has a bad %-escape") from error


def _not_text(path: str, data: bytes, error: ReaderError) -> Mistake:
    lines = data[: error.position].decode("utf-8-sig", "replace").split("\n")
    location = Location(path, len(lines), len(lines[-1]) + 1)
    return Mistake(location, f"invalid text: {error.reason} (save the file as UTF-8)")


class _Composer:
    """Builds nodes from events, since PyYAML's own composer limits neither depth nor aliases."""

    def __init__(self, path: str, data: bytes) -> None:
        self._data = data
        self._events: Iterator[Any] = yaml.parse(data, yaml.CSafeLoader)
        self._source = YamlFile(path, [])
        # This maps each anchor to its node, and to its size with the aliases inside it expanded.
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._size = 0
        self._alias_size = 0

    def entries(self) -> Iterator[Node]:
        text = self._data.decode(next(self._events).encoding, "replace")
        self._source = YamlFile(self._source.path, _LINE_BREAK.split(text.removeprefix("\ufeff")))
        seen_list = False
        for event in self._events:
            if isinstance(event, yaml.SequenceStartEvent):
                if seen_list:
                    message = "a second YAML document starts here (remove the '---' above)"
                    raise Mistake(self._at(event), message)
                seen_list = True
                yield from self._children(depth=1)
            elif isinstance(event, yaml.NodeEvent):
                self._require_null(event)

    def explain(self, error: yaml.MarkedYAMLError) -> Mistake:
        location = self._source.at(error.problem_mark)
        message = f"invalid YAML: {error.problem}"
        line = "".join(self._source.lines[location.line - 1 : location.line])
        if line[location.column - 1 : location.column] == "\t":
            message += " (indent with spaces, not tabs)"
        elif line.startswith("```"):
            message += " (remove the Markdown fence)"
        elif error.context:
            message += f" ({error.context} from line {self._source.at(error.context_mark).line})"
        return Mistake(location, message)

    def _require_null(self, event: Any) -> None:
        found = "a mapping"
        if not isinstance(event, yaml.MappingStartEvent):
            node = self._node(event, depth=0)
            if isinstance(node, Text) and node.is_null:
                return
            found = describe(node)
        message = f"expected a list of entries, each starting with '- op :', found {found}"
        raise Mistake(self._at(event), message)

    def _children(self, depth: int) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield self._node(event, depth)

    def _node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), self._at(event))
        if event.tag:
            raise Mistake(self._at(event), f"the schema has no YAML tags, found {quote(event.tag)}")
        size_before = self._size
        is_scalar = isinstance(event, yaml.ScalarEvent)
        node = self._text(event) if is_scalar else self._collection(event, depth)
        self._size += 1
        if event.anchor:
            self._anchors[event.anchor] = node, self._size - size_before
        return node

    def _text(self, event: Any) -> Text:
        if len(event.value) > limits.MAX_VALUE_CHARS:
            message = f"the value is over {limits.MAX_VALUE_CHARS} characters long"
            raise Mistake(self._at(event), message)
        self._size += len(event.value)
        return Text(event, self._source)

    def _collection(self, event: Any, depth: int) -> Node:
        location, is_list = self._at(event), isinstance(event, yaml.SequenceStartEvent)
        if depth >= limits.MAX_DEPTH:
            raise Mistake(location, f"the YAML is nested over {limits.MAX_DEPTH} levels deep")
        most = limits.MAX_ITEMS if is_list else 2 * limits.MAX_ITEMS
        nodes = []
        for node in self._children(depth + 1):
            nodes.append(node)
            if len(nodes) > most:
                raise Mistake(location, f"the collection has over {limits.MAX_ITEMS} items")
        return List(tuple(nodes), location) if is_list else _pair_up(nodes, location)

    def _alias(self, anchor: str, location: Location) -> Node:
        if anchor not in self._anchors:
            raise Mistake(location, f"alias {quote(anchor)} names no value that ends before it")
        node, size = self._anchors[anchor]
        self._size += size
        self._alias_size += size
        if self._alias_size > limits.MAX_ALIAS_CHARS:
            raise Mistake(location, f"aliases expand to over {limits.MAX_ALIAS_CHARS} characters")
        return node

    def _at(self, event: Any) -> Location:
        return self._source.at(event.start_mark)


def _pair_up(nodes: list[Node], location: Location) -> Map:
    """Builds a mapping from alternating keys and values. A `<<` key supplies any missing keys."""
    pairs = []
    bases: list[Node] = []
    for key, value in zip(nodes[::2], nodes[1::2], strict=True):
        if not isinstance(key, Text):
            raise Mistake(key.location, f"expected a key, found {describe(key)}")
        if key.value == "<<":
            bases += value.items if isinstance(value, List) else [value]
        else:
            pairs.append((key, value))
    for base in bases:
        if not isinstance(base, Map):
            raise Mistake(base.location, f"'<<' takes a mapping, found {describe(base)}")
        present = {key.value for key, _ in pairs}
        pairs += [pair for pair in base.pairs if pair[0].value not in present]
    return Map(tuple(pairs), location)

"""Parses a C++ default into a value of its argument's type."""

import math
import re

from opgen.schema.arithmetic import Number, evaluate, parse_number
from opgen.schema.model import Constant, Default, Kind, Type
from opgen.schema.report import Mistake, quote, unknown
from opgen.schema.tokens import Cursor
from opgen.schema.types import ENUMERATIONS, UNKNOWN, integer_range

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\(.)")
_ESCAPES = {"\\": "\\", '"': '"', "'": "'", "n": "\n", "t": "\t"}


def parse_default(cursor: Cursor, type_: Type) -> Default:
    """Parses a default. A wrong one is reported and skipped, so that later arguments are read."""
    start = cursor.index
    value: Constant = None
    if type_ is UNKNOWN:
        cursor.cpp_expression()
    else:
        try:
            value = _value(cursor, type_)
        except Mistake as mistake:
            _skip(cursor, start, mistake)
            cursor.report.error(mistake.location, mistake.message)
    return Default(cursor.text_since(start), value)


def parse_literal(cursor: Cursor) -> Constant:
    """Parses a constant that has no declared type, such as an item of a `param` list."""
    if cursor.token.startswith('"'):
        return _string(cursor)
    if cursor.token in ("DataType", "DataLayout"):
        return parse_enumerator(cursor, Kind(cursor.token))
    return evaluate(cursor)


def parse_enumerator(cursor: Cursor, kind: Kind) -> str | None:
    written = cursor.cpp_expression()
    key = written.text.replace(" ", "").removeprefix("phi::")
    values = ENUMERATIONS[kind]
    if key not in values:
        raise Mistake(written.location, unknown(kind.value, written.text, values))
    return values[key]


def _skip(cursor: Cursor, start: int, mistake: Mistake) -> None:
    """Moves past the default at `start`, or raises `mistake` if its end cannot be found."""
    cursor.seek(start)
    try:
        skipped = cursor.cpp_expression()
    except Mistake:
        raise mistake from None
    if not cursor.token or "=" in skipped.text:
        raise mistake


def _value(cursor: Cursor, type_: Type) -> Constant:
    if type_.kind in ENUMERATIONS:
        return parse_enumerator(cursor, type_.kind)
    if type_.kind is Kind.TENSOR:
        raise Mistake(cursor.location, "a tensor takes no default (list it under 'optional')")
    if not type_.is_list:
        return _element(cursor, type_)
    if cursor.token != "{":
        raise _wrong_type(cursor, type_, " (a list is written in braces)")
    return cursor.enclosed("{", lambda cursor: _element(cursor, type_))


def _element(cursor: Cursor, type_: Type) -> Number | str:
    is_string = cursor.token.startswith('"')
    if type_.kind is Kind.STR:
        if not is_string:
            raise _wrong_type(cursor, type_, " (a string is written in double quotes)")
        return _string(cursor)
    if is_string and type_.kind is Kind.SCALAR:
        return _quoted_number(cursor, type_)
    if is_string or cursor.token == "{" or cursor.peek() == "::":
        raise _wrong_type(cursor, type_)
    start = cursor.index
    value = evaluate(cursor)
    converted = _convert(value, type_)
    if converted is None:
        cursor.seek(start)
        raise _wrong_type(cursor, type_)
    if type(converted) is int and converted not in integer_range(type_):
        message = f"default {converted} is out of range for {type_.spelling!r}"
        raise Mistake(cursor.locate(start), message)
    if isinstance(value, bool) != isinstance(converted, bool):
        message = f"default {quote(cursor.text_since(start))} is converted to {type_.spelling!r}"
        cursor.report.warning(cursor.locate(start), message)
    return converted


def _convert(value: Number, type_: Type) -> Number | None:
    match type_.kind:
        case Kind.BOOL:
            return bool(value) if isinstance(value, int) and value in (0, 1) else None
        case Kind.INT:
            return int(value) if isinstance(value, int) else None
        case Kind.FLOAT:
            return None if isinstance(value, bool) else float(value)
    return value


def _string(cursor: Cursor) -> str:
    match = _STRING.fullmatch(cursor.token)
    if not match:
        raise Mistake(cursor.location, "the string has no closing quote")
    if not match[1].isprintable() or not _ESCAPES.keys() >= set(_ESCAPE.findall(match[1])):
        message = r"""a string holds printable characters and the escapes \\ \" \' \n \t"""
        raise Mistake(cursor.location, message)
    cursor.take()
    return _ESCAPE.sub(lambda escape: _ESCAPES[escape[1]], match[1])


def _quoted_number(cursor: Cursor, type_: Type) -> float:
    start = cursor.index
    text = _string(cursor)
    # Paddle reads a quoted Scalar as a decimal double, whatever it looks like.
    digits = text.removeprefix("-")
    value = parse_number(f"{digits}." if digits.isdigit() else digits)
    if not isinstance(value, float) or not math.isfinite(value):
        cursor.seek(start)
        raise _wrong_type(cursor, type_)
    return -value if text.startswith("-") else value


def _wrong_type(cursor: Cursor, type_: Type, hint: str = "") -> Mistake:
    written = cursor.cpp_expression()
    message = f"default {quote(written.text)} does not fit type {type_.spelling!r}{hint}"
    return Mistake(written.location, message)

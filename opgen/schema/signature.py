"""Parses the values of `args`, `output` and `forward`."""

from collections.abc import Iterable

from opgen.schema.defaults import parse_default
from opgen.schema.model import Arg, Forward, Output, Signature, Type
from opgen.schema.report import Findings, Mistake, unknown
from opgen.schema.tokens import Cursor
from opgen.schema.types import TYPES, UNKNOWN

_OUTPUT_TYPES = ("Tensor", "Tensor[]")


def parse_args(cursor: Cursor) -> tuple[Arg, ...]:
    args = cursor.enclosed("(", _arg)
    _check_order([arg for arg in args if arg.type is not UNKNOWN], cursor.report)
    _require_unique("argument", args)
    return args


def parse_outputs(cursor: Cursor) -> tuple[Output, ...]:
    parsed = cursor.separated(_output)
    unnamed = [output for output, is_named in parsed if not is_named]
    if len(unnamed) > 1:
        cursor.report.warning(unnamed[1].location, "several unnamed outputs are all called 'out'")
    _require_unique("output", (out for out, is_named in parsed if is_named or out is unnamed[0]))
    return tuple(output for output, _ in parsed)


def parse_forward(cursor: Cursor) -> Forward:
    op = cursor.name("an op's name")
    args = parse_args(cursor)
    cursor.expect("->")
    return Forward(op, Signature(args, parse_outputs(cursor)))


def _arg(cursor: Cursor) -> Arg:
    if cursor.token not in TYPES and cursor.peek() in (",", ")", "="):
        lone = cursor.name("a type")
        raise Mistake(lone.location, f"expected a type and a name, found only {lone.text!r}")
    type_ = _type(cursor)
    location = cursor.location
    name = cursor.word("an argument's name")
    default = parse_default(cursor, type_) if cursor.accept("=") else None
    return Arg(name, type_, default, location)


def _type(cursor: Cursor) -> Type:
    start = cursor.index
    spelling = cursor.qualified_word("a type")
    if cursor.accept("("):
        spelling += f"({cursor.word('a type')})"
        cursor.expect(")")
    spelling += _list_suffix(cursor)
    if spelling not in TYPES:
        cursor.report.error(cursor.locate(start), unknown("type", spelling, TYPES))
    return TYPES.get(spelling, UNKNOWN)


def _list_suffix(cursor: Cursor) -> str:
    if not cursor.accept("["):
        return ""
    cursor.expect("]")
    return "[]"


def _output(cursor: Cursor) -> tuple[Output, bool]:
    """Returns an output, and whether the YAML gives it a name."""
    name = type_name = cursor.name("'Tensor' or 'Tensor[]'")
    suffix = _list_suffix(cursor)
    if type_name.text != "Tensor":
        message = unknown("output type", type_name.text + suffix, _OUTPUT_TYPES)
        cursor.report.error(type_name.location, message)
    tag = None
    if is_named := cursor.accept("("):
        name = cursor.name("an output's name")
        tag = cursor.word("a tag") if cursor.accept("@") else None
        cursor.expect(")")
    size = _size(cursor, bool(suffix))
    text = name.text if is_named else "out"
    return Output(text, bool(suffix), size, name.location, tag), is_named


def _size(cursor: Cursor, is_list: bool) -> str | None:
    if cursor.token != "{":
        return None
    if not is_list:
        cursor.report.error(cursor.location, "only a 'Tensor[]' output takes a size")
    cursor.take()
    size = cursor.cpp_expression()
    cursor.expect("}")
    return size.text


def _check_order(args: list[Arg], report: Findings) -> None:
    attributes = [arg for arg in args if not arg.is_tensor]
    if not attributes:
        return
    first = attributes[0]
    late = next((arg for arg in args[args.index(first) :] if arg.is_tensor), None)
    if late:
        message = f"tensor {late.name!r} must come before attribute {first.name!r}"
        report.error(late.location, message)
    defaulted = None
    for arg in attributes:
        if arg.default:
            defaulted = arg
        elif defaulted:
            message = f"{arg.name!r} needs a default, since {defaulted.name!r} before it has one"
            report.error(arg.location, message)
            return


def _require_unique(what: str, items: Iterable[Arg | Output]) -> None:
    """Raises `Mistake` for a repeated name, since it hides the name that other keys refer to."""
    seen = set()
    for item in items:
        if item.name in seen:
            raise Mistake(item.location, f"duplicate {what} {item.name!r}")
        seen.add(item.name)

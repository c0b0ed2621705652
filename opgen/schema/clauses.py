"""Parses the short values of an entry: names, pairs, kernels, selectors and calls."""

from opgen.schema.defaults import parse_enumerator, parse_literal
from opgen.schema.model import Alias, Call, KernelFunc, Kind, Literal, Name, Selector
from opgen.schema.report import Mistake, unknown
from opgen.schema.tokens import Cursor, is_name

_STORAGE_KINDS = ("dense", "selected_rows", "sparse_coo", "sparse_csr")
_BOOLEANS = {"true": True, "True": True, "false": False, "False": False}


def parse_names(cursor: Cursor) -> tuple[Name, ...]:
    return cursor.separated(Cursor.name)


def parse_tags(cursor: Cursor) -> tuple[str, ...]:
    return cursor.separated(Cursor.qualified_word)


def parse_bool(cursor: Cursor) -> bool:
    if cursor.token not in _BOOLEANS:
        raise cursor.unexpected("true or false")
    return _BOOLEANS[cursor.take()]


def parse_param(cursor: Cursor) -> Name | Literal:
    is_bool = cursor.token in _BOOLEANS
    if is_name(cursor.token) and not is_bool and cursor.peek() != "::":
        return cursor.name()
    location = cursor.location
    return Literal(parse_bool(cursor) if is_bool else parse_literal(cursor), location)


def parse_aliases(cursor: Cursor) -> tuple[Alias, ...]:
    groups = cursor.separated(lambda cursor: cursor.enclosed("(", _alias))
    return tuple(alias for group in groups for alias in group)


def _alias(cursor: Cursor) -> Alias:
    source = cursor.name("an input's name")
    cursor.expect("->")
    return Alias(source, cursor.name("an output's name"))


def parse_kernels(cursor: Cursor) -> tuple[KernelFunc, ...]:
    funcs = [_kernel(cursor)]
    while True:
        has_comma = cursor.accept(",")
        if not cursor.token:
            return tuple(funcs)
        funcs.append(_kernel(cursor))
        if not has_comma:
            name = funcs[-1].name
            cursor.report.warning(name.location, f"no comma before kernel {name.text!r}")


def _kernel(cursor: Cursor) -> KernelFunc:
    name = cursor.name("a kernel's name")
    if not cursor.accept("{"):
        return KernelFunc(name)
    inputs = cursor.separated(_storage_kind)
    cursor.expect("->", "',' or '->'")
    outputs = cursor.separated(_storage_kind)
    cursor.expect("}", "',' or '}'")
    return KernelFunc(name, inputs, outputs)


def _storage_kind(cursor: Cursor) -> str:
    kind = cursor.name("a storage kind")
    if kind.text not in _STORAGE_KINDS:
        cursor.report.error(kind.location, unknown("storage kind", kind.text, _STORAGE_KINDS))
    return kind.text


def parse_selector(cursor: Cursor) -> Selector:
    first = cursor.name()
    if cursor.accept(">"):
        return Selector((first, cursor.name()), is_fallback=True)
    return Selector((first,))


def parse_backend(cursor: Cursor) -> Selector:
    return Selector(parse_names(cursor)) if cursor.peek() == "," else parse_selector(cursor)


def parse_data_type(cursor: Cursor) -> Selector:
    if cursor.token == "DataType":
        return Selector(fixed=parse_enumerator(cursor, Kind.DATA_TYPE))
    if cursor.peek() == "::":
        return Selector(function=cursor.qualified_name())
    if cursor.peek() == "(" and cursor.accept("complex"):
        cursor.expect("(")
        name = cursor.name()
        cursor.expect(")")
        return Selector((name,), to_complex=True)
    return parse_selector(cursor)


def parse_call(cursor: Cursor) -> Call:
    func, args = cursor.name("a function's name"), cursor.enclosed("(", _call_argument)
    return Call(func, tuple(text for text, _ in args), tuple(literal for _, literal in args))


def _call_argument(cursor: Cursor) -> tuple[Name, Literal | None]:
    start, text = cursor.index, cursor.cpp_expression()
    end = cursor.index
    cursor.seek(start)
    try:
        literal = Literal(parse_literal(cursor), text.location)
    except Mistake:
        literal = None
    is_whole = cursor.index == end
    cursor.seek(end)
    return text, literal if is_whole else None

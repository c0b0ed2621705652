"""Formulas that composites call on whole arrays. Each gets an entry, read off its parameters."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from types import CodeType
from typing import Any

from opgen.codegen.bound import Bound, Unbound
from opgen.codegen.kernel_files import Found, diagnose
from opgen.codegen.kernels import bind_function
from opgen.codegen.literals import Applied, Code
from opgen.declarations import Composite, Formula
from opgen.formula.graph import Graph, Level, level_of
from opgen.runtime import dtypes
from opgen.runtime.package import python_name
from opgen.runtime.symbols import POSITIONS
from opgen.schema import Arg, Default, Entry, Kind, Name, Output, Signature, Type

_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, str: Kind.STR}


def called_by(found: Found) -> Iterator[Found]:
    """The formulas that a composite names, itself or in the functions that it names."""
    seen, pending = set(), [found.declaration.function]
    while pending:
        function = pending.pop()
        for name in _names(function.__code__) if hasattr(function, "__code__") else ():
            value = function.__globals__.get(name)
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Formula):
                yield Found(name, value, found.file)
            elif isinstance(value, Composite):
                pending.append(value.function)
            elif inspect.isfunction(value) and value.__globals__ is function.__globals__:
                pending.append(value)


def _names(code: CodeType) -> list[str]:
    nested = (_names(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return [*code.co_names, *(name for names in nested for name in names)]


def bind_unlisted(found: Found) -> Bound:
    declaration, location = found.declaration, found.location
    assert isinstance(declaration, Formula)
    parameters = inspect.signature(declaration.function).parameters.values()
    args = tuple(_arg(declaration, parameter, found) for parameter in parameters)
    is_per_row = _probe(found, args)
    names = ["out"] if len(is_per_row) == 1 else [f"out_{k}" for k in range(len(is_per_row))]
    entry = Entry(
        f"_{declaration.name}",
        location,
        Signature(args, tuple(Output(name, False, None, location) for name in names)),
        optional=tuple(Name(p.name, location) for p in parameters if p.default is None),
    )
    inputs = (name for name in declaration.per_row if name in {arg.name for arg in args})
    per_row = (*inputs, *(name for name, once in zip(names, is_per_row, strict=True) if once))
    own = replace(found, declaration=replace(declaration, per_row=per_row))
    bound = Bound(entry, found=own, is_unlisted=True)
    bind_function(bound, declaration.name, bound.params(None))
    assert bound.formula is not None
    types = tuple(_dtype(bound.formula.result_types[name]) for name in names)
    passed = tuple(Code(python_name(name)) for name in bound.arg_names)
    bound.rule = Applied("_api.infer_unlisted", (Code(f"_specs.op_{entry.name}"), passed, types))
    return bound


def _arg(declaration: Formula, parameter: inspect.Parameter, found: Found) -> Arg:
    """An attribute if its annotation, default or choices make it one, and a tensor otherwise."""
    examples = (*declaration.choices.get(parameter.name, ()), parameter.default)
    written = next((t for t in _KINDS if parameter.annotation in (t, t.__name__)), None)
    kind = _KINDS.get(written or type(examples[0]), Kind.TENSOR)
    if kind is Kind.TENSOR and parameter.name == declaration.axes:
        kind = Kind.INT
    has_default = kind is not Kind.TENSOR and parameter.default is not parameter.empty
    default = Default(repr(parameter.default), parameter.default) if has_default else None
    return Arg(parameter.name, Type(kind.value, kind), default, found.location)


def _probe(found: Found, args: tuple[Arg, ...]) -> list[bool]:
    """For each value that the formula returns, whether it is one per row."""
    declaration = found.declaration
    assert isinstance(declaration, Formula)
    graph = Graph(has_rows=declaration.family != "elementwise")

    def example(arg: Arg) -> Any:
        if arg.name in declaration.choices or arg.type.kind in (Kind.BOOL, Kind.STR):
            return declaration.choices.get(arg.name, (arg.default and arg.default.value,))[0]
        is_element = arg.is_tensor and arg.name not in declaration.per_row + declaration.scalars
        return graph.input(arg.name, Level.ELEMENT if is_element else Level.ROW)

    token = POSITIONS.set(graph.position)
    try:
        result = declaration.function(*map(example, args))
    except Exception as error:
        problem = diagnose(error, found.location)
        raise Unbound(problem.location, problem.message, is_mistake=True) from None
    finally:
        POSITIONS.reset(token)
    results = result if isinstance(result, tuple | list) else [result]
    return [graph.has_rows and level_of(value) < Level.ELEMENT for value in results]


def _dtype(types: dict[tuple[str, ...], str]) -> str:
    """What `infer_unlisted` takes for an output with these types, by those of the groups."""
    pairs = [(given[0], made) for given, made in types.items() if made not in dtypes.WEAK]
    if all(given == made for given, made in pairs):
        return "same"
    if all(dtypes.REAL_PART.get(given, given) == made for given, made in pairs):
        return "real"
    made = {made for _, made in pairs}
    return made.pop() if len(made) == 1 else "same"

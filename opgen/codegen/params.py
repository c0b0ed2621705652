"""The values that an entry's `param` list passes to a function: arguments and constants."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgen.codegen.literals import Code
from opgen.runtime import spec
from opgen.runtime.call.package import python_name
from opgen.schema import Literal, Name

Param = Name | Literal
ParamList = tuple[Param, ...]


def names_in(params: Sequence[Param]) -> list[str]:
    return [param.text for param in params if isinstance(param, Name)]


def as_source(params: Sequence[Param]) -> tuple[Any, ...]:
    return tuple(Code(python_name(p.text)) if isinstance(p, Name) else p.value for p in params)


def as_spec(params: Sequence[Param]) -> spec.Params:
    return tuple(p.text if isinstance(p, Name) else spec.Constant(p.value) for p in params)


def why_not_callable(function: Callable[..., Any], params: Sequence[Any]) -> str | None:
    """Returns why `function` cannot take this number of `params`, or None if it can."""
    signature = inspect.signature(function)
    try:
        signature.bind(*params)
    except TypeError:
        given = ", ".join(getattr(p, "text", None) or str(getattr(p, "value", p)) for p in params)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        return f"takes {inspect.Signature(bare)}, and the entry passes ({given})"
    return None


def parameter_names(function: Callable[..., Any], params: Sequence[Any]) -> Mapping[str, str]:
    """Maps the function's parameters to the names of the entry's arguments that they receive."""
    pairs = zip(inspect.signature(function).parameters, params, strict=False)
    return {own: param.text for own, param in pairs if isinstance(param, Name)}

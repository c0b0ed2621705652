"""Finds the dtype that a formula gives each output, for `FormulaInferMeta` and to check rules."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from opgen import math as m
from opgen.codegen import statics
from opgen.codegen.bound import Bound
from opgen.codegen.kernel_files import location_of
from opgen.codegen.literals import Applied, Code, Lookup
from opgen.codegen.traced import Traced
from opgen.diagnostics import Diagnostic
from opgen.formula.graph import DTypeSymbol, Node
from opgen.language import dtypes
from opgen.language.meta import Meta
from opgen.runtime import spec
from opgen.runtime.call.package import python_name
from opgen.schema import Name


def dtype_source(bound: Bound, output: str) -> str | Applied | Lookup | None:
    """Returns an output's item in `infer_from_formula`'s `types`, as a value or as source."""
    formula = bound.formula
    assert formula is not None
    table = [
        (dict(zip(formula.selectors, key, strict=True)), _source_in_case(bound, case, output))
        for key, case in formula.cases.items()
        if isinstance(case, Traced) and output in case.types
    ]
    if not table:
        return None
    names = statics.selectors_of(table)
    if not names:
        return table[0][1]

    def key_of(parts: list[Any]) -> Any:
        return tuple(parts) if parts[1:] else parts[0]

    tensors = bound.tensor_names
    sources = {
        key_of([bool(choice[name]) if name in tensors else choice[name] for name in names]): source
        for choice, source in table
    }
    tests = [Code(python_name(name) + " is not None" * (name in tensors)) for name in names]
    return Lookup(sources, key_of(tests))


def _source_in_case(bound: Bound, case: Traced, output: str) -> str | Applied:
    assert bound.formula is not None
    target = _cast_target(bound, case, output)
    if isinstance(target, spec.DTypeOf):
        name = python_name(target.tensor)
        if target.tensor in bound.optional:
            # Python evaluates every item of a `Lookup` table, even when this tensor is None.
            return Applied("getattr", (Code(name), "dtype_name", None))
        return Code(f"{name}.dtype_name")
    types = case.types[output]
    # A case that returns a bare number takes its dtype from the other cases.
    is_weak = dtypes.WEAK.keys() >= {*types.values()}
    return target or _relation(bound.formula.result_types[output] if is_weak else types)


def _cast_target(bound: Bound, case: Traced, output: str) -> str | spec.DTypeOf | None:
    """Returns the dtype, or the tensor's dtype, of an output's final cast, if it has one."""
    value = case.outputs.get(output)
    if not isinstance(value, Node) or value.op is not m.cast:
        return None
    target = value.args[1]
    if not isinstance(target, DTypeSymbol):
        return target
    read = target.node.operand
    is_tensor = read and read.role == "input" and read.name in bound.tensor_names
    return spec.DTypeOf(read.name) if is_tensor else None


def cast_dtypes(bound: Bound, output: str) -> set[str]:
    """Returns every dtype that a final cast may give an output."""
    assert bound.formula is not None
    found: set[str] = set()
    for target in filter(None, (_cast_target(bound, c, output) for c in bound.formula.traced)):
        found.update([target] if isinstance(target, str) else _group(bound, target.tensor).dtypes)
    return found


def _group(bound: Bound, tensor: str) -> spec.Group:
    return next(group for group in bound.kernel.groups if tensor in group.tensors)


def _relation(types: Mapping[tuple[str, ...], str]) -> str:
    """Returns an output's dtype, or its relation to the first group's, such as "same" or "real"."""
    pairs = {(given[0], made) for given, made in types.items() if made not in dtypes.WEAK}
    if all(given == made for given, made in pairs):
        return "same"
    if all(dtypes.REAL_PART.get(given, given) == made for given, made in pairs):
        return "real"
    if all(dtypes.COMPLEX_OF.get(given, given) == made for given, made in pairs):
        return "complex"
    if all(made == dtypes.summed_as(given) for given, made in pairs):
        return "total"
    results = {made for _, made in pairs}
    return results.pop() if len(results) == 1 else "same"


def undone_casts(bound: Bound) -> Iterator[Diagnostic]:
    """Warns of a formula that ends in a cast, where the built-in rule gives another dtype."""
    found, formula = bound.found, bound.formula
    if not (found and found.file and formula and bound.built_in_rule) or bound.forward:
        return
    assert bound.entry.infer_meta is not None
    updates = {alias.output.text for alias in bound.entry.inplace}
    for output in (name for name in bound.output_names if name not in updates):
        for case in formula.traced:
            if conflict := next(_conflicts(bound, case, output), None):
                yield Diagnostic(
                    location_of(case.outputs[output], found),
                    f"{bound.name}: the formula casts {output} to {conflict[0]}, and "
                    f"{bound.entry.infer_meta.func.text} stores it as {conflict[1]}: name "
                    "FormulaInferMeta in the entry, or end with a cast to the dtype that is stored",
                    "warning",
                )
                break


def _conflicts(bound: Bound, case: Traced, output: str) -> Iterator[tuple[str, str]]:
    """Yields the cast's dtype and the rule's dtype for each example call in which they differ."""
    target = _cast_target(bound, case, output)
    if target is None:
        return
    subject = bound.tensor_names[0] if isinstance(target, str) else target.tensor
    group = _group(bound, subject)
    widest = {name: each.dtypes[-1] for each in bound.kernel.groups for name in each.tensors}
    for dtype in group.dtypes:
        for tensors in (group.tensors, [subject]):
            stored = _stored_dtype(bound, case, output, widest | dict.fromkeys(tensors, dtype))
            wanted = target if isinstance(target, str) else dtype
            if stored not in (wanted, None):
                yield wanted, stored


def _stored_dtype(bound: Bound, case: Traced, output: str, given: Mapping[str, str]) -> Any:
    """Returns the rule's dtype for an example call, or None if the rule cannot be tried on it."""
    assert bound.built_in_rule is not None
    if bound.kernel.promotes_to_float and any(dtypes.kind(t) in "bi" for t in given.values()):
        return None
    attributes = bound.entry.signature.attributes
    values: dict[str, Any] = {arg.name: arg.default.value for arg in attributes if arg.default}
    values |= case.choice
    values |= {name: values.get(name, True) and Meta((1,), dtype) for name, dtype in given.items()}
    function, params = bound.built_in_rule
    with contextlib.suppress(LookupError, TypeError, ValueError):
        metas = function(*(values[p.text] if isinstance(p, Name) else p.value for p in params))
        meta = metas[bound.output_names.index(output)] if isinstance(metas, tuple) else metas
        return meta and meta.dtype_name
    return None

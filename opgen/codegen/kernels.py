"""Binds an entry's `kernel` or `invoke` to a formula, a composite or another op."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from opgen.codegen.bound import Bound, Handover, Unbound
from opgen.codegen.formulas import Tracer, promotes_to_float
from opgen.codegen.groups import groups_of, own_name
from opgen.codegen.infer import use_declared_rule
from opgen.codegen.kernel_files import Found
from opgen.codegen.params import Param, ParamList, as_spec, parameter_names, why_not_callable
from opgen.codegen.rows import attributes_of, rows_of
from opgen.language.declarations import CompositeDeclaration, KernelDeclaration
from opgen.runtime import spec
from opgen.runtime.call.arguments import check_attribute
from opgen.schema import Call, Literal, Name


def why_unfit(bound: Bound, found: Found, params: ParamList) -> str | None:
    """Returns why the function's parameters do not fit what the entry passes, or None."""
    function = found.declaration.function
    if found.declaration.takes_ops:
        params = (Name("ops", bound.entry.location), *params)
    if reason := why_not_callable(function, params):
        return f"{found.name} {reason}"
    own = [name.rstrip("_") for name in inspect.signature(function).parameters]
    passed = [getattr(param, "text", "") for param in params]
    for wanted, name in zip(own, passed, strict=False):
        if name != wanted and _is_misplaced(bound, name, wanted, own):
            return (
                f"{found.name} takes ({', '.join(own)}), and would get {name} as {wanted}, since "
                "arguments go by position: reorder its parameters, or the entry's `kernel.param`"
            )
    return None


def _is_misplaced(bound: Bound, name: str, wanted: str, own: list[str]) -> bool:
    """Returns whether the names show that passing `name` as `wanted`, by position, is wrong."""
    root = bound.chain[0]
    inputs, outputs = {*root.tensor_names}, {*root.output_names, "out"} - {*root.tensor_names}
    if bound.forward and {name, wanted} & inputs and {name, wanted} & outputs:
        return True
    # A forward op's tensors are exempt, since Paddle's entries pass some under each other's names,
    # and Paddle's order has changed over time.
    return name in own and (bound.entry.is_backward or name not in bound.tensor_names)


def bind_function(bound: Bound, name: str, params: ParamList) -> None:
    """Binds the kernel to `bound.found`, or if that is None, to the forward op's derivative."""
    declaration = bound.found.declaration if bound.found else None
    aliases: Mapping[str, str] = {}
    if bound.found and declaration:
        bound.handovers.append(Handover(bound.found, declaration.function, params))
        passed = (None, *params) if declaration.takes_ops else params
        aliases = parameter_names(declaration.function, passed)
    _bind_choices(bound, aliases)
    selector = bound.entry.kernel.data_type if bound.entry.kernel else None
    picks = selector.names if selector and not selector.to_complex else ()
    common: dict[str, Any] = {
        "name": name,
        "groups": groups_of(bound, aliases),
        "promotes_to_float": promotes_to_float(bound),
        "data_type": tuple(pick.text for pick in picks),
        "params": _unless_all(bound, as_spec(params)),
    }
    if bound.found and isinstance(declaration, CompositeDeclaration):
        _bind_composite(bound, bound.found, common)
    elif bound.found is None and bound.forward and is_derivable(bound.forward, spec.Composite):
        _bind_derived(bound, common)
    else:
        _bind_formula(bound, params, aliases, common)


def _unless_all(bound: Bound, passed: spec.Params) -> spec.Params | None:
    return None if list(passed) == bound.arg_names else passed


def _bind_choices(bound: Bound, aliases: Mapping[str, str]) -> None:
    attributes = {arg.name: arg for arg in bound.entry.signature.attributes}
    for old, values in bound.forward.choices.items() if bound.forward else ():
        if bound.renamed.get(old) in attributes:
            bound.choices[bound.renamed[old]] = values
    declaration = bound.found.declaration if bound.found else None
    if bound.found is None or not isinstance(declaration, KernelDeclaration):
        return
    known = {name: name for name in attributes}
    known |= {own: name for own, name in aliases.items() if name in attributes}
    for given, values in declaration.choices.items():
        # A parameter with a default may have no attribute in this entry.
        if given not in known and given in inspect.signature(declaration.function).parameters:
            continue
        arg = attributes[own_name(bound, "choices", given, known)]
        described = spec.Arg(arg.name, arg.type.kind.value, arg.type.is_list)
        try:
            plain = (check_attribute("choices=", described, value) for value in values)
            bound.choices[arg.name] = tuple(dict.fromkeys(plain))
        except TypeError as error:
            raise Unbound(bound.found.location, str(error), bound.found.file is not None) from None


def _bind_composite(bound: Bound, found: Found, common: dict[str, Any]) -> None:
    picks = [name for name in common["data_type"] if name in bound.tensor_names]
    if picks and len(common["groups"]) == 1:
        # The dtypes apply only to the `data_type` tensor. The others may be indices or masks.
        common["groups"] = (spec.Group((picks[0],), common["groups"][0].dtypes),)
    bound.called.append(found)
    declared: Any = found.declaration
    options = {"is_traced": declared.traced, "is_view": declared.is_view}
    bound.kernel = spec.Composite(**common, source=found.source, **options)


def is_derivable(forward: Bound, kinds: Any = spec.Composite | spec.Formula) -> bool:
    """Returns whether an op's kernel is of these kinds, and a gradient can be derived from it."""
    kernel = forward.kernel
    return isinstance(kernel, kinds) and not getattr(kernel, "uses_namespace", False)


def _bind_derived(bound: Bound, common: dict[str, Any]) -> None:
    """Binds a gradient that is derived by tracing its forward op's composite again."""
    forward, location = bound.forward, bound.entry.location
    assert forward is not None
    for arg in forward.entry.signature.args:
        if (own := bound.renamed.get(arg.name, arg.name)) not in bound.arg_names:
            missing = f"add `{arg.type.spelling} {own}` to its args"
            reason = f"the gradient cannot be derived from what the entry saves: {missing}"
            raise Unbound(location, reason)
    for name in bound.output_names:
        if name.removesuffix("_grad") not in [bound.renamed.get(n) for n in forward.tensor_names]:
            raise Unbound(location, f"{name} is the gradient of no forward input")
    bound.decisive.update(bound.arg_names)
    bound.kernel = replace(spec.Composite(**common, is_traced=True), params=None)


def _bind_formula(
    bound: Bound, params: ParamList, aliases: Mapping[str, str], common: dict[str, Any]
) -> None:
    signature = bound.entry.signature
    lists = [arg.name for arg in signature.inputs if arg.type.is_list]
    lists += (output.name for output in signature.outputs if output.is_list)
    if lists:
        reason = f"{lists[0]} is a Tensor[], which only an @opgen.composite kernel can take or give"
        raise Unbound(bound.entry.location, reason)
    if not signature.inputs:
        raise Unbound(bound.entry.location, "a formula needs at least one tensor input")
    rows = rows_of(bound, params, aliases)
    bound.formula = formula = Tracer(bound, params, common["groups"], rows)
    bound.decisive.update(attributes_of(rows), formula.selectors)
    if rows.axes and rows.axes.function:
        bound.called.append(rows.axes.function)
    bound.kernel = spec.Formula(
        **common,
        cases={},
        selectors=tuple(formula.selectors),
        axes=rows.axes.described if rows.axes else None,
        mapped=tuple(rows.operand(*tensor) for tensor in rows.maps),
    )


def pin_unused_attributes(bound: Bound) -> None:
    """Fixes an attribute at its default if only the gradient has it and nothing reads it."""
    if bound.forward and bound.formula:
        used = {*bound.renamed.values(), *bound.formula.reads, *bound.decisive, *bound.choices}
        for arg in bound.entry.signature.attributes:
            if arg.name not in used and arg.default:
                bound.choices[arg.name] = (arg.default.value,)


def bind_impl(bound: Bound, call: Call, found: Found) -> None:
    """Binds an `invoke` of a composite, ignoring the outputs that Paddle's C++ may also pass."""
    if not isinstance(found.declaration, CompositeDeclaration):
        raise Unbound(found.location, f"{found.name} must be declared with @opgen.composite", True)
    params: list[Param] = []
    for text, constant in zip(call.args, call.literals, strict=True):
        if text.text in bound.arg_names:
            params.append(text)
        elif constant:
            params.append(constant)
        elif text.text not in bound.output_names:
            raise Unbound(text.location, f"{text.text} is neither an argument nor a constant")
    if reason := why_unfit(bound, found, tuple(params)):
        raise Unbound(found.location if found.file else call.func.location, reason)
    bound.found = found
    bind_function(bound, found.name, tuple(params))
    if found.declaration.infer_meta is not None:
        use_declared_rule(bound)


def bind_invoke(bound: Bound, call: Call, target: Bound) -> None:
    passed = [_invoke_param(bound, *pair) for pair in zip(call.args, call.literals, strict=True)]
    wanted = target.entry.signature.args
    for arg, given in zip(wanted, passed, strict=False):
        if arg.is_tensor != (given in bound.tensor_names) and not isinstance(given, spec.Constant):
            reason = f"{target.name} takes {arg.type.spelling} {arg.name} where this passes {given}"
            raise Unbound(call.func.location, reason)
    passed += [spec.Constant(arg.default.value) for arg in wanted[len(passed) :] if arg.default]
    if len(passed) != len(wanted):
        reason = f"{target.name} takes ({', '.join(target.arg_names)}), not {len(call.args)} values"
        raise Unbound(call.func.location, reason)
    results = len(target.output_names) - len(target.entry.intermediate)
    if results != len(bound.output_names):
        reason = f"{target.name} gives {results} result(s), for {', '.join(bound.output_names)}"
        raise Unbound(call.func.location, reason)
    bound.decisive.update(bound.arg_names)
    bound.kernel = spec.Invoke(name=target.name, params=_unless_all(bound, tuple(passed)))


def _invoke_param(
    bound: Bound, arg: Name, constant: Literal | None
) -> str | spec.Constant | spec.DTypeOf:
    if arg.text in bound.arg_names:
        return arg.text
    if (tensor := arg.text.replace(" ", "").removesuffix(".dtype()")) in bound.tensor_names:
        return spec.DTypeOf(tensor)
    if constant or arg.text == "{}":
        return spec.Constant(constant.value if constant else ())
    raise Unbound(arg.location, f"{arg.text} is not an argument, its dtype() or a constant")

"""Checks that each name in an entry refers to one of that entry's arguments or outputs."""

from collections.abc import Collection, Iterable

from opgen.diagnostics import counted
from opgen.schema.entry import PartialEntry
from opgen.schema.model import Alias, Entry, InferMeta, Kernel, Kind, Literal, Name, Selector
from opgen.schema.report import Findings, suggest
from opgen.schema.tokens import is_name
from opgen.schema.types import UNKNOWN, possible_inputs

_SELECTOR_KINDS = {"data_type": Kind.DATA_TYPE, "backend": Kind.PLACE, "layout": Kind.DATA_LAYOUT}


def check_entry(draft: PartialEntry) -> None:
    if not draft.has_signature:
        return
    entry, report = draft.entry, draft.report
    _check_name_lists(entry, report)
    _check_aliases("inplace", entry.inplace, entry, report)
    _check_aliases("view", entry.view, entry, report)
    _check_invoke(entry, report)
    if entry.infer_meta:
        _check_params(entry.infer_meta.params, entry, report)
        _check_shapes(entry.infer_meta, entry, report)
    if entry.kernel:
        _check_params(entry.kernel.params, entry, report)
        _check_selector("data_type", entry.kernel.data_type, entry, report)
        _check_selector("backend", entry.kernel.backend, entry, report)
        _check_selector("layout", entry.kernel.layout, entry, report)
        if all(arg.type is not UNKNOWN for arg in entry.signature.args):
            _check_storage_kinds(entry.kernel, entry, report)
            _check_kernel_choice(draft)


def _check_names(
    key: str, names: Iterable[Name], known: Collection[str], what: str, report: Findings
) -> None:
    for name in names:
        if name.text not in known:
            message = f"{name.text!r} in {key!r} is not {what}{suggest(name.text, known)}"
            report.error(name.location, message)


def _check_name_lists(entry: Entry, report: Findings) -> None:
    inputs = list(possible_inputs(entry.signature))
    outputs = [output.name for output in entry.signature.outputs]
    tensors = inputs + outputs
    _check_names("optional", entry.optional, tensors, "a tensor input or an output", report)
    _check_names("intermediate", entry.intermediate, outputs, "an output", report)
    _check_names("no_need_buffer", entry.no_need_buffer, inputs, "a tensor input", report)
    _check_names("skip_transform", entry.skip_transform, inputs, "a tensor input", report)
    _check_names("support_trans_dtype", entry.support_trans_dtype, inputs, "a tensor input", report)


def _check_shapes(infer_meta: InferMeta, entry: Entry, report: Findings) -> None:
    """Warns of unknown names in the shape keys, where Paddle names both attributes and outputs."""
    known = [arg.name for arg in entry.signature.args]
    known += (output.name for output in entry.signature.outputs)
    shapes = {"local_shape": infer_meta.local_shape, "global_shape": infer_meta.global_shape}
    for key, names in shapes.items():
        for name in (name for name in names if name.text not in known):
            message = f"{name.text!r} is not an argument or an output{suggest(name.text, known)}"
            report.warning(name.location, f"{message}; opgen ignores {key!r}")


def _check_aliases(key: str, aliases: tuple[Alias, ...], entry: Entry, report: Findings) -> None:
    inputs = possible_inputs(entry.signature)
    outputs = {output.name: output for output in entry.signature.outputs}
    _check_names(key, (alias.input for alias in aliases), inputs, "a tensor input", report)
    _check_names(key, (alias.output for alias in aliases), outputs, "an output", report)
    seen = set()
    for alias in aliases:
        source, target = inputs.get(alias.input.text), outputs.get(alias.output.text)
        if not source or not target:
            continue
        if target.name in seen:
            report.error(alias.output.location, f"{key!r} pairs output {target.name!r} twice")
        elif source.is_tensor and source.type.is_list != target.is_list:
            message = f"{key!r} pairs {source.name!r} with {target.name!r}, but only one is a list"
            report.error(alias.output.location, message)
        seen.add(target.name)


def _check_params(params: Iterable[Name | Literal] | None, entry: Entry, report: Findings) -> None:
    names = [param for param in params or () if isinstance(param, Name)]
    _check_names("param", names, {arg.name for arg in entry.signature.args}, "an argument", report)


def _check_invoke(entry: Entry, report: Findings) -> None:
    """Warns of unknown names in `invoke`. They are not errors, since they may be C++ constants."""
    if not entry.invoke:
        return
    known = {"true", "false", *(arg.name for arg in entry.signature.args)}
    known.update(output.name for output in entry.signature.outputs)
    for arg in entry.invoke.args:
        if is_name(arg.text) and arg.text not in known:
            message = f"{arg.text!r} in 'invoke' is not an argument{suggest(arg.text, known)}"
            report.warning(arg.location, message)


def _check_storage_kinds(kernel: Kernel, entry: Entry, report: Findings) -> None:
    inputs, outputs = len(entry.signature.inputs), len(entry.signature.outputs)
    for func in kernel.funcs:
        listed = len(func.input_kinds), len(func.output_kinds)
        if func.input_kinds and listed != (inputs, outputs):
            counts = f"{counted(listed[0], 'input')} and {counted(listed[1], 'output')}"
            message = f"kernel {func.name.text!r} lists {counts}"
            report.error(func.name.location, f"{message}, but the entry has {inputs} and {outputs}")


def _check_selector(key: str, selector: Selector | None, entry: Entry, report: Findings) -> None:
    if selector is None:
        return
    kind, names, args = _SELECTOR_KINDS[key], selector.names, entry.signature.args
    inputs = list(possible_inputs(entry.signature))
    attributes = [arg.name for arg in args if arg.type.kind is kind or arg.type is UNKNOWN]
    attribute = f"a {kind.value} attribute"
    if selector.function:
        message = f"{selector.function.text!r} is no argument, so it is taken for a C++ function"
        report.warning(selector.function.location, message)
    elif selector.to_complex:
        _check_names(key, names, inputs, "a tensor input", report)
    elif selector.is_fallback:
        _check_names(key, names[:1], attributes, attribute, report)
        _check_names(key, names[1:], inputs, "a tensor input", report)
    else:
        _check_names(key, names, inputs + attributes, f"a tensor input or {attribute}", report)


def _check_kernel_choice(draft: PartialEntry) -> None:
    """Checks that the arguments and selectors determine the kernel's device and dtype."""
    signature = draft.entry.signature
    by_kind = {arg.type.kind: arg for arg in reversed(signature.args)}
    for key, kind in _SELECTOR_KINDS.items():
        if kind in by_kind and key not in draft.selector_keys:
            arg = by_kind[kind]
            message = f"{kind.value} attribute {arg.name!r} needs a {key!r} key in 'kernel'"
            draft.report.error(arg.location, message)
    # A string tensor has no dtype to choose.
    is_strings = any(output.tag for output in signature.outputs)
    needed = [Kind.PLACE] if is_strings else [Kind.PLACE, Kind.DATA_TYPE]
    missing = [f"a {kind.value}" for kind in needed if kind not in by_kind]
    if missing and not signature.inputs:
        message = f"an op with no tensor input needs {' and '.join(missing)} attribute"
        draft.report.error(draft.entry.location, message)

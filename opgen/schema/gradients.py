"""Checks a backward entry's arguments and outputs against its own `forward` line."""

from opgen.schema.model import Arg, Entry, Output, Signature, Type
from opgen.schema.report import Findings, suggest
from opgen.schema.types import TYPES, UNKNOWN, agree


def check_gradient_names(
    entry: Entry, forward: Signature, is_reached: bool, report: Findings
) -> None:
    """`is_reached` is false for an entry whose op is elsewhere, which Paddle never generates."""
    _check_inputs(entry, forward, report)
    _check_attributes(entry, forward, report)
    _check_outputs(entry, forward, is_reached, report)


def check_gradient_types(entry: Entry, forward: Signature, report: Findings) -> None:
    signature = entry.signature
    for items, sources in (
        (signature.inputs, _input_sources(forward)),
        (signature.attributes, {arg.name: arg for arg in forward.attributes}),
        (signature.outputs, _output_sources(forward)),
    ):
        for item in items:
            source = sources.get(item.name)
            if source and not agree(_type(item), _type(source)):
                report.error(
                    item.location,
                    f"{item.name!r} is {_type(item).spelling!r}, "
                    f"but {source.name!r} in 'forward' is {_type(source).spelling!r}",
                )


def _type(item: Arg | Output) -> Type:
    return item.type if isinstance(item, Arg) else TYPES[item.spelling]


def _tensors(forward: Signature) -> list[Arg]:
    return [arg for arg in forward.args if arg.is_tensor or arg.type is UNKNOWN]


def _input_sources(forward: Signature) -> dict[str, Arg | Output]:
    """Each name that a backward input may have, and the forward tensor that it refers to."""
    saved: list[Arg | Output] = [*_tensors(forward), *forward.outputs]
    gradients = {f"{output.name}_grad": output for output in forward.outputs}
    return {tensor.name: tensor for tensor in saved} | gradients


def _output_sources(forward: Signature) -> dict[str, Arg]:
    return {f"{arg.name}_grad": arg for arg in _tensors(forward)}


def _check_inputs(entry: Entry, forward: Signature, report: Findings) -> None:
    sources = _input_sources(forward)
    gradient = None
    for arg in entry.signature.inputs:
        if arg.name not in sources:
            report.error(
                arg.location,
                f"input {arg.name!r} is not a tensor in 'forward' or the gradient of one of its "
                f"outputs{suggest(arg.name, sources)}",
            )
        elif sources[arg.name].name != arg.name:
            gradient = arg
        elif gradient:
            message = f"saved tensor {arg.name!r} comes after gradient {gradient.name!r}"
            report.warning(arg.location, message)
            gradient = None


def _check_attributes(entry: Entry, forward: Signature, report: Findings) -> None:
    sources = {arg.name for arg in forward.attributes}
    for arg in entry.signature.attributes:
        if arg.name not in sources and not arg.default and arg.type is not UNKNOWN:
            message = f"attribute {arg.name!r} is not in 'forward' and has no default"
            report.error(arg.location, message + suggest(arg.name, sources))


def _check_outputs(entry: Entry, forward: Signature, is_reached: bool, report: Findings) -> None:
    sources = _output_sources(forward)
    dropped = {name.text for name in entry.intermediate}
    for output in entry.signature.outputs:
        if output.name in sources:
            continue
        message = f"output {output.name!r} is not the gradient of an input in 'forward'"
        if output.name in dropped:
            report.warning(output.location, message)
        else:
            tell = report.error if is_reached else report.warning
            tell(output.location, message + suggest(output.name, sources))

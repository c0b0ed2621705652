"""Checks a backward entry's arguments and outputs against its own `forward` line."""

from opgen.schema.model import Arg, Entry, Output, Signature, Type
from opgen.schema.report import Findings, suggest
from opgen.schema.types import TYPES, UNKNOWN, agree, possible_inputs


def check_gradient_names(entry: Entry, forward: Signature, has_op: bool, report: Findings) -> None:
    _check_inputs(entry, forward, report)
    _check_attributes(entry, forward, report)
    _check_outputs(entry, forward, has_op, report)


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
                ours, theirs = _type(item).spelling, _type(source).spelling
                message = f"{item.name!r} is {ours!r}, but {source.name!r} in 'forward'"
                report.error(item.location, f"{message} is {theirs!r}")


def _type(item: Arg | Output) -> Type:
    return item.type if isinstance(item, Arg) else TYPES[item.spelling]


def _input_sources(forward: Signature) -> dict[str, Arg | Output]:
    """Maps each name that a backward input may have to the forward tensor that it refers to."""
    saved: list[Arg | Output] = [*possible_inputs(forward).values(), *forward.outputs]
    gradients = {f"{output.name}_grad": output for output in forward.outputs}
    return {tensor.name: tensor for tensor in saved} | gradients


def _output_sources(forward: Signature) -> dict[str, Arg]:
    return {f"{name}_grad": arg for name, arg in possible_inputs(forward).items()}


def _check_inputs(entry: Entry, forward: Signature, report: Findings) -> None:
    sources = _input_sources(forward)
    gradient = None
    for arg in entry.signature.inputs:
        if arg.name not in sources:
            allowed = "a tensor in 'forward' or the gradient of one of its outputs"
            message = f"input {arg.name!r} is not {allowed}{suggest(arg.name, sources)}"
            report.error(arg.location, message)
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


def _check_outputs(entry: Entry, forward: Signature, has_op: bool, report: Findings) -> None:
    sources = _output_sources(forward)
    dropped = {name.text for name in entry.intermediate}
    for output in entry.signature.outputs:
        if output.name in sources:
            continue
        message = f"output {output.name!r} is not the gradient of an input in 'forward'"
        if output.name in dropped:
            report.warning(output.location, message)
        else:
            # Paddle never generates an entry whose op is elsewhere, so such an entry only warns.
            tell = report.error if has_op else report.warning
            tell(output.location, message + suggest(output.name, sources))

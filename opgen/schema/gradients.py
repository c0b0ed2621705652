"""Checks a backward entry's arguments and outputs against its own `forward` line."""

from opgen.schema.model import Arg, Entry, Output, Signature
from opgen.schema.report import Report, suggest
from opgen.schema.types import UNKNOWN, agree


def check_gradient(entry: Entry, forward: Signature, is_reached: bool, report: Report) -> None:
    """`is_reached` is false for an entry whose op is elsewhere, which Paddle never generates."""
    _check_inputs(entry, forward, report)
    _check_attributes(entry, forward, report)
    _check_outputs(entry, forward, is_reached, report)


def _tensors(forward: Signature) -> list[Arg]:
    return [arg for arg in forward.args if arg.is_tensor or arg.type is UNKNOWN]


def _check_inputs(entry: Entry, forward: Signature, report: Report) -> None:
    tensors: list[Arg | Output] = [*_tensors(forward), *forward.outputs]
    saved = {tensor.name: tensor for tensor in tensors}
    gradients = {f"{output.name}_grad": output for output in forward.outputs}
    sources = saved | gradients
    gradient = None
    for arg in entry.signature.inputs:
        if arg.name not in sources:
            report.error(
                arg.location,
                f"input {arg.name!r} is not a tensor in 'forward' or the gradient of one of its "
                f"outputs{suggest(arg.name, sources)}",
            )
            continue
        _check_list(arg, sources[arg.name], report)
        if arg.name in gradients:
            gradient = arg
        elif gradient:
            message = f"saved tensor {arg.name!r} comes after gradient {gradient.name!r}"
            report.warning(arg.location, message)
            gradient = None


def _check_attributes(entry: Entry, forward: Signature, report: Report) -> None:
    sources = {arg.name: arg for arg in forward.attributes}
    for arg in entry.signature.attributes:
        source = sources.get(arg.name)
        if source and not agree(arg.type, source.type):
            report.error(
                arg.location,
                f"attribute {arg.name!r} is {arg.type.spelling!r} here, "
                f"but {source.type.spelling!r} in 'forward'",
            )
        elif not source and not arg.default and arg.type is not UNKNOWN:
            message = f"attribute {arg.name!r} is not in 'forward' and has no default"
            report.error(arg.location, message + suggest(arg.name, sources))


def _check_outputs(entry: Entry, forward: Signature, is_reached: bool, report: Report) -> None:
    sources = {f"{arg.name}_grad": arg for arg in _tensors(forward)}
    dropped = {name.text for name in entry.intermediate}
    for output in entry.signature.outputs:
        if output.name in sources:
            _check_list(output, sources[output.name], report)
            continue
        message = f"output {output.name!r} is not the gradient of an input in 'forward'"
        tell = report.error if is_reached and output.name not in dropped else report.warning
        tell(output.location, message + suggest(output.name, sources))


def _check_list(tensor: Arg | Output, source: Arg | Output, report: Report) -> None:
    here, there = _spelling(tensor), _spelling(source)
    if here != there and there != UNKNOWN.spelling:
        message = f"{tensor.name!r} is {here!r}, but {source.name!r} in 'forward' is {there!r}"
        report.error(tensor.location, message)


def _spelling(tensor: Arg | Output) -> str:
    return tensor.type.spelling if isinstance(tensor, Arg) else tensor.spelling

"""Checks the `backward` and `forward` links between the entries of a namespace."""

from collections.abc import Mapping, Sequence

from opgen.diagnostics import counted
from opgen.schema.entry import PartialEntry
from opgen.schema.gradients import check_gradient_names, check_gradient_types
from opgen.schema.model import Arg, Forward, Name
from opgen.schema.report import Findings
from opgen.schema.types import UNKNOWN, agree

_ByName = Mapping[str, PartialEntry]


def check_links(drafts: _ByName, is_complete: bool) -> None:
    """Checks all links.

    `is_complete` is false if some entry could not be read. An unknown name is then not reported,
    since it may be the name of that entry.
    """
    # The intended target of a broken link is the entry that links back, and the hint names it.
    by_backward = {d.entry.backward.text: d for d in drafts.values() if d.entry.backward}
    by_forward = {d.entry.forward.op.text: d for d in drafts.values() if d.entry.forward}
    for name, draft in drafts.items():
        entry = draft.entry
        if entry.backward and (is_complete or entry.backward.text in drafts):
            _check_backward(draft, entry.backward, drafts, by_forward.get(name))
        if entry.forward:
            op, owner = drafts.get(entry.forward.op.text), by_backward.get(name)
            if op:
                _check_link_back(draft, entry.forward.op, op, drafts)
            elif is_complete:
                hint = f" (did you mean {owner.entry.name!r}?)" if owner else ""
                message = f"unknown forward op {entry.forward.op.text!r}{hint}"
                draft.report.warning(entry.forward.op.location, message)
            _check_signatures(draft, entry.forward, _owner(draft, drafts) or owner or op)
    _check_cycles(drafts)


def _check_backward(
    draft: PartialEntry, link: Name, drafts: _ByName, claimant: PartialEntry | None
) -> None:
    """Checks a `backward` link. `claimant` is the backward entry whose `forward` names `draft`."""
    target = drafts.get(link.text)
    hint = f" (did you mean {claimant.entry.name!r}?)" if claimant else ""
    if not target:
        # Paddle writes some gradients by hand, so a target that is simply absent is allowed.
        tell = draft.report.error if claimant else draft.report.warning
        tell(link.location, f"unknown backward entry {link.text!r}{hint}")
    elif not target.is_backward:
        if target.entry.name == draft.entry.name or not target.report.error_count:
            draft.report.error(link.location, f"{link.text!r} is not a 'backward_op' entry{hint}")
    elif (other := _owner(target, drafts)) and other is not draft:
        message = f"{link.text!r} is the backward entry of {other.entry.name!r}{hint}"
        draft.report.error(link.location, message)


def _owner(backward: PartialEntry, drafts: _ByName) -> PartialEntry | None:
    """Returns the entry that is linked to `backward` in both directions, if there is one."""
    forward = backward.entry.forward
    op = drafts.get(forward.op.text) if forward else None
    link = op.entry.backward if op else None
    return op if link and link.text == backward.entry.name else None


def _check_link_back(draft: PartialEntry, link: Name, op: PartialEntry, drafts: _ByName) -> None:
    backward = op.entry.backward
    if not backward:
        if not op.report.error_count:
            draft.report.warning(link.location, f"{link.text!r} has no 'backward' key")
        return
    # If the op's own link is broken, the error is reported at that link instead.
    rival = drafts.get(backward.text)
    if rival and rival is not draft and _owner(rival, drafts) is op:
        message = f"the backward entry of {link.text!r} is {backward.text!r}, not this one"
        draft.report.error(link.location, message)


def _check_signatures(draft: PartialEntry, forward: Forward, op: PartialEntry | None) -> None:
    report, errors_before = draft.report, draft.report.error_count
    if op and op.has_signature:
        _check_fit(forward, op, report)
        if len(forward.signature.outputs) < len(op.entry.signature.outputs):
            # The names of the outputs that were left out cannot be known.
            return
    if draft.has_signature:
        fits = report.error_count == errors_before
        signature = forward.signature
        check_gradient_names(draft.entry, signature, op is not None, report)
        if fits:
            check_gradient_types(draft.entry, signature, report)


def _check_fit(forward: Forward, op: PartialEntry, report: Findings) -> None:
    """Compares `forward` with the op by position. `forward` may leave out trailing arguments."""
    ours, theirs, name = forward.signature, op.entry.signature, op.entry.name
    if all(arg.type is not UNKNOWN for arg in ours.args + theirs.args):
        _check_args("input", ours.inputs, theirs.inputs, name, report)
        _check_args("attribute", ours.attributes, theirs.attributes, name, report)
    if len(ours.outputs) != len(theirs.outputs):
        listed = counted(len(ours.outputs), "output")
        message = f"'forward' has {listed}, but {name!r} has {len(theirs.outputs)}"
        report.error(ours.outputs[-1].location, message)
        return
    for output, original in zip(ours.outputs, theirs.outputs, strict=True):
        if output.is_list != original.is_list:
            message = f"output {output.name!r} is {output.spelling!r} in 'forward'"
            report.error(output.location, f"{message}, but {original.spelling!r} in {name!r}")


def _check_args(
    what: str, ours: Sequence[Arg], theirs: Sequence[Arg], op: str, report: Findings
) -> None:
    if len(ours) > len(theirs):
        message = f"'forward' has {counted(len(ours), what)}, but {op!r} has {len(theirs)}"
        report.error(ours[len(theirs)].location, message)
        return
    for arg, original in zip(ours, theirs, strict=False):
        if not agree(arg.type, original.type):
            message = f"{what} {arg.name!r} is {arg.type.spelling!r} in 'forward'"
            expected = f"'{original.type.spelling} {original.name}'"
            report.error(arg.location, f"{message}, but {op!r} has {expected} in its place")
            # One missing argument shifts all later ones, so only the first mismatch is reported.
            return
        is_moved = any(arg.name == other.name for other in theirs)
        if arg.name != original.name and (not arg.is_tensor or is_moved):
            message = f"{what} {arg.name!r} in 'forward' stands for {original.name!r} of {op!r}"
            report.warning(arg.location, message)


def _check_cycles(drafts: _ByName) -> None:
    """Reports any chain of `backward` links that leads back to an entry in the chain."""
    first_reached_from: dict[str, str] = {}
    for start, draft in drafts.items():
        while draft.entry.name not in first_reached_from:
            first_reached_from[draft.entry.name] = start
            link = draft.entry.backward
            if not link or link.text not in drafts or draft.report.error_count:
                break
            if first_reached_from.get(link.text) == start:
                draft.report.error(link.location, f"'backward' leads back to {link.text!r}")
            draft = drafts[link.text]

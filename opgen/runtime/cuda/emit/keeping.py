"""Chooses what a thread keeps in registers from one sweep over a row to the next."""

from collections.abc import Collection, Sequence

from opgen.language import dtypes
from opgen.language.symbols import Primitive
from opgen.runtime.cuda.graph import Expr, Read, Special, Sweep, first_met, ordered


def kept_after(sweeps: Sequence[Sweep], own: Collection[Expr], room: float) -> list[set[Expr]]:
    """Returns, for each sweep, the nodes whose values the later sweeps take from registers.

    The nodes in `own` differ at every element. A later sweep can start from the last values
    that it has in common with this one, or compute the cheap ones again from the inputs, which may
    be narrower. It does whichever takes fewer registers. In a tie it keeps the inputs, since their
    loads can then all be in flight at once. If either way takes more than `room` bytes for each
    element, it computes the costly values again too.
    """
    found: list[set[Expr]] = []
    kept: set[Expr] = set()
    # A total is known before its value is used, so a search for what is needed ends there.
    totals = {total for sweep in sweeps for total in sweep.totals}
    for number, sweep in enumerate(sweeps, 1):
        later = [root for other in sweeps[number:] for root in other.roots]
        computed = ordered(sweep.roots, kept | totals)
        known = kept | {node for node in computed if node in own and _fits(node)}
        costly = kept | set(filter(_is_costly, known))
        inputs = kept | {node for node in known if isinstance(node.op, Read)}
        choices = [c.intersection(first_met(later, c | totals)) for c in (costly, known, inputs)]
        kept = min(choices[:2], key=_bytes)
        kept = kept if _bytes(kept) <= room else min(choices, key=_bytes)
        found.append(kept)
    return found


def _fits(node: Expr) -> bool:
    return node.type not in dtypes.WEAK


def _is_costly(node: Expr) -> bool:
    if isinstance(node.op, Primitive):
        return "i" not in node.op.kinds
    return isinstance(node.op, Read | Special)


def _bytes(nodes: set[Expr]) -> int:
    """Returns the bytes that nodes occupy. Inputs stay packed, and others fill whole registers."""
    packed = sum(dtypes.itemsize(n.dtype) for n in nodes if isinstance(n.op, Read))
    whole = sum(max(dtypes.itemsize(n.type), 4) for n in nodes if not isinstance(n.op, Read))
    return packed + whole

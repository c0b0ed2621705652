"""Implements `vjp`, which calls an op and returns its pullback."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from opgen.language.declarations import IndexedDeclaration
from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.runtime.call import registry, tracing
from opgen.runtime.call.arguments import each, map_tensors, picker, positional_args
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.keys import keep
from opgen.runtime.call.link import Link, Saved, has_written_gradient, is_transparent, link_of
from opgen.runtime.call.package import BaseOp, Package
from opgen.runtime.call.plans import Plans

Pullback = Callable[..., tuple[Any, ...]]
_MOST_LAYOUTS = 256


def vjp(
    package: Package, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Any, Pullback]:
    op, in_place = package.op_of(function)
    link, key = link_of(op), None
    if not kwargs and not in_place and len(args) == len(op.args):
        key = cast(Plans, op).key_of(tuple(args))
        if again := link.calls.get(key):
            return again(tuple(args))
    if unknown := {"out", "needs", "like"} & {*kwargs} - {arg.name for arg in op.args}:
        raise TypeError(f"{op.name}: vjp does not take {unknown.pop()}=")
    checked = op.check(positional_args(function, args, kwargs))
    backend = registry.owner(op, checked)
    targets = op.targets(checked) if in_place else None
    if _is_recorded(op) and not any(map(each, targets or ())):
        # Recording this call spares a second run of it, which would draw other random numbers.
        kept, pull = tracing.load("running").recorded(
            backend, op, checked, list(map(link.gives, range(len(op.tensors))))
        )
        metas = [map_tensors(backend.meta, item) for item in kept]
        return op.public(kept), _pullback(link, backend, {}, metas, backend.first_array(kept), pull)
    overwritten = [item for target in targets or () for item in each(target) if backend.owns(item)]
    before = _save(link, backend, link.values(checked, [None] * len(op.outputs)), overwritten)
    results = op.run(checked, targets)
    saved = _save(link, backend, link.values(list(checked), results), [])
    saved |= {name: value for name, value in before.items() if name not in link.names.outputs}
    # The pullback holds only what the entry names, so that every other array can be freed.
    layout = _Layout(link, backend, saved, checked, results)
    tensors = zip(op.tensors, args, checked, strict=False)
    if key is not None and all(given is kept and not arg.is_list for arg, given, kept in tensors):
        keep(link.calls, key, layout.repeater(saved), _MOST_LAYOUTS)
    return op.public(results), layout.pullback(link.arranger(saved, ())[0])


def _is_recorded(op: BaseOp) -> bool:
    """Returns whether a gradient needs what the call computes. One indexed formula's does not."""
    if not is_transparent(op) or has_written_gradient(op):
        return False
    source = getattr(op.kernel, "source", None)
    return not (op.backward and source and isinstance(op.package.find(source), IndexedDeclaration))


class _Layout:
    """What the pullbacks of all calls with the same layouts share."""

    def __init__(
        self, link: Link, backend: Backend, saved: Saved, args: Any, results: Sequence[Any]
    ) -> None:
        self.link, self.backend, op = link, backend, link.op
        self.metas = [map_tensors(backend.meta, item) for item in results]
        self.absent = [k for k in link.unsaved_optionals if args[k] is None]
        incoming = [f"{name}_grad" for name in op.visible(link.names.outputs)]
        self.arrange = link.arranger(saved, incoming)[1]
        # Gradients with the same layouts as the results need no other check.
        self.counts, self.fingerprint = np.full(2, len(incoming), np.int64), op.fingerprint
        hidden = (k for k, output in enumerate(op.outputs) if output.intermediate)
        is_plain = not any(map(link.requires, hidden))
        # The backward op's key describes the gradients too, if it takes them all.
        taken = {arg.name for arg in link.backward.tensors}
        self.count = len(incoming) if taken.issuperset(incoming) else None
        # These are the key and the plan of a backward call whose gradients passed the check.
        self.checked: tuple[Any, Any] = False, None
        self.usual = is_plain and self.fingerprint(op.visible(results), self.counts)

    def pullback(self, known: tuple[Any, ...]) -> Pullback:
        """Returns the pullback of a call, given the backward entry's known arguments."""
        link, backward = self.link, cast(Plans, self.link.backward)

        def pullback(*grads: Any) -> tuple[Any, ...]:
            """Takes a gradient per result, None for zeros, and returns one per tensor input."""
            if len(grads) == self.count:
                args = self.arrange(known + grads)
                key, plan = self.checked
                if backward.fingerprint(args, backward.keyed) == key:
                    return link.by_input(plan(args, None))
            if self.usual and self.fingerprint(grads, self.counts) == self.usual:
                args = self.arrange(known + grads)
                results = backward.run(args)
                self.checked = backward.found(args) or self.checked
                return link.by_input(results)
            saved = dict(zip((arg.name for arg in link.backward.args), known, strict=True))
            return _pullback(link, self.backend, saved, self.metas)(*grads)

        return _marked(_without(self.absent, pullback) if self.absent else pullback)

    def repeater(self, saved: Saved) -> Callable[[tuple[Any, ...]], tuple[Any, Pullback]]:
        """Returns a `vjp` for these layouts and attributes, which checks nothing again."""
        link, op = self.link, self.link.op
        count = len(op.args) + len(op.outputs)
        sources = link.values(range(len(op.args)), range(len(op.args), count))
        places, fixed = [], list[Any]()
        for arg, value in zip(link.backward.args, link.arranger(saved, ())[0], strict=True):
            source = sources.get(arg.name)
            if source is not None and (
                (link.reads(arg.name) and arg.is_tensor) or _varies(op, source)
            ):
                places.append(source)
            else:
                places.append(count + len(fixed))
                fixed.append(value)
        pick = picker(places)

        def again(args: tuple[Any, ...]) -> tuple[Any, Pullback]:
            results = op.run(args)
            return op.public(results), self.pullback(pick((*args, *results, *fixed)))

        return again


def _marked(pullback: Pullback) -> Pullback:
    """Gives a pullback the marks of `vjp`, which tell a framework's compiler to leave it alone."""
    pullback.__dict__ = vjp.__dict__.copy()
    return pullback


def _varies(op: BaseOp, position: int) -> bool:
    return position < len(op.args) and op.args[position].varies


def _without(absent: Sequence[int], pullback: Pullback) -> Pullback:
    """Returns a pullback that gives None for the tensor inputs at these positions."""
    return lambda *grads: tuple(None if k in absent else g for k, g in enumerate(pullback(*grads)))


def _save(link: Link, backend: Backend, values: Saved, overwritten: list[Any]) -> Saved:
    def kept(item: Any, shape_only: bool) -> Any:
        if is_number(item) or isinstance(item, Meta):
            return item
        if shape_only:
            return backend.meta(item)
        is_lost = any(backend.may_overlap(item, target) for target in overwritten)
        return backend.clone(item) if is_lost else item

    return values | {
        arg.name: map_tensors(lambda item, arg=arg: kept(item, arg.shape_only), values[arg.name])  # type: ignore[misc]
        for arg in link.backward.tensors
        if arg.name in values
    }


def _pullback(
    link: Link,
    backend: Backend,
    saved: Saved,
    metas: Sequence[Any],
    first: Any = None,
    pull: Callable[[Sequence[Any]], tuple[Any, ...]] | None = None,
) -> Pullback:
    """Returns a pullback that checks and completes its gradients."""
    op, visible = link.op, link.op.visible(link.op.outputs)

    def pullback(*grads: Any) -> tuple[Any, ...]:
        """Takes a gradient per result, None for zeros, and returns one per tensor input."""
        if len(visible) > 1 and len(grads) == 1 and isinstance(grads[0], tuple):
            grads = grads[0]
        if len(grads) != len(visible):
            names = ", ".join(output.name for output in visible)
            raise TypeError(f"{op.name}: the pullback takes a gradient for each of {names}")
        given = iter(grads)
        incoming = [None if output.intermediate else next(given) for output in op.outputs]
        like = backend.first_array([*grads, *saved.values(), first])
        for position, (grad, meta) in enumerate(zip(incoming, metas, strict=True)):
            if grad is None and link.requires(position):
                incoming[position] = map_tensors(lambda item: backend.full(item, 0, like), meta)
            elif is_number(grad) and isinstance(meta, Meta):
                incoming[position] = backend.full(meta, grad, like)
            elif grad is not None and meta is not None:
                if isinstance(grad, list | tuple) and isinstance(meta, Meta):
                    grad = incoming[position] = backend.from_numpy(np.array(grad, meta.dtype), like)
                _check_shape(op, op.outputs[position].name, grad, meta)
        return pull(incoming) if pull else link.gradients(saved, incoming)

    return _marked(pullback)


def _check_shape(op: BaseOp, name: str, grad: Any, meta: Any) -> None:
    actual = map_tensors(lambda item: tuple(getattr(item, "shape", ())), grad)
    expected = map_tensors(lambda item: item.shape, meta)
    if actual != expected:
        where = f"{op.name}: the gradient of {name}"
        raise ValueError(f"{where} must have shape {expected}, not {actual}")

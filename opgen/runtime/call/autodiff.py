"""Links an op's call to its backward entry: what to save, and how to call the gradient."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.runtime.call import registry
from opgen.runtime.call.arguments import Picker, each, map_tensors, picker, positional_args
from opgen.runtime.call.backend import Backend
from opgen.runtime.call.package import BaseOp, Package, python_name

Pullback = Callable[..., tuple[Any, ...]]
Saved = dict[str, Any]


class Link:
    """An op and its backward entry, matched by position as Paddle matches them."""

    def __init__(self, op: BaseOp) -> None:
        if op.backward is None:
            raise NotImplementedError(f"{op.name} has no gradient: {op.no_gradient}")
        self.op = op
        self.backward = op.package.ops[op.backward]
        assert self.backward.forward is not None
        self.names = self.backward.forward
        self._incoming = [f"{name}_grad" for name in self.names.outputs]
        self._takes = {arg.name: arg for arg in self.backward.args}
        function = getattr(op.package.module, python_name(self.backward.name))
        parameters = inspect.signature(function).parameters
        self._defaults = {name: parameters[python_name(name)].default for name in self._takes}
        # `_sources[k]` is the position of the input whose gradient is the entry's output k.
        inputs = [f"{name}_grad" for name in self.names.args[: len(op.tensors)]]
        self._sources = [
            inputs.index(output.name) if output.name in inputs else None
            for output in self.backward.outputs
        ]
        # This turns the backward entry's outputs into a gradient or None for each tensor input.
        self.by_input: Callable[[Sequence[Any]], tuple[Any, ...]] = tuple
        if self._sources != list(range(len(op.tensors))):
            pick = picker([[*self._sources, k].index(k) for k in range(len(op.tensors))])
            self.by_input = lambda results: pick((*results, None))

    def values(self, args: Sequence[Any], results: Sequence[Any]) -> Saved:
        """Returns the forward call's values that the backward entry takes, under its names."""
        known = dict(zip(self.names.args, args, strict=False))
        known |= dict(zip(self.names.outputs, results, strict=True))
        return {name: known[name] for name in self._takes if name in known}

    def gradients(
        self, saved: Saved, incoming: Sequence[Any], needs: Sequence[bool] | None = None
    ) -> tuple[Any, ...]:
        """Returns a gradient per tensor input, given one per output. `needs` is per input."""
        wanted = None
        if needs is not None:
            wanted = tuple(source is not None and needs[source] for source in self._sources)
        known, arrange = self.arranger(saved, self._incoming)
        return self.by_input(self.backward.run(arrange((*known, *incoming)), None, wanted))

    def arranger(self, saved: Saved, incoming: Sequence[str]) -> tuple[tuple[Any, ...], Picker]:
        """Returns the backward entry's known arguments, and a function that completes them.

        The function takes the known arguments followed by the gradients named in `incoming`, and
        returns the entry's arguments in order. Any other gradient is None.
        """
        known = self._defaults | saved | dict.fromkeys(self._incoming)
        positions = [
            len(self._takes) + incoming.index(name) if name in incoming else k
            for k, name in enumerate(self._takes)
        ]
        return tuple(known[name] for name in self._takes), picker(positions)

    def reads(self, name: str) -> bool:
        """Returns whether the backward entry reads the elements of its argument `name`."""
        return name in self._takes and not self._takes[name].shape_only

    def gives(self, position: int) -> bool:
        """Returns whether the backward entry has a gradient for the op's input at `position`."""
        return position in self._sources

    def accepts(self, position: int) -> bool:
        """Returns whether the backward entry takes a gradient for the output at `position`."""
        return self._incoming[position] in self._takes

    def requires(self, position: int) -> bool:
        """Returns whether the backward entry needs a gradient for the output at `position`."""
        return self.accepts(position) and not self._takes[self._incoming[position]].optional


link_of = functools.cache(Link)


def vjp(
    package: Package, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Any, Pullback]:
    op, in_place = package.op_of(function)
    link = link_of(op)
    if unknown := {"out", "needs"} & {*kwargs} - {arg.name for arg in op.args}:
        raise TypeError(f"{op.name}: vjp does not take {unknown.pop()}=")
    checked = op.check(positional_args(function, args, kwargs))
    backend = registry.owner(op, checked)
    targets = op.targets(checked) if in_place else None
    overwritten = [item for target in targets or () for item in each(target) if backend.owns(item)]
    before = _save(link, backend, link.values(checked, [None] * len(op.outputs)), overwritten)
    results = op.run(checked, targets)
    saved = _save(link, backend, link.values(list(checked), results), [])
    saved |= {name: value for name, value in before.items() if name not in link.names.outputs}
    # The pullback holds only what the entry names, so that every other array can be freed.
    return op.public(results), _pullback(link, backend, saved, results)


def _save(link: Link, backend: Backend, values: Saved, overwritten: list[Any]) -> Saved:
    def keep(item: Any, shape_only: bool) -> Any:
        if is_number(item) or isinstance(item, Meta):
            return item
        if shape_only:
            return backend.meta(item)
        is_lost = any(backend.may_overlap(item, target) for target in overwritten)
        return backend.clone(item) if is_lost else item

    return values | {
        arg.name: map_tensors(lambda item, arg=arg: keep(item, arg.shape_only), values[arg.name])  # type: ignore[misc]
        for arg in link.backward.tensors
        if arg.name in values
    }


def _pullback(link: Link, backend: Backend, saved: Saved, results: Sequence[Any]) -> Pullback:
    op = link.op
    visible, metas = op.visible(op.outputs), [map_tensors(backend.meta, item) for item in results]
    # Gradients that are NumPy arrays with the same layouts as the results need no other check.
    counts, fingerprint = np.full(2, len(visible), np.int64), op.fingerprint
    hidden = (k for k, output in enumerate(op.outputs) if output.intermediate)
    usual = None if any(map(link.requires, hidden)) else fingerprint(op.visible(results), counts)
    known, arrange = link.arranger(saved, [f"{n}_grad" for n in op.visible(link.names.outputs)])
    run, by_input = link.backward.run, link.by_input

    def pullback(*grads: Any) -> tuple[Any, ...]:
        """Takes a gradient per result, None for zeros, and returns one per tensor input."""
        if usual and fingerprint(grads, counts) == usual:
            return by_input(run(arrange(known + grads)))
        if len(visible) > 1 and len(grads) == 1 and isinstance(grads[0], tuple):
            grads = grads[0]
        if len(grads) != len(visible):
            names = ", ".join(output.name for output in visible)
            raise TypeError(f"{op.name}: the pullback takes a gradient for each of {names}")
        given = iter(grads)
        incoming = [None if output.intermediate else next(given) for output in op.outputs]
        like = backend.first_array([*grads, *saved.values()])
        for position, (grad, meta) in enumerate(zip(incoming, metas, strict=True)):
            if grad is None and link.requires(position):
                incoming[position] = map_tensors(lambda item: backend.full(item, 0, like), meta)
            elif is_number(grad) and isinstance(meta, Meta):
                incoming[position] = backend.full(meta, grad, like)
            elif grad is not None and meta is not None:
                _check_shape(op, op.outputs[position].name, grad, meta)
        return link.gradients(saved, incoming)

    return pullback


def _check_shape(op: BaseOp, name: str, grad: Any, meta: Any) -> None:
    actual = map_tensors(lambda item: tuple(getattr(item, "shape", ())), grad)
    expected = map_tensors(lambda item: item.shape, meta)
    if actual != expected:
        where = f"{op.name}: the gradient of {name}"
        raise ValueError(f"{where} must have shape {expected}, not {actual}")

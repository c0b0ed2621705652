"""Runs a traced composite: by replaying one trace, or by tracing each call if values decide."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from opgen.language.dtypes import is_number
from opgen.language.meta import Meta
from opgen.runtime.call.arguments import each, map_tensors, picker
from opgen.runtime.call.arrays import Arrays, Outs, Run, WriteCheck
from opgen.runtime.call.delivery import write_outs
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import Call, in_context, resolve
from opgen.runtime.call.tracing import program, pullback
from opgen.runtime.call.tracing.calls import Recorder
from opgen.runtime.call.tracing.instructions import Instruction
from opgen.runtime.call.tracing.replaying import Player
from opgen.runtime.call.tracing.trace import NO_VALUE, NeedsValues

# A plan keeps a trace for this many values of the Python numbers that its composite reads.
_MOST_TRACES = 64
# If a trace's arrays have more bytes than this, Python's share of a replay's time is small.
_MOST_RELINKED = 4 << 20
_REDRAWN = (
    "its forward op draws new random numbers at each call, so this entry cannot repeat them: pass "
    "the op a seed, or differentiate it with vjp or autograd, which needs traced=True on a "
    "composite that has an infer-meta function"
)
_Convert = Callable[[Run], Run | None]


class WritesViews(NotImplementedError):
    """The composite writes into views, which the back end's arrays do not have."""


def plan_traced(backend: Arrays, call: Call, args: tuple[Any, ...]) -> Run:
    try:
        return _Replay(backend, call, args, knows_numbers=False).run
    except NeedsValues:
        count = len(call.op.tensors)

    @lru_cache(_MOST_TRACES)
    def replay_of(key: "_ByNumbers") -> Run | None:
        try:
            return _Replay(backend, call, key.take(), knows_numbers=True).run
        except NeedsValues:
            return None

    def run(args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        key = _ByNumbers(args, count)
        if replay := replay_of(key):
            return replay(args, outs)
        results = _Execution(backend, call, args).results
        return results if outs is None else write_outs(backend, call.op, results, outs)

    return run


def relinked(plan: Run, args: tuple[Any, ...], outs: Outs, convert: _Convert) -> Run | None:
    """Returns a plan that only calls `convert`'s form of the native function that `plan` linked.

    It serves calls whose arrays have these layouts and overlap as these do. If there are `outs`,
    `convert` must give None for a function that makes a result. If there are none, this may run
    the trace once, so that it links.
    """
    replay = getattr(plan, "__self__", None)
    if not isinstance(replay, _Replay):
        return None
    return replay.relinked_writer(args, outs, convert) if outs else replay.relinked(args, convert)


def shortened(plan: Run) -> Run:
    """Returns a plan for calls with no `outs`, which is quicker if `plan` is a chain of views."""
    replay = getattr(plan, "__self__", None)
    return (isinstance(replay, _Replay) and replay.chain()) or plan


def settled(plan: Run, args: tuple[Any, ...], outs: tuple[Any, ...]) -> Run:
    """Returns a plan that checks no `outs`, for calls whose arrays overlap exactly as these do."""
    replay = getattr(plan, "__self__", None)
    return (isinstance(replay, _Replay) and replay.settled(args, outs)) or plan


def is_worth_linking(plan: Run) -> bool:
    """Returns whether a plan replays a small trace that calls only kernels and writes no input."""
    replay = getattr(plan, "__self__", None)
    return isinstance(replay, _Replay) and replay.is_worth_linking


class _ByNumbers(str):
    """A key made of the numbers that a call passes as tensors. It carries the arguments."""

    def __new__(cls, args: tuple[Any, ...], count: int) -> "_ByNumbers":
        key = super().__new__(cls, [item for item in _flat(args[:count]) if is_number(item)])
        vars(key)["args"] = args
        return key

    def take(self) -> tuple[Any, ...]:
        """Returns the arguments and forgets them, so that a cache keeps no array alive."""
        return vars(self).pop("args")


def _flat(values: Sequence[Any]) -> list[Any]:
    items: list[Any] = []
    for value in values:
        if isinstance(value, (list, tuple)):
            items += value
        elif value is not None:
            items.append(value)
    return items


@contextmanager
def _tracing(recorder: Recorder, call: Call) -> Iterator[None]:
    try:
        with recorder.recording():
            yield
    except (TypeError, ValueError, NotImplementedError) as error:
        raise in_context(error, call.op, call.args) from error


def _check_writes(
    backend: Arrays, op: BaseOp, recorder: Recorder, steps: Sequence[Instruction]
) -> None:
    if backend.has_views:
        return
    # A view that is a copy neither passes a write on to its base, nor sees one.
    memory, viewed = recorder.memory, set[int]()
    for step in steps:
        if step.kind == "view":
            viewed.add(memory[step.reads[0]].base)
        if any(memory[slot].base in viewed for slot in step.targets if slot in memory):
            raise WritesViews(f"{op.name} writes into views of its result, which these arrays lack")


class _Replay:
    """One trace of a composite, which serves every call with the same shapes and attributes."""

    def __init__(self, backend: Arrays, call: Call, args: Sequence[Any], knows_numbers: bool):
        self.backend, self.op, self.recorder = backend, call.op, Recorder()
        op, recorder = self.op, self.recorder
        if backend.is_at_hand(backend.first_array(args)):
            recorder.refusal = f"{op.name}: "
        with recorder.batched():
            self.passed = recorder.arguments(op, call.args.values(), args)
        self.given = list(recorder.given)
        if not knows_numbers:
            recorder.numbers.clear()
        with _tracing(recorder, call):
            self.results = recorder.finish(call, recorder.body(op, self.passed))
            slots = list(map(recorder.slot_of, self.results))
            self.steps = program.pruned(recorder, slots)
            self._check(args)
        _check_writes(backend, op, recorder, self.steps)
        self._functional = Player(backend, recorder, self.steps, self.given, slots)
        self._results, self._count = slots, len(op.tensors)
        self._is_flat = len(self.given) == self._count and not any(a.is_list for a in op.tensors)
        self._checks: dict[Any, WriteCheck] = {}
        self._forwarding = cache(self._forwarding)  # type: ignore[method-assign]
        recorder.tape.clear()

    def _check(self, args: Sequence[Any]) -> None:
        if any(self.recorder.redrawn.intersection(step.results) for step in self.steps):
            raise NotImplementedError(_REDRAWN)
        read, slots = {slot for step in self.steps for slot in step.reads}, iter(self.given)
        for arg, value in zip(self.op.tensors, args, strict=False):
            for item, slot in zip(each(value), slots, strict=False):
                if isinstance(item, Meta) and slot in read:
                    raise TypeError(f"it reads {arg.name}, which must not be in no_need_buffer")

    def run(self, args: tuple[Any, ...], outs: Outs) -> Sequence[Any]:
        inputs = args if self._is_flat else tuple(_flat(args[: self._count]))
        if outs is None:
            return self._functional.run(inputs)
        inputs, outs = inputs[: len(self.given)], self._wanted(outs)
        if (player := self._writer(args, outs, targets := _flat(outs))) is None:
            return write_outs(self.backend, self.op, self._functional.run(inputs), outs)
        results = player.run((*inputs, *targets))
        return [made if out is None else out for out, made in zip(outs, results, strict=True)]

    def settled(self, args: tuple[Any, ...], outs: tuple[Any, ...]) -> Run | None:
        outs = self._wanted(outs)
        if (player := self._writer(args, outs, _flat(outs))) is None:
            return None
        count, given = self._count, [k for k, out in enumerate(outs) if out is not None]
        targets, length = picker(given), len(self.given)
        # The results are picked from the caller's arrays, followed by those that the player made.
        pick = picker([k if k in given else len(outs) + k for k in range(len(outs))])

        def run(args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
            made = player.run((*_flat(args[:count])[:length], *_flat(targets(outs))))
            return pick((*outs, *made))

        return run

    def chain(self) -> Run | None:
        """Returns a plan, if each step views the one before it and the last gives the result."""
        slots = [*self.given, *(slot for step in self.steps for slot in step.results)]
        links = [("view", (slot,)) for slot in slots[:-1]]
        is_chain = [(step.kind, step.reads) for step in self.steps] == links
        if not (is_chain and self._is_flat and self._results == slots[-1:]):
            return None
        views = [self.backend.viewer(*step.detail) for step in self.steps]

        def run(args: Sequence[Any], outs: Outs) -> Sequence[Any]:
            results = args[:1]
            for view in views:
                results = view(results[0])
            return results

        return run

    @property
    def is_worth_linking(self) -> bool:
        steps, memory, inputs = self.steps, self.recorder.memory, self.recorder.inputs
        return (
            self._functional.size <= _MOST_RELINKED
            and all(step.is_kernel for step in steps if step.kind in ("call", "require"))
            and not any(memory[slot].base in inputs for step in steps for slot in step.targets)
        )

    def relinked(self, args: tuple[Any, ...], convert: _Convert) -> Run | None:
        player, count = self._functional, self._count
        if player.linkage is None and self.is_worth_linking:
            player.run_and_link(tuple(_flat(args[:count])))
        linkage = player.linkage
        if not linkage or linkage.casts or not (native := convert(linkage.native)):
            return None
        linked = linkage.arranged(native)
        if self._is_flat:
            return lambda args, outs: linked(args)
        return lambda args, outs: linked(tuple(_flat(args[:count])))

    def relinked_writer(self, args: tuple[Any, ...], outs: Any, convert: _Convert) -> Run | None:
        outs = self._wanted(outs)
        player = self._writer(args, outs, _flat(outs))
        if not (player and player.linkage and (native := convert(player.linkage.native))):
            return None

        def run(args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
            outs = self._wanted(outs)
            native((*_flat(args[: self._count]), *_flat(outs)), None)
            return outs

        return run

    def _wanted(self, outs: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(None if r is None else out for out, r in zip(outs, self.results, strict=True))

    def _writer(self, args: tuple[Any, ...], outs: Any, targets: list[Any]) -> Player | None:
        """Returns the player that writes to the caller's arrays, unless one overlaps an input."""
        backend = self.backend
        updated = tuple(
            out is not None and out is target
            for out, target in zip(outs, self.op.targets(args), strict=True)
        )
        written = {id(out) for out, is_own in zip(outs, updated, strict=True) if is_own}
        rest = list(args[: self._count])
        for position, value in enumerate(rest):
            if id(value) in written:
                written.remove(id(value))
                rest[position] = None
        others, key = _flat(rest), (tuple(out is not None for out in outs), updated)
        if key not in self._checks:
            self._checks[key] = backend.write_check(targets, others)
        return self._forwarding(*key) if self._checks[key](targets, others) else None

    def _forwarding(self, given: tuple[bool, ...], updated: tuple[bool, ...]) -> Player:
        """Returns a player that takes the given outputs after the inputs, and returns the rest."""
        recorder, outs = self.recorder, []
        sources = self.op.targets(self.passed)
        for result, source, is_given, is_own in zip(
            self.results, sources, given, updated, strict=True
        ):
            for position, array in enumerate(each(result) if is_given else ()):
                outs.append(
                    (array, recorder.slot(), each(source)[position].slot if is_own else None)
                )
        pairs = zip(given, self._results, strict=True)
        kept = [recorder.slot(None) if flag else slot for flag, slot in pairs]
        # The caller gets its own lists back, so no list of those results is built.
        lists = {*self._results} - {*kept}
        steps = [s for s in self.steps if s.kind != "list" or s.results[0] not in lists]
        steps = program.forwarded(recorder, steps, outs)
        slots = [*self.given, *(slot for _, slot, _ in outs)]
        return Player(self.backend, recorder, steps, slots, kept)


class _Execution:
    """One call that is traced as it runs. The trace keeps every array, for a gradient to read."""

    def __init__(self, backend: Arrays, call: Call, args: Sequence[Any]) -> None:
        self.call, self.recorder = call, Recorder(backend, backend.first_array(args))
        recorder, self.backend, self._lock = self.recorder, backend, threading.Lock()
        if backend.is_at_hand(backend.first_array(args)):
            recorder.refusal = ""
        with _tracing(recorder, call):
            self.passed = recorder.arguments(call.op, call.args.values(), args)
            self.traced = recorder.finish(call, recorder.body(call.op, self.passed))
            if recorder.redrawn:
                raise NotImplementedError(_REDRAWN)
            self.results = self._values(self.traced)
        _check_writes(backend, call.op, recorder, recorder.instructions)

    def _values(self, traced: Sequence[Any]) -> list[Any]:
        values = [map_tensors(lambda a: self.recorder.values[a.slot], item) for item in traced]
        if any(value is NO_VALUE for value in _flat(values)):
            raise TypeError("it reads a tensor that is in no_need_buffer")
        return [map_tensors(self.backend.as_array, value) for value in values]

    def pull(self, gives: Sequence[bool], incoming: Sequence[Any]) -> tuple[Any, ...]:
        """Returns a gradient for each tensor input that `gives` flags, and None for the others."""
        recorder, backend, op = self.recorder, self.backend, self.call.op
        inputs = [value if flag else None for value, flag in zip(self.passed, gives, strict=False)]
        with self._lock, recorder.undone(), _tracing(recorder, self.call):
            start = len(recorder.values)
            traced = lambda grad: recorder.argument(op, "a gradient", backend.meta(grad), grad)  # noqa: E731
            grads = [map_tensors(traced, grad) for grad in incoming]
            found = pullback.pull(recorder, 0, self.traced, grads, inputs)
            results, taken = [], set[int]()
            for grad, value in zip(found, inputs, strict=True):
                pairs = zip(
                    each(pullback.with_zeros(recorder, grad, value)), each(value), strict=True
                )
                copies = self._values([recorder.owned(g, x.meta, start, taken) for g, x in pairs])
                results.append(copies if isinstance(value, list) else next(iter(copies), None))
        return tuple(results)


def recorded(
    backend: Arrays, op: BaseOp, args: Sequence[Any], gives: Sequence[bool]
) -> tuple[list[Any], Callable[[Sequence[Any]], tuple[Any, ...]]]:
    """Runs a composite, and returns its outputs and a function that pulls gradients back."""
    execution = _Execution(backend, resolve(op, args, backend.meta), args)
    return execution.results, lambda incoming: execution.pull(gives, incoming)

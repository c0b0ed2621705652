"""Prints the instructions that a traced composite replays, and finds the formulas' calls."""

from collections.abc import Iterator, Sequence
from typing import Any

from opgen.language.views import Step
from opgen.runtime.call.arrays import Needs, Outs
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.resolve import infer
from opgen.runtime.call.tracing.instructions import Instruction
from opgen.runtime.call.tracing.trace import NO_VALUE
from opgen.testing.rehearsal import CpuRehearsal, Recording, blank
from opgen.testing.verify.subject import flatten


def describe_trace(op: BaseOp, recording: Recording) -> Iterator[str]:
    """Yields a line for each instruction. The arrays between them are called t1, t2 and so on."""
    printer, batch = _Printer(op, recording), None
    for step in recording.steps:
        if line := printer.line(step):
            is_joined = step.batch is not None and step.batch == batch
            yield line + ", in the same batch" * is_joined
            batch = step.batch
    if recording.results is None:
        yield "the rest depends on the values of tensors, so it is traced anew at each call"
    elif not recording.steps:
        yield "nothing"


class _Printer:
    def __init__(self, op: BaseOp, recording: Recording) -> None:
        self.recorder, self.count = recording.recorder, 0
        tensors = {arg.name: value for arg, value in zip(op.tensors, recording.args, strict=False)}
        pairs = zip(self.recorder.given, flatten(tensors), strict=False)
        self.names: dict[int | None, str] = {slot: name for slot, (name, _) in pairs}
        outputs = zip(op.outputs, recording.results or (), strict=False)
        for name, array in flatten({output.name: result for output, result in outputs}):
            self.names.setdefault(array.slot, name)

    def name(self, slot: int | None) -> str:
        if slot in self.names:
            return self.names[slot]
        value = None if slot is None else self.recorder.values[slot]
        if value is not NO_VALUE:
            # The op reads only the shape and dtype of an array in angle brackets.
            return f"<{value}>" if hasattr(value, "shape") else repr(value)
        self.count += 1
        return self.names.setdefault(slot, f"t{self.count}")

    def made(self, slots: Sequence[int | None]) -> str:
        """Names new arrays, with their dtypes and shapes."""
        metas = self.recorder.metas
        named = ((self.name(slot), metas.get(slot)) for slot in slots if slot is not None)
        return ", ".join(f"{name}: {meta}" if meta else name for name, meta in named)

    def line(self, step: Instruction) -> str | None:
        """Returns the instruction in words, or None if it only makes a Python list."""
        if step.kind == "call":
            return self._call(step)
        if step.kind == "list":
            self.names[step.results[0]] = f"[{', '.join(map(self.name, step.reads))}]"
            return None
        source = self.name(step.reads[-1]) if step.reads and step.reads[-1] else ""
        made, target = self.made(step.results), ", ".join(map(self.name, step.targets))
        match step.kind:
            case "view":
                return f"view {source}{_as_python(step.detail[0])} as {made}"
            case "copy":
                return (
                    f"copy {source} into {target}" if target else f"copy {source} to a new {made}"
                )
            case "fill":
                return f"fill {target} with {step.detail}"
            case "require":
                return f"raise an error unless {source} is true: {step.detail}"
            case "empty":
                return f"allocate {made}"
            case "number":
                return f"store the number {source} in {made}"
            case "constant":
                return f"load a constant into {made}"
            case "seed":
                return f"draw a new seed into {made}"
            case _:
                return f"take {made} from {source}"

    def _call(self, step: Instruction) -> str:
        op = step.detail
        pairs = zip(op.args, map(self.name, step.reads), strict=False)
        args = ", ".join(text if arg.is_tensor else f"{arg.name}={text}" for arg, text in pairs)
        given = step.into or [None] * len(step.results)
        made = self.made([new for new, old in zip(step.results, given, strict=True) if old is None])
        targets = ", ".join(map(self.name, step.targets))
        effects = [f"to make {made}"] * bool(made) + [f"to write {targets}"] * bool(targets)
        return f"call {op.name}({args}) {' and '.join(effects)}"


def _as_python(step: Step) -> str:
    def item(key: Any) -> str:
        if not isinstance(key, slice):
            return repr(key)
        ends = ":".join("" if end is None else str(end) for end in (key.start, key.stop))
        return ends if key.step in (None, 1) else f"{ends}:{key.step}"

    if step.name == "index":
        return f"[{', '.join(map(item, step.args[0])) or '...'}]"
    return f".{step.name}({', '.join(map(repr, step.args))})"


class FormulaCalls(CpuRehearsal):
    """Notes the first call of each formula that a rehearsal reaches, and compiles nothing."""

    def __init__(self) -> None:
        self.calls: dict[BaseOp, tuple[tuple[Any, ...], Outs, Needs]] = {}

    def rehearse_formula(
        self, op: BaseOp, args: tuple[Any, ...], outs: Outs, needs: Needs
    ) -> Sequence[Any]:
        self.calls.setdefault(op, (args, outs, needs))
        metas = infer(op, args).wanting(needs).outputs.values()
        pairs = zip(outs or [None] * len(metas), metas, strict=True)
        return [blank(meta) if out is None and meta is not None else out for out, meta in pairs]

    def copier(self, meta: Any) -> Any:
        return lambda target, source: None

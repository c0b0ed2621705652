"""Traces a composite on made-up shapes, to learn what it returns and whether it has a gradient.

No kernel is compiled or run. The composite's entry is generated into a temporary package.
"""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opgen.codegen import tree
from opgen.codegen.bind import Binding
from opgen.codegen.bound import Bound
from opgen.codegen.project import Project
from opgen.codegen.settings import Settings
from opgen.language.arrays import Array
from opgen.language.meta import Meta
from opgen.language.sizes import explore
from opgen.runtime.call.arguments import each, map_tensors
from opgen.runtime.call.package import BaseOp
from opgen.runtime.call.tracing.calls import Recorder
from opgen.schema import Arg, Kind

# These errors say that the made-up call was wrong, and any other that the composite is.
WRONG_CALL = (ValueError, IndexError, ZeroDivisionError, AssertionError)
# Every axis of a call has one of these sizes. The large ones have many divisors.
_SIZES = (24, 2, 1920, 1)
_RANKS = (2, 3, 4, 1, 5, 0)
_MOST_MIXED = 200
_VALUES = {Kind.BOOL: False, Kind.INT: 2, Kind.FLOAT: 0.5, Kind.STR: "", Kind.DATA_TYPE: "float32"}


@dataclass(frozen=True)
class Trial:
    """A call that the composite accepts. Each tensor is a Meta, a list of them or None."""

    args: dict[str, Any]
    results: tuple[Any, ...]


@contextmanager
def generated(binding: Binding, name: str) -> Iterator[BaseOp]:
    """Yields an entry's op, from a package that lasts as long as the block."""
    with tempfile.TemporaryDirectory(prefix="opgen-") as folder:
        project = Project(Settings((), (), (), Path(folder) / "opgen_trial"), binding, ())
        tree.write(project.settings.out, project.files)
        yield project.import_package()._specs.package.ops[name]


def try_forward(op: BaseOp, bound: Bound) -> Trial:
    """Returns the first call that works. If none does, raises the most telling error."""
    errors: list[Exception] = []
    for wanted in ("float32", "complex64"):
        for args in _calls(bound, wanted):
            try:
                return Trial(args, _results(op, op.check(tuple(args.values()))))
            except Exception as error:
                errors.append(error)
    raise next((error for error in errors if not isinstance(error, WRONG_CALL)), errors[0])


def _results(op: BaseOp, args: tuple[Any, ...]) -> tuple[Any, ...]:
    def meta_of(item: Any) -> Meta:
        if not isinstance(item, Array | Meta) and not hasattr(item, "dtype"):
            raise TypeError(f"its results must be arrays or lists of them, not {item!r}")
        return item.meta if isinstance(item, Array) else Meta(item.shape, item.dtype)

    is_traced = getattr(op.kernel, "is_traced", False)
    result = _traced(Recorder.returned, op, args)[0] if is_traced else op.rule(*args)
    results = result if isinstance(result, tuple) else (result,)
    if not any(map(each, results)):
        raise ValueError("it returns no array")
    return tuple(map_tensors(meta_of, item) for item in results)


def try_gradient(op: BaseOp, trial: Trial) -> None:
    """Derives the gradient of the trial's call, and raises whatever prevents that."""
    assert op.forward is not None
    grads = zip((f"{name}_grad" for name in op.forward.outputs), trial.results, strict=True)
    known = trial.args | dict(grads)
    _, recorder = _traced(Recorder.body, op, op.check(tuple(known[arg.name] for arg in op.args)))
    if recorder.redrawn and not getattr(op.package.ops[op.forward.op].kernel, "is_traced", False):
        raise NotImplementedError("it draws new random numbers at each call, and lacks traced=True")


def _traced(run: Callable[..., Any], op: BaseOp, args: tuple[Any, ...]) -> tuple[Any, Recorder]:
    def trace() -> tuple[Any, Recorder]:
        recorder = Recorder()
        recorder.infers = True
        with recorder.recording():
            return run(recorder, op, recorder.arguments(op, args, args)), recorder

    return explore(trace)[0]


def _calls(bound: Bound, wanted: str) -> Iterator[dict[str, Any]]:
    """Yields calls whose tensors have one rank, and then calls in which their ranks differ."""
    signature = bound.entry.signature
    dtype_of = {
        name: next(t for t in (wanted, "float32", "int64", *group.dtypes) if t in group.dtypes)
        for group in bound.kernel.groups
        for name in group.tensors
    }
    count = len(signature.inputs)
    alike = ((size, (rank,) * count) for size in _SIZES for rank in _RANKS)
    others = itertools.product((1, 2, 0), repeat=max(count - 1, 0))
    mixed = ((_SIZES[0], (rank, *rest)) for rest in others for rank in _RANKS[:3])
    for size, ranks in itertools.chain(alike, itertools.islice(mixed, _MOST_MIXED)):
        rank, args = (*ranks, 2)[0], {}
        for arg, own in zip(signature.inputs, ranks, strict=False):
            meta = Meta((size,) * own, dtype_of[arg.name])
            args[arg.name] = [meta] * 3 if arg.type.is_list else meta
        yield args | {arg.name: _value(bound, arg, size, rank) for arg in signature.attributes}


def _value(bound: Bound, arg: Arg, size: int, rank: int) -> Any:
    """Returns an attribute's first value in `sample=`, its default, its first choice or a guess."""
    sample = getattr(bound.found and bound.found.declaration, "sample", None)
    known = list(sample.get(arg.name, ())) if isinstance(sample, Mapping) else []
    known += [arg.default.value] if arg.default else bound.choices.get(arg.name, ())
    by_name = {"axis": -1, "axes": -1, "shape": (size,) * rank, "perm": tuple(range(rank))}
    guess = by_name.get(arg.name, _VALUES.get(arg.type.kind))
    return (*known, (guess,) if arg.type.is_list and not isinstance(guess, tuple) else guess)[0]

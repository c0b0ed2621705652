"""What the CPU and CUDA back ends share: from a call to a job, and the rules on overlap."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from opgen.runtime import dtypes, spec
from opgen.runtime.arguments import each, is_number, map_tensors, number_converter
from opgen.runtime.backend import Backend, Outs, Run
from opgen.runtime.call import Call
from opgen.runtime.jit.source import read_source
from opgen.runtime.job import Job, Operand, Stage, aligned_strides, common_order, dense_strides
from opgen.runtime.meta import Meta, Shape, pad

if TYPE_CHECKING:
    from opgen.runtime.op import Op


class Layout(NamedTuple):
    # In bytes.
    strides: Shape
    swapped: bool = False


@dataclass(frozen=True)
class Program:
    # Takes the call's values: its arguments, then its outputs.
    execute: Callable[..., None]
    # Its launches in order, which say what is still to be read when an output is written.
    stages: Sequence[Stage]


class Device(Backend):
    """A back end that compiles the generated kernels in the package's folder called `folder`."""

    folder: str

    @abstractmethod
    def layout(self, array: Any) -> Layout: ...

    @abstractmethod
    def same_start(self, first: Any, second: Any) -> bool: ...

    @abstractmethod
    def allocator(self, meta: Meta, order: tuple[int, ...], like: Any) -> Callable[[], Any]:
        """Makes new arrays whose axes lie in memory in this order."""

    @abstractmethod
    def program(self, job: Job, values: Sequence[Any]) -> Program:
        """`values` are those of the call being planned, with None for arrays yet to be made."""

    def dtypes_of(self, op: "Op") -> tuple[str, ...]:
        return op.declared_dtypes

    def plan(
        self, op: "Op", args: tuple[Any, ...], outs: Outs, needs: Sequence[bool] | None
    ) -> Run:
        def plain(args: Sequence[Any]) -> tuple[Any, ...]:
            pairs = zip(op.args, args, strict=True)
            return tuple(map_tensors(self.as_array, v) if arg.is_tensor else v for arg, v in pairs)

        items = (item for value in args for item in each(value))
        if all(self.as_array(item) is item for item in items):
            return super().plan(op, args, outs, needs)
        wanted = None if needs is None else tuple(needs)
        return lambda args, outs: op.run(plain(args), outs, wanted)

    def plan_formula(self, call: Call, args: tuple[Any, ...], outs: Outs) -> Run:
        op = call.op
        if any(-1 in meta.shape for meta in call.args.values() if isinstance(meta, Meta)):
            raise ValueError(f"{op.name}: a Meta in place of an array must have no unknown size")
        given = outs or (None,) * len(op.outputs)
        builder = _JobBuilder(self, call, args)
        if builder.scattered:
            return lambda args, outs: self._run_on_copies(call, builder.scattered, args, outs)
        like = self.first_array(args + given)
        job, orders = builder.build(given)
        makers = [
            _nothing
            if meta is None
            else self.allocator(meta, orders[name], like)
            if out is None
            else None
            for (name, meta), out in zip(call.outputs.items(), given, strict=True)
        ]
        program = self.program(job, args + given)
        run = _runner(program.execute, builder.converters, makers)
        return run if outs is None else self._guard(call, job, program, run, given)

    def _run_on_copies(
        self, call: Call, slots: Sequence[int], args: Sequence[Any], outs: Outs
    ) -> Any:
        copies = tuple(self.clone(arg) if slot in slots else arg for slot, arg in enumerate(args))
        return call.op.run(copies, outs, tuple(meta is not None for meta in call.outputs.values()))

    def _guard(self, call: Call, job: Job, program: Program, run: Run, given: Sequence[Any]) -> Run:
        """Adds what must be checked on every call that writes to the caller's arrays."""
        op, count = call.op, len(call.args)
        written = [key for key in job.outputs if given[job.operands[key].slot - count] is not None]
        positions = [job.operands[key].slot - count for key in written]
        hazards = [
            (operand.slot, position, _may_share(job, program, key, target))
            for key, operand in job.operands.items()
            if operand.role in ("tensor", "row")
            for position, target in zip(positions, written, strict=True)
        ]
        may_overlap, same_start, check_targets = (
            self.may_overlap,
            self.same_start,
            self.check_targets,
        )

        def guarded(args: tuple[Any, ...], outs: Any) -> Sequence[Any]:
            check_targets(op, [outs[position] for position in positions])
            clashes = [
                slot
                for slot, position, is_safe in hazards
                if not (is_safe and args[slot] is outs[position])
                and may_overlap(args[slot], outs[position])
                and not (is_safe and same_start(args[slot], outs[position]))
            ]
            return self._run_on_copies(call, clashes, args, outs) if clashes else run(args, outs)

        return guarded


def _nothing() -> None:
    return None


def _runner(
    execute: Callable[..., None],
    converters: Sequence[tuple[int, Callable[[Any], Any]]],
    makers: Sequence[Callable[[], Any] | None],
) -> Run:
    def run(args: Any, outs: Any) -> Sequence[Any]:
        if converters:
            args = list(args)
            for slot, convert in converters:
                args[slot] = convert(args[slot])
        results = [make() if make else outs[k] for k, make in enumerate(makers)]
        execute(*args, *results)
        return results

    if converters or len(makers) > 1 or not (make_only := makers[0]):
        return run

    def run_commonest(args: Any, outs: Any) -> Sequence[Any]:
        result = make_only()
        execute(*args, result)
        return (result,)

    return run_commonest


def _may_share(job: Job, program: Program, source: str, target: str) -> bool:
    """Whether an output may be the very same array as an input: each element is read first."""
    read, written = job.operands[source], job.operands[target]
    if read.role == "row" or (read.shape, read.strides) != (written.shape, written.strides):
        return False
    if dtypes.itemsize(read.dtype) != dtypes.itemsize(written.dtype):
        return False
    when = next((k for k, stage in enumerate(program.stages) if target in stage.writes), None)
    if when is None or any(source in stage.reads for stage in program.stages[when + 1 :]):
        return when is None
    stage = program.stages[when]
    # A fused kernel goes on to a row's results after it has written the row's elements.
    reads_later = any(step.per_row and source in step.reads for step in job.case.passes)
    return written.shape == stage.shape and not (stage.holds and reads_later)


class _JobBuilder:
    def __init__(self, device: Device, call: Call, args: Sequence[Any]) -> None:
        assert call.case is not None
        assert call.space is not None
        self.device, self.call, self.case, self.space = device, call, call.case, call.space
        self.rank = len(self.space.shape)
        self.converters: list[tuple[int, Callable[[Any], Any]]] = []
        # Slots of inputs whose rows `m.take` cannot walk with one stride.
        self.scattered: list[int] = []
        self.operands: dict[str, Operand] = {}
        for slot, (arg, value) in enumerate(zip(call.op.args, args, strict=True)):
            if arg.name in self.case.operands or spec.row_key(arg.name) in self.case.operands:
                self._add_input(slot, arg, value)

    def _number(self, slot: int, dtype: str, type: str) -> Operand:
        return Operand("number", slot, dtype, type, pad((), self.rank), (0,) * self.rank)

    def _add_input(self, slot: int, arg: spec.Arg, value: Any) -> None:
        name, op = arg.name, self.call.op
        if not arg.is_tensor:
            weak = dtypes.type_of_number(value)
            operand = self._number(slot, dtypes.WEAK[weak], weak)
        else:
            meta, type = self.call.args[name], dtypes.computed_as(self.call.promoted[name])
            if is_number(value):
                operand = self._number(slot, meta.dtype_name, type)
            else:
                layout, shape = self.device.layout(value), self.space.shapes[name]
                strides = aligned_strides(meta.shape, layout.strides, shape)
                operand = Operand(
                    "tensor", slot, meta.dtype_name, type, shape, strides, layout.swapped
                )
        if operand.role == "number":
            self.converters.append((slot, number_converter(op.name, name, operand.dtype)))
        if name in self.case.operands:
            self.operands[name] = operand
        if spec.row_key(name) in self.case.operands:
            self.operands[spec.row_key(name)] = self._row(name, operand)

    def _row(self, name: str, operand: Operand) -> Operand:
        axes, row = self.space.row_axes, self.space.row
        if operand.role == "number" or any(operand.shape[axis] != row[axis] for axis in axes):
            raise ValueError(f"{self.call.op.name}: m.take reads {name}, so it must span the row")
        step = next((operand.strides[axis] for axis in reversed(axes) if row[axis] > 1), 0)
        walk = dense_strides(row, range(self.rank), step)
        if operand.size and any(operand.strides[axis] != walk[axis] for axis in axes):
            self.scattered.append(operand.slot)
        strides = tuple(
            0 if axis in axes else stride for axis, stride in enumerate(operand.strides)
        )
        return replace(operand, role="row", strides=strides, step=step)

    def build(self, outs: Sequence[Any]) -> tuple[Job, dict[str, tuple[int, ...]]]:
        """The job, and by name the order in memory of each output's axes."""
        call, space, operands = self.call, self.space, self.operands
        tensors = (operand.strides for operand in operands.values() if operand.role == "tensor")
        order = common_order(space.shape, tensors)
        if spec.INDEX in self.case.operands:
            strides = dense_strides(space.row, range(self.rank), 1)
            operands[spec.INDEX] = Operand("index", -1, "int64", "int", space.row, strides)
        if spec.SIZE in self.case.operands:
            operands[spec.SIZE] = self._number(-1, "int64", "int")
        source = read_source(
            call.op.package.folder / self.device.folder / f"{call.op.name}.py", call.op.package
        )
        inputs = {key: (operand.type, operand.dtype) for key, operand in operands.items()}
        totals = source.types_of_totals(self.case, inputs)
        orders = {}
        for slot, (name, meta) in enumerate(call.outputs.items(), len(call.args)):
            if meta is not None:
                orders[name] = self._add_output(
                    slot, name, meta, outs[slot - len(call.args)], order
                )
        for slot, (key, type) in enumerate(totals.items(), len(call.args) + len(call.outputs)):
            strides = dense_strides(space.rows, order, dtypes.itemsize(type))
            operands[key] = Operand("total", slot, type, type, space.rows, strides)
        return Job(source, self.case, space.shape, space.row_axes, order, operands), orders

    def _add_output(
        self, slot: int, name: str, meta: Meta, out: Any, order: tuple[int, ...]
    ) -> tuple[int, ...]:
        shape = self.space.shapes[spec.output_key(name)]
        own_order = order if meta.shape == shape else tuple(range(meta.ndim))
        if out is None:
            layout = Layout(dense_strides(meta.shape, own_order, dtypes.itemsize(meta.dtype_name)))
        else:
            layout = self.device.layout(out)
        # An integer's gradient may have fractions in it, which are summed before they are dropped.
        terms = meta.dtype_name
        if dtypes.kind(terms) in "bi" and self.call.dtype and dtypes.kind(self.call.dtype) in "fc":
            terms = "float64"
        self.operands[spec.output_key(name)] = Operand(
            "output",
            slot,
            meta.dtype_name,
            dtypes.computed_as(terms),
            shape,
            aligned_strides(meta.shape, layout.strides, shape),
            layout.swapped,
        )
        return own_order


def overlaps_itself(shape: Shape, strides: Shape, itemsize: int) -> bool:
    """Whether two elements may share memory. Axes that interleave count as if they did."""
    if math.prod(shape) == 0:
        return False
    reach = itemsize
    for stride, size in sorted(
        (abs(stride), size) for size, stride in zip(shape, strides, strict=True)
    ):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False

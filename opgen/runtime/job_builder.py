"""From a call and the layouts of its arrays to a job."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from opgen.runtime import dtypes, spec
from opgen.runtime.arguments import is_number, number_converter
from opgen.runtime.call import Call
from opgen.runtime.jit.source import read_source
from opgen.runtime.job import Job, Layout, Operand, aligned_strides, common_order, dense_strides
from opgen.runtime.meta import Meta, pad
from opgen.runtime.weak import checks

if TYPE_CHECKING:
    from opgen.runtime.device import Device


class JobBuilder:
    def __init__(self, device: "Device", call: Call, args: Sequence[Any]) -> None:
        assert call.case is not None
        assert call.space is not None
        if not call.is_piece:
            checks.check(call, args)
        self.device, self.call, self.case, self.space = device, call, call.case, call.space
        self.rank = len(self.space.shape)
        self.converters: dict[int, Callable[[Any], Any]] = {}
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
        type = checks.type_of_input(self.call, name, value)
        if type in dtypes.WEAK:
            operand = self._number(slot, dtypes.WEAK[type], type)
        else:
            meta = self.call.args[name]
            if is_number(value):
                operand = self._number(slot, meta.dtype_name, type)
            else:
                layout, shape = self.device.layout(value), self.space.shapes[name]
                strides = aligned_strides(meta.shape, layout.strides, shape)
                operand = Operand(
                    "tensor", slot, meta.dtype_name, type, shape, strides, layout.swapped
                )
        if operand.role == "number":
            passed_as = type if type == dtypes.HUGE else operand.dtype
            self.converters[slot] = number_converter(op.name, name, passed_as)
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
        is_given = any(out is not None for out in outs)
        return Job(
            source, self.case, space.shape, space.row_axes, order, operands, is_given
        ), orders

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

"""The Numba types and intrinsics that generated CPU kernels are written with.

A kernel is a Numba function of one `Frame`, whose type holds the variant being compiled. Numba
compiles its loops, and each intrinsic asks a `Loop` for the instructions inside them.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from opgen.runtime import dtypes
from opgen.runtime.jit import lowerings  # noqa: F401
from opgen.runtime.jit.loop import Loop, Pack, Row
from opgen.runtime.jit.value import Emitter, Value, as_value, element_type, from_parts, parts
from opgen.runtime.jit.variant import Access
from opgen.runtime.symbols import Typed, type_of


class Frame(types.Type):  # type: ignore[misc]
    """A kernel's arguments: addresses, sizes and strides, as its loop lays them out."""

    def __init__(self, loop: type[Loop], variant: Any) -> None:
        self.loop, self.variant = loop, variant
        super().__init__(f"Frame_{hashlib.sha256(repr(variant).encode()).hexdigest()[:16]}")


class Operand(types.Dummy):  # type: ignore[misc]
    def __init__(self, frame: Frame, number: int) -> None:
        self.frame, self.number = frame, number
        super().__init__(f"Operand({frame}, {number})")


class Elements(types.Type):  # type: ignore[misc]
    """A pack. `number` is that of the operand which it was loaded from, if it was."""

    def __init__(
        self, frame: Frame, type: str, number: int | None = None, half: str | None = None
    ) -> None:
        self.frame, self.type, self.number, self.half = frame, type, number, half
        self.access: Access | None = None if number is None else frame.variant.accesses[number]
        self.target, self.lanes, self.count = frame.loop.form(frame.variant)
        super().__init__(f"Elements({frame}, {type}, {number}, {half})")

    @property
    def fields(self) -> list[str]:
        """The types of the real values that make up each of the pack's values."""
        if self.access and self.access.is_row:
            return ["int64"] * 3
        name = dtypes.WEAK.get(self.type, self.type)
        if self.half:
            return [name, "uint16"]
        if self.type == "float":
            # It brings its float32 form along, which may have come by a cheaper way.
            return [name, "float32"]
        return [dtypes.REAL_PART[name]] * 2 if name in dtypes.REAL_PART else [name]

    @property
    def symbol(self) -> Typed:
        symbol = Typed(
            self.type, self.access.dtype if self.access and not self.access.combine else None
        )
        symbol.half = self.half
        return symbol

    @property
    def llvm_type(self) -> ir.Type:
        emitter = Emitter(None, self.target, self.lanes)
        fields = [emitter.widen(element_type(name)) for name in self.fields]
        return ir.LiteralStructType(fields * self.count)

    def wrap(self, builder: ir.IRBuilder, pack: Pack) -> ir.Value:
        struct = self.llvm_type(ir.Undefined)
        flat = [field for value in pack for field in self._flatten(value)]
        for position, field in enumerate(flat):
            struct = builder.insert_value(struct, field.llvm, position)
        return struct

    def _flatten(self, value: Value) -> Sequence[Value]:
        if isinstance(value, Row):
            return value.address, value.stride, value.length
        if self.half:
            return value, value.emitter.constant(0, "uint16") if value.word is None else value.word
        if self.type == "float":
            return [as_value(value.emitter, value, name) for name in self.fields]
        return parts(value)

    def unwrap(self, builder: ir.IRBuilder, struct: ir.Value) -> Pack:
        emitter, width = Emitter(builder, self.target, self.lanes), len(self.fields)
        flat = [
            Value(emitter, name, builder.extract_value(struct, position))
            for position, name in enumerate(self.fields * self.count)
        ]
        return [self._assemble(flat[start : start + width]) for start in range(0, len(flat), width)]

    def _assemble(self, fields: list[Value]) -> Value:
        if self.access and self.access.is_row:
            return Row(self.access, *fields)
        whole = fields[0] if self.half or self.type == "float" else from_parts(fields)
        value = whole.like(whole.llvm, self.type)
        if self.type == "float":
            value.narrowed = lambda: fields[1]
        if self.half:
            value.half, value.word = self.half, fields[1]
        if self.access and not self.access.combine:
            value.dtype = self.access.dtype
        return value


register_model(Operand)(models.OpaqueModel)


@register_model(Frame)
class _FrameModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, frame: Frame) -> None:
        words = range(frame.loop.sizes(frame.variant)[0])
        super().__init__(manager, frame, [(f"word_{number}", types.int64) for number in words])


@register_model(Elements)
class _ElementsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, elements: Elements) -> None:
        super().__init__(manager, elements, elements.llvm_type)


def _loop(builder: ir.IRBuilder) -> Any:
    """The loop that `operands` began in this function."""
    return builder.function.opgen_loop


def _fields(builder: ir.IRBuilder, aggregate: ir.Value) -> list[ir.Value]:
    return [builder.extract_value(aggregate, position) for position in range(len(aggregate.type))]


@intrinsic
def operands(typer: Any, frame: Frame) -> Any:
    """The kernel's inputs, totals and outputs. A kernel calls this first."""
    result = types.Tuple([Operand(frame, number) for number in range(len(frame.variant.accesses))])

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        target, lanes, _ = frame.loop.form(frame.variant)
        loop = frame.loop(builder, frame.variant, Emitter(builder, target, lanes))
        loop.begin(_fields(builder, args[0]))
        builder.function.opgen_loop = loop
        return context.get_constant_null(result)

    return result(frame), emit


def counter(name: str) -> Any:
    """An intrinsic of the frame that gives a loop's length: the `Loop`'s method `name`."""

    def count(typer: Any, frame: Frame) -> Any:
        return types.int64(frame), lambda context, builder, *_: getattr(_loop(builder), name)()

    count.__name__ = name
    return intrinsic(count)


def _variadic(typer: Callable[..., tuple[Any, Callable[..., Any]]], name: str) -> Any:
    """An intrinsic of any arity. `typer` gives its result's type, and its emitter."""

    def declare(context: Any, *args: Any) -> Any:
        given = list(args[0]) if len(args) == 1 and isinstance(args[0], types.BaseTuple) else args
        result, emit = typer(*given)

        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
            made = emit(builder, *_fields(builder, values[0]))
            if isinstance(result, types.BaseTuple):
                return context.make_tuple(builder, result, made)
            return context.get_dummy_value() if made is None else made

        return result(types.StarArgTuple.from_types(given)), lower

    declare.__name__ = name
    return intrinsic(declare)


def _position(frame: Frame, *counters: Any) -> Any:
    result = types.UniTuple(types.int64, frame.loop.sizes(frame.variant)[1])
    return result, lambda builder, _, *values: _loop(builder).position(*values)


def _finish(operand: Operand, *counters: Any) -> Any:
    return types.none, lambda builder, _, *values: _loop(builder).finish(operand.number, *values)


position = _variadic(_position, "position")
finish = _variadic(_finish, "finish")


@intrinsic
def load(typer: Any, operand: Operand, at: Any) -> Any:
    access = operand.frame.variant.accesses[operand.number]
    half = None if access.is_row or access.combine else Typed(access.type, access.dtype).half
    result = Elements(operand.frame, access.type, operand.number, half)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return result.wrap(builder, _loop(builder).load(operand.number, _fields(builder, args[1])))

    return result(operand, at), emit


@intrinsic
def store(typer: Any, operand: Operand, at: Any, elements: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        access = operand.frame.variant.accesses[operand.number]
        if access.is_written:
            pack = elements.unwrap(builder, args[2])
            _loop(builder).store(operand.number, _fields(builder, args[1]), pack)
        return context.get_dummy_value()

    return types.none(operand, at, elements), emit


def formula(function: Callable[..., Any]) -> Any:
    """Makes a formula callable on packs inside a kernel.

    Numba never compiles the formula's own code, whose operators and literals would get Numba's
    meanings. It is run on symbols instead, and they emit opgen's primitives.
    """

    def results(*symbols: Any) -> tuple[Any, ...]:
        result = function(*symbols)
        return result if isinstance(result, tuple) else (result,)

    def result_types(*symbols: Typed) -> list[str]:
        return [type_of(result) for result in results(*symbols)]

    def typer(*inputs: Elements) -> Any:
        frame = inputs[0].frame
        typed = results(*(given.symbol for given in inputs))
        outputs = [Elements(frame, type_of(r), half=getattr(r, "half", None)) for r in typed]

        def emit(builder: ir.IRBuilder, *structs: ir.Value) -> Any:
            loop, numbers = _loop(builder), [given.number for given in inputs]
            packs = [
                given.unwrap(builder, struct) for given, struct in zip(inputs, structs, strict=True)
            ]
            lanes = [loop.evaluate(results, values, numbers) for values in zip(*packs, strict=True)]
            made = [
                output.wrap(
                    builder, [_as_result(loop.emitter, lane[k], output.type) for lane in lanes]
                )
                for k, output in enumerate(outputs)
            ]
            return made if len(outputs) > 1 else made[0]

        return types.Tuple(outputs) if len(outputs) > 1 else outputs[0], emit

    staged = _variadic(typer, function.__name__)
    staged.types = result_types
    return staged


def _as_result(emitter: Emitter, result: Any, type: str) -> Value:
    if isinstance(result, Value):
        return result
    value = as_value(emitter, result, type)
    value = value.like(value.llvm, type)
    if type == "float":
        value.narrowed = lambda: emitter.constant(result, "float32")
    return value

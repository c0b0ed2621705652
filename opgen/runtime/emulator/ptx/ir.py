"""Writes LLVM IR as text, with operators for arithmetic and `with` blocks for control flow.

llvmlite's own builder makes an object graph first, which takes longer than compiling the result.
"""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count

_FLOAT_BITS = {"float": 32, "double": 64}


def bits_of(type: str) -> int:
    return _FLOAT_BITS.get(type) or int(type[1:])


class SsaValue:
    """An SSA value or a constant. Python numbers beside it take its type; `>>` is logical."""

    __slots__ = ("code", "name", "type")

    def __init__(self, code: "FunctionBody", type: str, name: str) -> None:
        self.code = code
        self.type = type
        self.name = name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def bits(self) -> int:
        return bits_of(self.type)

    @property
    def is_float(self) -> bool:
        return self.type in _FLOAT_BITS

    def like(self, other: "SsaValue | float") -> "SsaValue":
        return other if isinstance(other, SsaValue) else self.code.constant(self.type, other)

    def apply(self, opcode: str, other: "SsaValue | float") -> "SsaValue":
        return self.code.assign(self.type, f"{opcode} {self}, {self.like(other).name}")

    def __add__(self, other: "SsaValue | float") -> "SsaValue":
        return self.apply("fadd" if self.is_float else "add", other)

    def __sub__(self, other: "SsaValue | float") -> "SsaValue":
        return self.apply("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: "SsaValue | float") -> "SsaValue":
        return self.apply("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: "SsaValue | float") -> "SsaValue":
        return self.apply("fdiv", other)

    def __floordiv__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("udiv", other)

    def __mod__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("urem", other)

    def __and__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("and", other)

    def __or__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("or", other)

    def __xor__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("xor", other)

    def __lshift__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("shl", other)

    def __rshift__(self, other: "SsaValue | int") -> "SsaValue":
        return self.apply("lshr", other)

    def __invert__(self) -> "SsaValue":
        return self ^ -1

    def __neg__(self) -> "SsaValue":
        return self.code.assign(self.type, f"fneg {self}") if self.is_float else self.like(0) - self

    def test(self, predicate: str, other: "SsaValue | float") -> "SsaValue":
        """Compares by one of LLVM's `icmp` or `fcmp` predicates."""
        opcode = "fcmp" if self.is_float else "icmp"
        return self.code.assign("i1", f"{opcode} {predicate} {self}, {self.like(other).name}")

    def is_nan(self) -> "SsaValue":
        return self.test("uno", self)

    def where(self, condition: "SsaValue", other: "SsaValue | float") -> "SsaValue":
        """Returns this value where `condition` holds, and otherwise `other`."""
        return self.code.assign(self.type, f"select {condition}, {self}, {self.like(other)}")

    def unless(self, condition: "SsaValue", other: "SsaValue | float") -> "SsaValue":
        """Returns `other` where `condition` holds, and otherwise this value."""
        return self.like(other).where(condition, self)

    def cast(self, opcode: str, type: str) -> "SsaValue":
        return self if type == self.type else self.code.assign(type, f"{opcode} {self} to {type}")

    def view(self, type: str) -> "SsaValue":
        return self.cast("bitcast", type)

    def as_integer(self) -> "SsaValue":
        return self.view(f"i{self.bits}")

    def resize(self, bits: int, signed: bool = False) -> "SsaValue":
        """Truncates or extends the bit pattern."""
        opcode = "trunc" if bits < self.bits else "sext" if signed else "zext"
        return self.as_integer().cast(opcode, f"i{bits}")

    def intrinsic(self, name: str, *others: "SsaValue | float") -> "SsaValue":
        """Calls an LLVM intrinsic that is overloaded on this value's type alone."""
        function = f"llvm.{name}.{'f' if self.is_float else 'i'}{self.bits}"
        return self.code.call(self.type, function, self, *map(self.like, others))

    def offset(self, size: "SsaValue | int") -> "SsaValue":
        """Returns this pointer, advanced by a number of bytes."""
        step = size if isinstance(size, SsaValue) else f"i64 {size}"
        return self.code.assign("ptr", f"getelementptr i8, {self}, {step}") if size else self

    def load(self, type: str) -> "SsaValue":
        return self.code.assign(type, f"load {type}, {self}, align 1")

    def store(self, value: "SsaValue") -> None:
        self.code.emit(f"store {value}, {self}, align 1")


class Unit:
    """An LLVM module. A function that is called but not defined in it is declared."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self.definitions: dict[str, FunctionBody] = {}

    def define(self, returns: str, name: str, *parameters: str) -> "FunctionBody":
        self.definitions[name] = FunctionBody(self, returns, name, parameters)
        return self.definitions[name]

    def __str__(self) -> str:
        external = (t for name, t in self.declarations.items() if name not in self.definitions)
        return "\n".join([*external, *map(str, self.definitions.values())])


class FunctionBody:
    """The body of a function. Anything may follow a terminator: LLVM opens a dead block for it."""

    def __init__(self, unit: Unit, returns: str, name: str, parameters: tuple[str, ...]) -> None:
        self._unit = unit
        self._returns = returns
        self._numbers = count()
        self.arguments = [SsaValue(self, type, f"%a{i}") for i, type in enumerate(parameters)]
        arguments = ", ".join(map(str, self.arguments))
        self._lines = [f"define {returns} @{name}({arguments}) nounwind {{"]
        self._runs = [self._lines]
        self._entry = self.reserve()

    def __str__(self) -> str:
        return "\n".join(chain(*self._runs, ["}"]))

    def emit(self, line: str) -> None:
        self._lines.append(line)

    def assign(self, type: str, expression: str) -> SsaValue:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {expression}")
        return SsaValue(self, type, name)

    def reserve(self) -> list[str]:
        """Leaves a gap here, for `filling` to write into later."""
        gap: list[str] = []
        self._lines = []
        self._runs += [gap, self._lines]
        return gap

    @contextmanager
    def filling(self, gap: list[str]) -> Iterator[None]:
        end, self._lines = self._lines, gap
        yield
        self._lines = end

    def constant(self, type: str, number: float) -> SsaValue:
        if type in _FLOAT_BITS:
            return SsaValue(self, type, f"0x{struct.pack('>d', number).hex()}")
        if type == "ptr":
            return SsaValue(self, type, f"inttoptr (i64 {number} to ptr)")
        return SsaValue(self, type, str(int(number) % (1 << bits_of(type))))

    def from_bits(self, type: str, pattern: int) -> SsaValue:
        if type in _FLOAT_BITS:
            return SsaValue(self, type, f"bitcast (i{bits_of(type)} {pattern} to {type})")
        return self.constant(type, pattern)

    def variable(self, initial: SsaValue) -> SsaValue:
        """Returns a pointer to a new stack slot, which is set to `initial` here."""
        with self.filling(self._entry):
            slot = self.assign("ptr", f"alloca {initial.type}")
        slot.store(initial)
        return slot

    def call(self, returns: str, function: str, *arguments: SsaValue) -> SsaValue:
        if function not in self._unit.declarations:
            types = ", ".join(argument.type for argument in arguments)
            self._unit.declarations[function] = f"declare {returns} @{function}({types})"
        expression = f"call {returns} @{function}({', '.join(map(str, arguments))})"
        if returns != "void":
            return self.assign(returns, expression)
        self.emit(expression)
        return SsaValue(self, returns, "")

    def new_label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        """Starts a block, which the one before it falls into."""
        self.emit(f"br label %{label}\n{label}:")

    def jump(self, label: str) -> None:
        self.emit(f"br label %{label}")

    def jump_if(self, condition: SsaValue, label: str) -> None:
        onward = self.new_label()
        self.emit(f"br {condition}, label %{label}, label %{onward}\n{onward}:")

    def switch(self, value: SsaValue, cases: Mapping[int, str], default: str) -> None:
        arms = " ".join(f"{value.like(case)}, label %{label}" for case, label in cases.items())
        self.emit(f"switch {value}, label %{default} [{arms}]")

    def leave(self, result: SsaValue | float | None = None) -> None:
        if isinstance(result, int | float):
            result = self.constant(self._returns, result)
        self.emit(f"ret {result or 'void'}")

    @contextmanager
    def when(self, condition: SsaValue) -> Iterator[None]:
        body, end = self.new_label(), self.new_label()
        self.emit(f"br {condition}, label %{body}, label %{end}\n{body}:")
        yield
        self.place(end)

    @contextmanager
    def forever(self) -> Iterator[None]:
        top = self.new_label()
        self.place(top)
        yield
        self.jump(top)

    @contextmanager
    def loop(self, stop: SsaValue | int) -> Iterator[SsaValue]:
        """Repeats its body for each i64 from 0 up to `stop`."""
        counter, end = self.variable(self.constant("i64", 0)), self.new_label()
        with self.forever():
            index = counter.load("i64")
            self.jump_if(index.test("uge", stop), end)
            yield index
            counter.store(index + 1)
        self.place(end)

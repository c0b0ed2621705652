"""A parsed PTX module. Registers, variables and labels are resolved, and compare by identity."""

from dataclasses import dataclass
from enum import IntEnum

from opgen.runtime.emulator.ptx.errors import StatementText


@dataclass(frozen=True, eq=False)
class PtxType:
    name: str
    bits: int

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def is_signed(self) -> bool:
        return self.name.startswith("s")

    @property
    def is_float(self) -> bool:
        return self.name.startswith(("f", "bf"))


TYPES = {
    name: PtxType(name, bits)
    for bits, names in {
        1: "pred",
        8: "b8 u8 s8",
        16: "b16 u16 s16 f16 bf16",
        32: "b32 u32 s32 f32 f16x2 bf16x2",
        64: "b64 u64 s64 f64",
    }.items()
    for name in names.split()
}
UNTYPED = PtxType("", 0)
PRED, U32, F32, F64 = TYPES["pred"], TYPES["u32"], TYPES["f32"], TYPES["f64"]


class StateSpace(IntEnum):
    GENERIC = 0
    GLOBAL = 1
    CONST = 2
    SHARED = 3
    LOCAL = 4
    PARAM = 5


@dataclass(frozen=True, eq=False)
class Register:
    name: str
    bits: int


@dataclass(frozen=True, eq=False)
class PtxVariable:
    name: str
    space: StateSpace
    size: int
    alignment: int
    initial: bytes = b""


@dataclass(frozen=True, eq=False)
class Label:
    name: str


@dataclass(frozen=True)
class Identifier:
    """An identifier that no scope declares: a special register, a function or the sink `_`."""

    text: str


@dataclass(frozen=True)
class FloatBits:
    """A floating-point literal, by its bit pattern."""

    pattern: int
    bits: int


@dataclass(frozen=True)
class Address:
    """An address, written `[base+offset]`."""

    base: "PtxOperand"
    offset: int


@dataclass(frozen=True)
class Negated:
    """A negated predicate, written `!p`."""

    predicate: "PtxOperand"


@dataclass(frozen=True)
class Pair:
    """A pair of destinations, written `d|p`."""

    first: "PtxOperand"
    second: "PtxOperand"


@dataclass(frozen=True)
class OperandList:
    """The lanes of a vector, `{a, b}`, or the arguments of a call, `(a, b)`."""

    items: tuple["PtxOperand", ...]


Declared = Register | PtxVariable | Label
PtxOperand = Declared | Identifier | int | FloatBits | Address | Negated | Pair | OperandList
SINK = Identifier("_")


@dataclass(frozen=True)
class Instruction:
    name: str
    modifiers: tuple[str, ...]
    operands: tuple[PtxOperand, ...]
    guard: PtxOperand | None
    source: StatementText


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    parameters: tuple[PtxVariable, ...]
    results: tuple[PtxVariable, ...]
    body: tuple[Instruction | Label, ...]
    max_block: tuple[int, ...] | None
    required_block: tuple[int, ...] | None


@dataclass(frozen=True)
class Module:
    entry: Function
    functions: tuple[Function, ...]

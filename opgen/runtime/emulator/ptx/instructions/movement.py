"""Moves between registers, and between registers and memory."""

from collections.abc import Iterator
from functools import reduce
from operator import or_

from opgen.runtime.emulator.ptx.abi import WINDOWS
from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.instructions.table import SCALARS, instruction
from opgen.runtime.emulator.ptx.ir import SsaValue
from opgen.runtime.emulator.ptx.model import (
    TYPES,
    Address,
    OperandList,
    PtxOperand,
    PtxType,
    PtxVariable,
    Register,
    StateSpace,
)
from opgen.runtime.emulator.ptx.operation import Operation, llvm_type
from opgen.runtime.emulator.ptx.runtime.memory import access

_WINDOWED = {
    "global": StateSpace.GLOBAL,
    "const": StateSpace.CONST,
    "shared": StateSpace.SHARED,
    "shared::cta": StateSpace.SHARED,
    "local": StateSpace.LOCAL,
}
_SPACES = _WINDOWED | dict.fromkeys(("param", "param::entry", "param::func"), StateSpace.PARAM)
_LANES = {"v2": 2, "v4": 4}
_WIDEST_ACCESS = 16
# These groups of modifiers concern only caches. An instruction has at most one from each group.
_HINTS = (
    ("weak", "volatile"),
    ("ca", "cg", "cs", "lu", "cv", "wb", "wt"),
    ("L1::no_allocate", *(f"L1::evict_{n}" for n in ("normal", "unchanged", "first", "last"))),
    ("L2::64B", "L2::128B", "L2::256B"),
)


@instruction("mov", f"pred {SCALARS}")
def move(op: Operation) -> None:
    match op.expect(2):
        case OperandList(parts), source:
            whole, type = op.read(source, op.type), _part_type(op, len(parts))
            for index, part in enumerate(parts):
                op.write(part, (whole >> index * type.bits).resize(type.bits))
        case _, OperandList(parts):
            type = _part_type(op, len(parts))
            values = (op.read(part, type).resize(op.type.bits) for part in parts)
            op.result(reduce(or_, (value << i * type.bits for i, value in enumerate(values))))
        case _:
            op.result(*op.sources(op.type))


@instruction("cvta", "u64")
def convert_address(op: Operation) -> None:
    (address,), window = op.sources(op.type), WINDOWS[_WINDOWED[op.require(*_WINDOWED)]]
    op.result(address - window if op.flag("to") else address + window)


@instruction("ld", f"b8 u8 s8 {SCALARS}")
def load(op: Operation) -> None:
    if "global" in op.modifiers:
        op.flag("nc")
    data, address = op.expect(2)
    for lane, pointer in _lanes(op, data, address, is_store=False):
        op.write_extended(lane, pointer.load(llvm_type(op.type)), op.type)


@instruction("st", f"b8 u8 s8 {SCALARS}")
def store(op: Operation) -> None:
    address, data = op.expect(2)
    for lane, pointer in _lanes(op, data, address, is_store=True):
        pointer.store(op.read_low(lane, op.type))


def _part_type(op: Operation, count: int) -> PtxType:
    if op.type.name[0] != "b" or count not in (2, 4) or op.type.size < count:
        raise Refusal(f"a .{op.type.name} has no {count} parts")
    return TYPES[f"b{op.type.bits // count}"]


def _lanes(
    op: Operation, data: PtxOperand, address: PtxOperand, is_store: bool
) -> Iterator[tuple[PtxOperand, SsaValue]]:
    """Checks the access as a whole, and pairs each of its lanes with a host pointer."""
    space = _SPACES.get(op.option(*_SPACES) or "", StateSpace.GENERIC)
    count = _LANES.get(op.option(*_LANES) or "", 1)
    for hints in _HINTS:
        op.option(*hints)
    lanes, size = data.items if isinstance(data, OperandList) else (data,), count * op.type.size
    if len(lanes) != count or size > _WIDEST_ACCESS or not isinstance(address, Address):
        raise Refusal("malformed access")
    if space is StateSpace.PARAM and not isinstance(address.base, Register):
        pointer = _parameter(op, address, size, is_store)
    else:
        coroutine, generic = op.coroutine, _generic_address(op, address, space)
        launch, thread = coroutine.launch, coroutine.thread
        pointer = access(launch, thread, generic, size, space, is_store, op.line)
        op.code.jump_if(pointer.test("eq", 0), coroutine.faulted)
        if coroutine.counters and space in (StateSpace.GLOBAL, StateSpace.GENERIC):
            # Every window lies above the host's addresses, which are those of global memory.
            with op.code.when(generic.test("ult", WINDOWS[StateSpace.PARAM])):
                coroutine.counters.note_access(generic)
    for index, lane in enumerate(lanes):
        yield lane, pointer.offset(index * op.type.size)


def _parameter(op: Operation, address: Address, size: int, is_store: bool) -> SsaValue:
    """Returns a pointer into a named parameter. The access is checked during translation."""
    layout, variable, offset = op.coroutine.layout, address.base, address.offset
    if not isinstance(variable, PtxVariable) or variable.space is not StateSpace.PARAM:
        raise Refusal("address is not the name of a parameter")
    if not 0 <= offset <= variable.size - size or offset % size:
        raise Refusal("access is misaligned or outside the parameter")
    if variable not in layout.parameters:
        return op.coroutine.thread.pointer.offset(layout.slot(variable) + offset)
    if is_store:
        raise Refusal("store to a parameter of the kernel")
    return op.coroutine.launch["parameters"].offset(layout.parameters[variable] + offset)


def _generic_address(op: Operation, address: Address, space: StateSpace) -> SsaValue:
    base, bits = address.base, 64
    if isinstance(base, PtxVariable) and space is StateSpace.GENERIC:
        space = base.space
    if isinstance(base, Register) and base.bits == 32 and WINDOWS.get(space):
        bits = 32
    value = op.read(base, TYPES[f"u{bits}"])
    if address.offset:
        value += address.offset
    return value.resize(64) + WINDOWS[space] if WINDOWS[space] else value

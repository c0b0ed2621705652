"""Branches, calls, and the instructions at which threads wait for one another."""

from collections.abc import Sequence

from opgen.runtime.emulator.ptx.abi import State
from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.instructions.table import instruction
from opgen.runtime.emulator.ptx.model import (
    U32,
    Identifier,
    Label,
    OperandList,
    PtxOperand,
    PtxVariable,
    StateSpace,
)
from opgen.runtime.emulator.ptx.operation import Operation

_SHUFFLES = ("up", "down", "bfly", "idx")


@instruction("bra")
def branch(op: Operation) -> None:
    op.flag("uni")
    (target,) = op.expect(1)
    if not isinstance(target, Label):
        raise Refusal("unknown label")
    op.coroutine.jump(target)


@instruction("call")
def call(op: Operation) -> None:
    op.flag("uni")
    operands = list(op.operands)
    if operands and isinstance(operands[0], Identifier):
        operands.insert(0, OperandList(()))
    if len(operands) == 2:
        operands.append(OperandList(()))
    match operands:
        case OperandList(results), Identifier(name), OperandList(arguments) if (
            name in op.coroutine.functions
        ):
            callee = op.coroutine.functions[name]
            _copy(op, arguments, callee.parameters)
            op.coroutine.call(callee)
            _copy(op, callee.results, results)
        case _:
            raise Refusal("call to a function that the module does not define")


@instruction("ret")
def leave(op: Operation) -> None:
    op.flag("uni")
    op.expect(0)
    op.coroutine.leave()


@instruction("exit")
def exit_thread(op: Operation) -> None:
    op.expect(0)
    op.coroutine.exit()


@instruction("trap")
def trap(op: Operation) -> None:
    op.expect(0)
    op.coroutine.stop(State.TRAPPED, op.line)


@instruction("bar barrier")
def barrier(op: Operation) -> None:
    """Waits for the block. All threads must meet at one instruction, so its number is ignored."""
    op.flag("cta")
    op.require("sync")
    if op.name == "barrier":
        op.flag("aligned")
    if op.expect(1)[0] not in range(16):
        raise Refusal("the barrier is not a constant from 0 to 15")
    op.coroutine.wait(State.AT_BARRIER, op.line)


@instruction("shfl", "b32")
def shuffle(op: Operation) -> None:
    op.require("sync")
    mode, thread = op.require(*_SHUFFLES), op.coroutine.thread
    offered, step, bounds, mask = op.sources(U32, U32, U32, U32)
    lane, step, segment = thread["laneid"].resize(32), step & 31, (bounds >> 8) & 31
    first = lane & segment
    limit = first | (bounds & 31 & ~segment)
    if mode == "idx":
        source = first | (step & ~segment)
    else:
        source = lane.apply({"up": "sub", "down": "add", "bfly": "xor"}[mode], step)
    in_range = source.test("sge" if mode == "up" else "sle", limit)

    thread["mode"] = _SHUFFLES.index(mode)
    thread["mask"] = mask
    thread["source"] = source.where(in_range, lane)
    thread["offered"] = offered
    result, predicate = op.destinations()
    op.write(predicate, in_range)  # Only registers outlive the wait.
    op.coroutine.wait(State.AT_SHUFFLE, op.line)
    op.write(result, thread["received"].resize(32))


def _copy(op: Operation, sources: Sequence[PtxOperand], targets: Sequence[PtxOperand]) -> None:
    """Passes parameters into or out of a call."""
    if len(sources) != len(targets):
        raise Refusal("call does not match the function's parameters")
    frame, layout = op.coroutine.thread.pointer, op.coroutine.layout
    for pair in zip(sources, targets, strict=True):
        source, target = (_call_parameter(op, operand) for operand in pair)
        if source.size != target.size:
            raise Refusal(f"{source.name} and {target.name} differ in size")
        contents = frame.offset(layout.slot(source)).load(f"i{8 * source.size}")
        frame.offset(layout.slot(target)).store(contents)


def _call_parameter(op: Operation, operand: PtxOperand) -> PtxVariable:
    if (
        isinstance(operand, PtxVariable)
        and operand.space is StateSpace.PARAM
        and operand not in op.coroutine.layout.parameters
    ):
        return operand
    raise Refusal("argument is not a .param declared for the call")

"""Translates a parsed module to LLVM IR."""

from contextlib import nullcontext

from opgen.runtime.emulator.ptx.coroutine import Coroutine
from opgen.runtime.emulator.ptx.errors import Refusal, blaming
from opgen.runtime.emulator.ptx.instructions import TABLE
from opgen.runtime.emulator.ptx.ir import Unit
from opgen.runtime.emulator.ptx.model import PRED, Instruction, Label, Module
from opgen.runtime.emulator.ptx.operation import Operation

_BRANCHES = ("bra", "call", "ret", "exit")


def translate(module: Module, counts: bool, perturbs: bool) -> tuple[Unit, Coroutine]:
    unit = Unit()
    coroutine = Coroutine(unit, module, counts, perturbs)
    for function in (module.entry, *module.functions):
        coroutine.begin(function)
        for statement in function.body:
            if isinstance(statement, Label):
                coroutine.place(statement)
            else:
                with blaming(statement.source):
                    _instruction(statement, coroutine)
            if coroutine.counters and (isinstance(statement, Label) or statement.name in _BRANCHES):
                coroutine.counters.end_stretch()
        coroutine.leave()
        if coroutine.counters:
            coroutine.counters.end_stretch()
    coroutine.finish()
    return unit, coroutine


def _instruction(instruction: Instruction, coroutine: Coroutine) -> None:
    op, guard = Operation(instruction, coroutine), instruction.guard
    emit = TABLE.get((op.name, op.type))
    if emit is None:
        raise Refusal("unknown instruction")
    if coroutine.counters:
        coroutine.counters.count(instruction)
    with nullcontext() if guard is None else coroutine.registers.when(op.read(guard, PRED)):
        emit(op)
    if op.modifiers:
        raise Refusal(f"unknown modifier .{op.modifiers[0]}")

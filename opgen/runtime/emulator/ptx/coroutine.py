"""The resumable LLVM function that runs one thread of a kernel."""

from collections import defaultdict
from dataclasses import dataclass, field

from opgen.runtime.emulator.ptx.abi import LaunchState, Record, State, Thread
from opgen.runtime.emulator.ptx.counting import Counters
from opgen.runtime.emulator.ptx.errors import Refusal
from opgen.runtime.emulator.ptx.ir import Unit
from opgen.runtime.emulator.ptx.layout import MemoryMap
from opgen.runtime.emulator.ptx.model import Function, Label, Module, Register
from opgen.runtime.emulator.ptx.registers import Registers

RESUME = "resume"


@dataclass
class _Subroutine:
    start: str
    end: str
    link: Register = field(default_factory=lambda: Register("link", 64))
    continuations: list[str] = field(default_factory=list)
    callees: set[Function] = field(default_factory=set)


class Coroutine:
    """Runs a thread from the site recorded in its frame until it exits, waits or faults.

    The entry and every `.func` are part of this one function, and all have fixed slots in the
    frame. A thread can therefore wait inside a call, but no function can be active twice.
    """

    def __init__(self, unit: Unit, module: Module, counts: bool, perturbs: bool) -> None:
        self.perturbs = perturbs
        self.code = code = unit.define("void", RESUME, "ptr", "ptr")
        self.launch = Record(LaunchState, code.arguments[0])
        self.thread = Record(Thread, code.arguments[1])
        self.counters = Counters(self.launch, self.thread) if counts else None
        self.layout = MemoryMap(module.entry.parameters)
        self.registers = Registers(self.thread.pointer, self.layout)
        self.carry = Register("CC.CF", 1)
        self.functions = {function.name: function for function in module.functions}
        self.faulted = code.new_label()
        self._entry = self._function = module.entry
        self._labels: dict[Label, str] = defaultdict(code.new_label)
        self._subroutines = {
            function: _Subroutine(code.new_label(), code.new_label())
            for function in (module.entry, *module.functions)
        }
        self._sites = [self._subroutines[module.entry].start]
        self._dispatch = code.new_label()
        code.jump(self._dispatch)

    def begin(self, function: Function) -> None:
        self._function = function
        self._join(self._subroutines[function].start)

    def place(self, label: Label) -> None:
        self._join(self._labels[label])

    def jump(self, label: Label) -> None:
        self.code.jump(self._labels[label])

    def call(self, callee: Function) -> None:
        if self._reaches(callee, self._function):
            raise Refusal("recursive call")
        self._subroutines[self._function].callees.add(callee)
        subroutine, continuation = self._subroutines[callee], self.code.new_label()
        index = self.code.constant("i64", len(subroutine.continuations))
        subroutine.continuations.append(continuation)
        self.registers.write(subroutine.link, index)
        self.code.jump(subroutine.start)
        self._join(continuation)

    def leave(self) -> None:
        """Returns from the current function."""
        self.code.jump(self._subroutines[self._function].end)

    def exit(self) -> None:
        self.code.jump(self._subroutines[self._entry].end)

    def stop(self, state: State, line: int, site: int = 0) -> None:
        self.thread["state"] = state
        self.thread["line"] = line
        self.thread["site"] = site
        self.code.leave()

    def wait(self, state: State, line: int) -> None:
        """Hands control to the scheduler, which resumes the thread at the code that follows."""
        self.stop(state, line, len(self._sites))
        self._sites.append(self.code.new_label())
        self._join(self._sites[-1])

    def finish(self) -> None:
        """Emits the jumps whose targets are known only after all the code is translated."""
        for function, subroutine in self._subroutines.items():
            self._join(subroutine.end)
            if function is self._entry:
                self.stop(State.EXITED, line=0)
            else:
                link = self.registers.read(subroutine.link, "i64")
                self.code.switch(link, dict(enumerate(subroutine.continuations)), self.faulted)
        self._join(self._dispatch)
        self.code.switch(self.thread["site"], dict(enumerate(self._sites)), self.faulted)
        self._join(self.faulted)
        self.code.leave()
        self.registers.finish()

    def _join(self, label: str) -> None:
        self.code.place(label)
        self.registers.forget()

    def _reaches(self, start: Function, goal: Function) -> bool:
        callees = self._subroutines[start].callees
        return start is goal or any(self._reaches(callee, goal) for callee in callees)

"""Checks each access to memory, and finds the host bytes behind it."""

from opgen.runtime.emulator.ptx.abi import History, LaunchState, Record, Span, State, Thread
from opgen.runtime.emulator.ptx.ir import SsaValue, Unit
from opgen.runtime.emulator.ptx.model import StateSpace

_SEVERAL = -1  # This is the reader of a byte that more than one thread has read in an epoch.


def access(
    launch: Record,
    thread: Record,
    address: SsaValue,
    size: int,
    space: StateSpace,
    is_store: bool,
    line: int,
) -> SsaValue:
    """Returns the host pointer for a generic address, or records a fault and returns null."""
    constants = map(address.like, (size, space, line))
    name = _routine(is_store)
    return address.code.call("ptr", name, launch.pointer, thread.pointer, address, *constants)


def define(unit: Unit) -> None:
    for is_store in (False, True):
        _define_access(unit, is_store)
        _define_record(unit, is_store)


def _routine(is_store: bool) -> str:
    return "store" if is_store else "load"


def _define_access(unit: Unit, is_store: bool) -> None:
    code = unit.define("ptr", _routine(is_store), "ptr", "ptr", "i64", "i64", "i64", "i64")
    launch, thread = Record(LaunchState, code.arguments[0]), Record(Thread, code.arguments[1])
    address, size, space, line = code.arguments[2:]

    def fault(state: SsaValue | State) -> None:
        thread["state"] = state
        thread["line"] = line
        thread["address"] = address
        thread["space"] = space
        code.leave(0)

    with code.when((address & (size - 1)).test("ne", 0)):
        fault(State.MISALIGNED)
    # Regions may overlap, so a store keeps searching after it meets a read-only one.
    verdict = code.variable(code.constant("i64", State.OUT_OF_BOUNDS))
    with code.loop(launch["span_count"]) as index:
        span = Record.element(Span, launch["spans"], index)
        offset, length = address - span["start"], span["stop"] - span["start"]
        is_inside = offset.test("ult", length) & (offset + size).test("ule", length)
        in_space = space.test("eq", StateSpace.GENERIC) | space.test("eq", span["space"])
        with code.when(is_inside & in_space):
            storage = span["storage"] + offset
            with code.when(span["space"].test("eq", StateSpace.LOCAL)):
                code.leave(thread.pointer.offset(storage))
            with code.when(span["space"].test("eq", StateSpace.SHARED)):
                arguments = launch.pointer, thread.pointer, storage, size
                state = code.call("i64", f"record.{_routine(is_store)}", *arguments)
                with code.when(state.test("ne", State.READY)):
                    fault(state)
                code.leave(launch["shared"].offset(storage))
            with code.when(span["writable"].test("uge", is_store)):
                code.leave(storage.cast("inttoptr", "ptr"))
            verdict.store(code.constant("i64", State.READ_ONLY))
    fault(verdict.load("i64"))


def _define_record(unit: Unit, is_store: bool) -> None:
    """Notes an access to shared memory, and returns the state that it leaves the thread in.

    Two threads race if they touch a byte in the same epoch and either writes it. That does not
    depend on which ran first, so one order of the threads finds the races of every order.
    """
    code = unit.define("i64", f"record.{_routine(is_store)}", "ptr", "ptr", "i64", "i64")
    launch, (thread, offset, size) = Record(LaunchState, code.arguments[0]), code.arguments[1:]
    me, now = thread.cast("ptrtoint", "i64"), launch["epoch"]
    with code.loop(size) as index:
        byte = Record.element(History, launch["history"], offset + index)
        another_wrote = byte["written"].test("eq", now) & byte["writer"].test("ne", me)
        another_read = byte["read"].test("eq", now) & byte["reader"].test("ne", me)
        with code.when(another_wrote | another_read if is_store else another_wrote):
            code.leave(State.RACE)
        if is_store:
            byte["written"] = now
            byte["writer"] = me
        else:
            with code.when(byte["written"].test("ult", launch["first_epoch"])):
                code.leave(State.UNWRITTEN)
            byte["read"] = now
            byte["reader"] = me.unless(another_read, _SEVERAL)
    code.leave(State.READY)
